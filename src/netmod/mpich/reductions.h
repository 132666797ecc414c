/* MPI's predefined operations and types as a tryst_reduction. */
#ifndef TRYST_NETMOD_REDUCTIONS_H
#define TRYST_NETMOD_REDUCTIONS_H

#include "datatype/reduction.h"
#include "mpich.h"

/* The low bits of a predefined handle number it. */
enum { TRYST_OP_NUMBERS = 16, TRYST_TYPE_NUMBERS = 256 };

#pragma GCC visibility push(hidden)
extern uint8_t tryst_scalar_of_type[TRYST_TYPE_NUMBERS];
extern const uint8_t tryst_operator_of_op[TRYST_OP_NUMBERS];
#pragma GCC visibility pop

void tryst_reductions_init(void);
/* Fills in the rest from the effect, operation and element. False if MPI does not combine those. */
bool tryst_reduction_find(struct tryst_reduction *reduction);

/* Any operation on any type, by way of MPICH. */
struct tryst_operation {
    MPI_Op op;
    MPI_Datatype type;
    char *room; /* aligned to a cache line */
};

size_t tryst_operation_room(MPI_Datatype type);
/* As a tryst_combine. */
void tryst_operation_apply(struct tryst_operation operation, const char *left, const char *right,
                           char *result, size_t size);

/* For a predefined operation, and a predefined type as MPICH calls it inside. Where there is no
 * kernel, tryst_reduction_find has yet to check it. */
static inline struct tryst_reduction tryst_reduction_of(MPI_Op op, MPI_Datatype element)
{
    unsigned number = (unsigned) op % TRYST_OP_NUMBERS;
    bool is_scalar = HANDLE_IS_BUILTIN(element);
    unsigned scalar = is_scalar ? tryst_scalar_of_type[(unsigned) element % TRYST_TYPE_NUMBERS] : 0;
    return (struct tryst_reduction) {.effect = op == MPI_REPLACE ? TRYST_REPLACE
                                               : op == MPI_NO_OP ? TRYST_NO_OP
                                                                 : TRYST_COMBINE,
                                     .operation = (uint8_t) number,
                                     .is_scalar = is_scalar,
                                     .element = (uint32_t) element,
                                     .combine =
                                         tryst_kernels[scalar][tryst_operator_of_op[number]]};
}

#endif

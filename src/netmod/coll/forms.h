/* The three forms of a collective: blocking, nonblocking and persistent. Begin one, write its plan,
 * and hand it to the function of its form, which returns an MPI error code. */
#ifndef TRYST_NETMOD_FORMS_H
#define TRYST_NETMOD_FORMS_H

#include "coll/plan.h"
#include "netmod/mpich/reductions.h"

struct tryst_collective {
    struct tryst_coll_call call;
    MPIR_Comm *comm;
    bool is_blocking;
    bool is_abandoned;     /* its persistent request was freed while it ran */
    MPIR_Request *request; /* of the present run */
    struct tryst_operation operation;
    /* The program may free these meanwhile. */
    MPIR_Op *held_op;
    struct tryst_held_type *held_types;
};

void tryst_collective_begin_blocking(struct tryst_collective *collective, MPIR_Comm *comm);
struct tryst_collective *tryst_collective_create(MPIR_Comm *comm, bool is_persistent);

void tryst_collective_hold_type(struct tryst_collective *collective, MPIR_Datatype *type);
void tryst_collective_set_operation(struct tryst_collective *collective, MPI_Op op,
                                    MPI_Datatype type);

int tryst_collective_run(struct tryst_collective *collective);
int tryst_collective_start(struct tryst_collective *collective, MPIR_Request **request);
int tryst_collective_persist(struct tryst_collective *collective, MPIR_Request **request);

/* For the engine. */
void tryst_collective_ended(struct tryst_coll_call *call);

#endif

/* The three forms of a collective: blocking, nonblocking and persistent. Create one, write its
 * plan, and hand it to the function of its form, which returns an MPI error code. */
#ifndef TRYST_NETMOD_FORMS_H
#define TRYST_NETMOD_FORMS_H

#include "coll/plan.h"
#include "netmod/mpich/reductions.h"
#include "recent.h"

/* Unless the user has named one of MPICH's algorithms. */
#define TRYST_IS_AUTOMATIC(NAME)                                                                   \
    (MPIR_CVAR_##NAME##_INTRA_ALGORITHM == MPIR_CVAR_##NAME##_INTRA_ALGORITHM_auto)

struct tryst_collective {
    struct tryst_coll_call call;
    struct tryst_collective_key key; /* its communicator is always set */
    bool is_abandoned;               /* its persistent request was freed while it ran */
    MPIR_Request *request;           /* of the present run; NULL if it blocks */
    struct tryst_operation operation;
    /* The program may free these meanwhile. */
    MPIR_Op *held_op;
    struct tryst_held_type *held_types;
};

struct tryst_collective *tryst_collective_create(const struct tryst_collective_key *key,
                                                 bool is_persistent);

void tryst_collective_hold_type(struct tryst_collective *collective, MPIR_Datatype *type);
void tryst_collective_set_operation(struct tryst_collective *collective, MPI_Op op,
                                    MPI_Datatype type);

int tryst_collective_run(struct tryst_collective *collective);
int tryst_collective_start(struct tryst_collective *collective, MPIR_Request **request);
int tryst_collective_persist(struct tryst_collective *collective, MPIR_Request **request);

/* One with this key and its plan, ready to run again; or NULL. */
[[gnu::always_inline]] static inline struct tryst_collective *
tryst_collective_recall(struct tryst_collective_key key)
{
    struct tryst_collective **slot = tryst_recent_slot(key), *collective = *slot;
    if (!key.is_whole || !collective || !tryst_keys_are_equal(collective->key, key))
        return nullptr;
    *slot = nullptr;
    return collective;
}

/* Before its group is removed. */
void tryst_collectives_forget(const MPIR_Comm *comm);
/* For the engine. */
void tryst_collective_ended(struct tryst_coll_call *call);

#endif

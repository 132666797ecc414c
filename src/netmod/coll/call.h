/* The members of one collective call, and how they synchronise: by flags, or else by messages. */
#ifndef TRYST_NETMOD_CALL_H
#define TRYST_NETMOD_CALL_H

#include "coll/shared.h"
#include "netmod/mpich/mpich.h"
#include "transport/shm/shm.h"

enum { FEW_RANKS = TRYST_FLAGGED_MAX, MEMBERS_MAX = 1024, SIGNATURE_ROOM = alignof(max_align_t) };

struct tryst_coll_call {
    struct tryst_coll coll; /* its `buffers` are NULL where those cannot serve */
    struct tryst_shm *shm;
    MPIR_Comm *comm;
    int flags;
    MPI_Datatype type;
    MPI_Op op;
    int mpi_errno;
    bool in_one_step; /* all may send to all at once */
    bool compared;    /* the signatures */
    unsigned local_ranks[MEMBERS_MAX];
};

/* False if this communicator is for MPICH, whose algorithms carry on past a dead rank. */
bool tryst_call_begin(struct tryst_coll_call *call, struct tryst_shm *shm, MPIR_Comm *comm,
                      int flags);
/* An MPI error code. */
int tryst_call_outcome(const struct tryst_coll_call *call);

/* For each member of tryst_call_allgather. */
static inline size_t tryst_call_room(size_t size)
{
    return SIGNATURE_ROOM + tryst_round_up(size, SIGNATURE_ROOM);
}

/* These two return false on failure, and if the signatures differ. */
bool tryst_call_barrier(struct tryst_coll *coll);
/* For a call in one step. Afterwards gathered[i] is what member i gave. Unless it goes by flags,
 * `room` takes those of all members. */
bool tryst_call_allgather(struct tryst_coll_call *call, const void *own, size_t size, char *room,
                          const void **gathered);

#endif

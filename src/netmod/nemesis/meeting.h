/* The members of one collective, and how they meet: by the boards, or else by messages. */
#ifndef TRYST_MEETING_H
#define TRYST_MEETING_H

#include "module.h"

enum { FEW_RANKS = TRYST_SIGNERS_MAX, MEMBERS_MAX = 1024 };

struct meeting {
    struct tryst_meeting board; /* its `boards` are NULL where those cannot serve */
    MPIR_Comm *comm;
    tryst_collective_flags flags;
    MPI_Datatype type;
    MPI_Op op;
    int mpi_errno;
    bool in_one_step; /* all may send to all at once */
    unsigned local_ranks[MEMBERS_MAX];
};

/* False if this communicator is for MPICH, whose algorithms carry on past a dead rank. */
bool tryst_meeting_convene(struct meeting *meeting, MPIR_Comm *comm, tryst_collective_flags flags);

/* On failure, these two return false and set `mpi_errno`. */
bool tryst_meeting_barrier(struct tryst_meeting *board);
/* For a meeting in one step. Afterwards notes[i] is what member i gave. Unless the meeting signs,
 * `room` takes those of all members. */
bool tryst_meeting_share(struct meeting *meeting, const void *own, size_t size, char *room,
                         const void **notes);

#endif

/* Barrier, Allreduce and Alltoall inside a node, in as few steps as they can take.
 *
 * Where ranks outnumber cores, each step costs every rank a turn of the scheduler. So the data goes
 * through the collective buffers or, failing that, from all to all at once. The rest is left to
 * MPICH. Every member must come to the same choice, so it rests only on what they all know. */
#ifndef TRYST_NETMOD_COLLECTIVES_H
#define TRYST_NETMOD_COLLECTIVES_H

#include "netmod/mpich/mpich.h"
#include "transport/shm/shm.h"

/* NULL if this rank is alone on its node. */
void tryst_collectives_start(struct tryst_shm *shm);

/* For tryst_hooks. */
int tryst_barrier(MPIR_Comm *comm, int flags);
int tryst_allreduce(const void *from, void *to, MPI_Aint count, MPI_Datatype type, MPI_Op op,
                    MPIR_Comm *comm, int flags);
int tryst_alltoall(const void *from, MPI_Aint from_count, MPI_Datatype from_type, void *to,
                   MPI_Aint to_count, MPI_Datatype to_type, MPIR_Comm *comm, int flags);

#endif

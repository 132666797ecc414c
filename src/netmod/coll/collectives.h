/* Joins the engine in src/coll to MPICH's communicators and to the peers. */
#ifndef TRYST_NETMOD_COLLECTIVES_H
#define TRYST_NETMOD_COLLECTIVES_H

#include "netmod/peer/peer.h"

/* Once the node's shared memory is open. Returns an MPI error code. */
int tryst_collectives_start(struct tryst_peers *peers);
/* After the peers have been freed. */
void tryst_collectives_stop(void);
struct tryst_domain tryst_own_domain(void);
/* Under any netmod. */
void tryst_collectives_revoke(MPIR_Comm *comm);

struct tryst_coll_group *tryst_collectives_add_group(MPIR_Comm *comm);

static inline struct tryst_coll_group *tryst_group_of(MPIR_Comm *comm)
{
    struct tryst_coll_group *group = comm->dev.tryst.collectives;
    return group ? group : tryst_collectives_add_group(comm);
}

#endif

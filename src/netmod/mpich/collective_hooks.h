/* Leads MPICH's collectives to src/netmod/coll/calls.c, which hands back those that are not for
 * Tryst. See maint/patches/hooks/collectives.patch. */
#ifndef TRYST_COLLECTIVE_HOOKS_H
#define TRYST_COLLECTIVE_HOOKS_H

#include "mpiimpl.h"

/* For a persistent request whose schedule is of no type that MPICH knows. */
void tryst_persistent_collective_start(MPIR_Request *request);
void tryst_persistent_collective_free(MPIR_Request *request);

#define TRYST_DECLARE_COLLECTIVE(name, nonblocking_name)                                           \
    __typeof__(MPID_##name) tryst_##name;                                                          \
    __typeof__(MPID_##nonblocking_name) tryst_##nonblocking_name;                                  \
    __typeof__(MPID_##name##_init) tryst_##name##_init

TRYST_DECLARE_COLLECTIVE(Barrier, Ibarrier);
TRYST_DECLARE_COLLECTIVE(Bcast, Ibcast);
TRYST_DECLARE_COLLECTIVE(Gather, Igather);
TRYST_DECLARE_COLLECTIVE(Gatherv, Igatherv);
TRYST_DECLARE_COLLECTIVE(Scatter, Iscatter);
TRYST_DECLARE_COLLECTIVE(Scatterv, Iscatterv);
TRYST_DECLARE_COLLECTIVE(Allgather, Iallgather);
TRYST_DECLARE_COLLECTIVE(Allgatherv, Iallgatherv);
TRYST_DECLARE_COLLECTIVE(Alltoall, Ialltoall);
TRYST_DECLARE_COLLECTIVE(Alltoallv, Ialltoallv);
TRYST_DECLARE_COLLECTIVE(Alltoallw, Ialltoallw);
TRYST_DECLARE_COLLECTIVE(Reduce, Ireduce);
TRYST_DECLARE_COLLECTIVE(Allreduce, Iallreduce);
TRYST_DECLARE_COLLECTIVE(Reduce_scatter, Ireduce_scatter);
TRYST_DECLARE_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block);
TRYST_DECLARE_COLLECTIVE(Scan, Iscan);
TRYST_DECLARE_COLLECTIVE(Exscan, Iexscan);
TRYST_DECLARE_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather);
TRYST_DECLARE_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv);
TRYST_DECLARE_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall);
TRYST_DECLARE_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv);
TRYST_DECLARE_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw);

#ifdef TRYST_REDIRECT_COLLECTIVES
#define MPID_Barrier tryst_Barrier
#define MPID_Ibarrier tryst_Ibarrier
#define MPID_Barrier_init tryst_Barrier_init
#define MPID_Bcast tryst_Bcast
#define MPID_Ibcast tryst_Ibcast
#define MPID_Bcast_init tryst_Bcast_init
#define MPID_Gather tryst_Gather
#define MPID_Igather tryst_Igather
#define MPID_Gather_init tryst_Gather_init
#define MPID_Gatherv tryst_Gatherv
#define MPID_Igatherv tryst_Igatherv
#define MPID_Gatherv_init tryst_Gatherv_init
#define MPID_Scatter tryst_Scatter
#define MPID_Iscatter tryst_Iscatter
#define MPID_Scatter_init tryst_Scatter_init
#define MPID_Scatterv tryst_Scatterv
#define MPID_Iscatterv tryst_Iscatterv
#define MPID_Scatterv_init tryst_Scatterv_init
#define MPID_Allgather tryst_Allgather
#define MPID_Iallgather tryst_Iallgather
#define MPID_Allgather_init tryst_Allgather_init
#define MPID_Allgatherv tryst_Allgatherv
#define MPID_Iallgatherv tryst_Iallgatherv
#define MPID_Allgatherv_init tryst_Allgatherv_init
#define MPID_Alltoall tryst_Alltoall
#define MPID_Ialltoall tryst_Ialltoall
#define MPID_Alltoall_init tryst_Alltoall_init
#define MPID_Alltoallv tryst_Alltoallv
#define MPID_Ialltoallv tryst_Ialltoallv
#define MPID_Alltoallv_init tryst_Alltoallv_init
#define MPID_Alltoallw tryst_Alltoallw
#define MPID_Ialltoallw tryst_Ialltoallw
#define MPID_Alltoallw_init tryst_Alltoallw_init
#define MPID_Reduce tryst_Reduce
#define MPID_Ireduce tryst_Ireduce
#define MPID_Reduce_init tryst_Reduce_init
#define MPID_Allreduce tryst_Allreduce
#define MPID_Iallreduce tryst_Iallreduce
#define MPID_Allreduce_init tryst_Allreduce_init
#define MPID_Reduce_scatter tryst_Reduce_scatter
#define MPID_Ireduce_scatter tryst_Ireduce_scatter
#define MPID_Reduce_scatter_init tryst_Reduce_scatter_init
#define MPID_Reduce_scatter_block tryst_Reduce_scatter_block
#define MPID_Ireduce_scatter_block tryst_Ireduce_scatter_block
#define MPID_Reduce_scatter_block_init tryst_Reduce_scatter_block_init
#define MPID_Scan tryst_Scan
#define MPID_Iscan tryst_Iscan
#define MPID_Scan_init tryst_Scan_init
#define MPID_Exscan tryst_Exscan
#define MPID_Iexscan tryst_Iexscan
#define MPID_Exscan_init tryst_Exscan_init
#define MPID_Neighbor_allgather tryst_Neighbor_allgather
#define MPID_Ineighbor_allgather tryst_Ineighbor_allgather
#define MPID_Neighbor_allgather_init tryst_Neighbor_allgather_init
#define MPID_Neighbor_allgatherv tryst_Neighbor_allgatherv
#define MPID_Ineighbor_allgatherv tryst_Ineighbor_allgatherv
#define MPID_Neighbor_allgatherv_init tryst_Neighbor_allgatherv_init
#define MPID_Neighbor_alltoall tryst_Neighbor_alltoall
#define MPID_Ineighbor_alltoall tryst_Ineighbor_alltoall
#define MPID_Neighbor_alltoall_init tryst_Neighbor_alltoall_init
#define MPID_Neighbor_alltoallv tryst_Neighbor_alltoallv
#define MPID_Ineighbor_alltoallv tryst_Ineighbor_alltoallv
#define MPID_Neighbor_alltoallv_init tryst_Neighbor_alltoallv_init
#define MPID_Neighbor_alltoallw tryst_Neighbor_alltoallw
#define MPID_Ineighbor_alltoallw tryst_Ineighbor_alltoallw
#define MPID_Neighbor_alltoallw_init tryst_Neighbor_alltoallw_init
#endif

#endif

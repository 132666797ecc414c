/* Each of these writes the plan of one of MPI's collectives, for two members or more. What it picks
 * rests only on what all members know: sizes and places, never a time. */
#ifndef TRYST_COLL_ALGORITHMS_H
#define TRYST_COLL_ALGORITHMS_H

#include "plan.h"

/* A block of data for each member, or for each neighbour. */
struct tryst_blocks {
    struct tryst_data (*at)(const struct tryst_blocks *blocks, unsigned index);
    bool vary; /* in size, as in MPI's v and w forms */
};

enum tryst_coll_kind {
    TRYST_BARRIER,
    TRYST_BROADCAST,
    TRYST_GATHER,
    TRYST_SCATTER,
    TRYST_ALLGATHER,
    TRYST_ALLTOALL,
    TRYST_NEIGHBOR_EXCHANGE,
    TRYST_REDUCE,
    TRYST_ALLREDUCE,
    TRYST_REDUCE_SCATTER,
    TRYST_SCAN,
    TRYST_EXSCAN
};

/* What the members must agree on. */
static inline void tryst_plan_sign_call(struct tryst_coll_call *call, enum tryst_coll_kind kind,
                                        unsigned root, size_t size)
{
    constexpr uint64_t mixer = UINT64_C(0x9E3779B97F4A7C15);
    uint64_t what = (uint64_t) root << 32 | (uint64_t) kind << 1 | call->commutes;
    call->signature = (uint32_t) ((what * mixer + size) * mixer >> 32);
}

/* In place, a member's own data is NULL, as is `from` in an alltoall. */

void tryst_plan_barrier(struct tryst_coll_call *call);
void tryst_plan_broadcast(struct tryst_coll_call *call, struct tryst_data data, unsigned root);
/* Only the root's blocks are read; but all say whether they vary. */
void tryst_plan_gather(struct tryst_coll_call *call, const struct tryst_data *own,
                       const struct tryst_blocks *to, unsigned root);
void tryst_plan_scatter(struct tryst_coll_call *call, const struct tryst_blocks *from,
                        const struct tryst_data *own, unsigned root);
void tryst_plan_allgather(struct tryst_coll_call *call, const struct tryst_data *own,
                          const struct tryst_blocks *to);
void tryst_plan_alltoall(struct tryst_coll_call *call, const struct tryst_blocks *from,
                         const struct tryst_blocks *to);

/* A negative rank is no neighbour. */
struct tryst_neighbors {
    const int *sources, *destinations;
    unsigned source_count, destination_count;
    bool is_grid; /* what a neighbour sends downwards arrives from above */
};

void tryst_plan_neighbor_exchange(struct tryst_coll_call *call,
                                  const struct tryst_neighbors *neighbors,
                                  const struct tryst_blocks *from, const struct tryst_blocks *to);

/* In place, `from` is the same as `to`. Each element is reduced in one order in every run, and all
 * members that get it get the same bits. */

void tryst_plan_reduce(struct tryst_coll_call *call, struct tryst_data from, struct tryst_data to,
                       unsigned root);
void tryst_plan_allreduce(struct tryst_coll_call *call, struct tryst_data from,
                          struct tryst_data to);
/* Only the sizes of the shares are read. */
void tryst_plan_reduce_scatter(struct tryst_coll_call *call, struct tryst_data from,
                               struct tryst_data to, const struct tryst_blocks *shares);
void tryst_plan_scan(struct tryst_coll_call *call, struct tryst_data from, struct tryst_data to,
                     bool is_inclusive);

#endif

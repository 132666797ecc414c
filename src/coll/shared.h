/* Collectives through shared memory. Each rank writes one collective buffer, which all of its node
 * read.
 *
 * Data crosses in rounds, each ending in a barrier. A buffer has two slots: while the others read
 * one, its owner writes the next round into the other.
 *
 * If a whole node of a few ranks takes part, the buffers are the barrier too: each rank sets its
 * slot's flag and waits for all flags. Other groups bring their own barrier, and use other slots.
 */
#ifndef TRYST_COLL_SHARED_H
#define TRYST_COLL_SHARED_H

#include "store_choice.h"
#include "tryst/buffer.h"

/* One collective call. A process takes part in one at a time. */
struct tryst_coll {
    struct tryst_coll_buffer *buffers; /* the node's */
    const unsigned *local_ranks;       /* of the members */
    unsigned count, own;
    bool by_flags;
    uint32_t context;   /* tells this group's rounds from those that another group gave up */
    uint64_t signature; /* the call and its size, which must be the same on all members */
    /* By flags, waits for tryst_coll_all_arrived; else a barrier that compares the signatures.
     * False ends the collective. */
    bool (*wait)(struct tryst_coll *coll);
    /* For allreduce: a commutative operation, on `count` elements. */
    void (*combine)(struct tryst_coll *coll, const void *operand, void *result, size_t count);
    /* Zero at first: */
    bool counted, disagrees;
    uint32_t rounds;
    uint32_t missing_members; /* one bit each */
    struct tryst_store_choice stores;
};

bool tryst_coll_all_arrived(struct tryst_coll *coll);

/* One round, by flags. Afterwards gathered[i] is what member i gave. */
bool tryst_coll_allgather_short(struct tryst_coll *coll, const void *own, size_t size,
                                const void **gathered);
/* `own` may be `result`. Each element is reduced by one member, so all get the same bits. */
void tryst_coll_allreduce(struct tryst_coll *coll, const char *own, char *result, size_t count,
                          size_t element_size);
/* One buffer for each member, all of one size. In place, out[i] and in[i] are the same memory. */
void tryst_coll_alltoall(struct tryst_coll *coll, struct tryst_buffer *out, struct tryst_buffer *in,
                         bool in_place);

#endif

/* Blocks of memory that the processes of a node share, many to a System V segment: a host has
 * only 4,096 of those. */
#ifndef TRYST_POOL_H
#define TRYST_POOL_H

#include "tryst/shm_layout.h"

/* Zero at first. */
struct tryst_pool {
    LIST_HEAD(, tryst_segment) segments;
    size_t own_size;
    struct tryst_segment *idle; /* a small one stays, for programs that make windows in a loop */
};

/* It holds zeros. The alignment is a power of two, and holds in every process. NULL with
 * tryst_error(). */
void *tryst_pool_alloc(struct tryst_pool *pool, size_t size, size_t alignment,
                       struct tryst_block_name *name);
/* While its maker holds it. NULL with tryst_error(). */
void *tryst_pool_attach(struct tryst_pool *pool, const struct tryst_block_name *name);
/* Once its maker has released it, nobody may touch it. */
void tryst_pool_release(struct tryst_pool *pool, void *block, size_t size);

#endif

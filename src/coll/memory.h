/* Keeps the memory that collectives give back, so that the next call allocates none. */
#ifndef TRYST_COLL_MEMORY_H
#define TRYST_COLL_MEMORY_H

#include "tryst/util.h"

constexpr size_t TRYST_COLL_KEPT_MAX = 64 * TRYST_MIB;

/* Zero at first. */
struct tryst_coll_memory {
    struct tryst_spare_block {
        struct tryst_spare_block *next;
    } *spares[64]; /* by log2 of their size */
    size_t kept;
};

static inline unsigned tryst_coll_size_class(size_t size)
{
    return 64 - (unsigned) __builtin_clzll(tryst_max(size, TRYST_LINE) - 1);
}

void *tryst_coll_memory_allocate(size_t size);
void tryst_coll_memory_give_slowly(struct tryst_coll_memory *memory, void *block, size_t size);
void tryst_coll_memory_clear(struct tryst_coll_memory *memory);

/* It is aligned to a cache line. */
static inline void *tryst_coll_memory_take(struct tryst_coll_memory *memory, size_t size)
{
    unsigned class = tryst_coll_size_class(size);
    struct tryst_spare_block *block = memory->spares[class];
    if (!block)
        return tryst_coll_memory_allocate(size);
    memory->spares[class] = block->next;
    memory->kept -= (size_t) 1 << class;
    return block;
}

static inline void tryst_coll_memory_keep(struct tryst_coll_memory *memory,
                                          struct tryst_spare_block *block, unsigned class)
{
    block->next = memory->spares[class];
    memory->spares[class] = block;
    memory->kept += (size_t) 1 << class;
}

/* With the size that it was taken for. */
static inline void tryst_coll_memory_give(struct tryst_coll_memory *memory, void *block,
                                          size_t size)
{
    unsigned class = tryst_coll_size_class(size);
    if (memory->kept + ((size_t) 1 << class) <= TRYST_COLL_KEPT_MAX)
        tryst_coll_memory_keep(memory, block, class);
    else
        tryst_coll_memory_give_slowly(memory, block, size);
}

#endif

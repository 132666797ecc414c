#include "memory.h"

#include <stdlib.h>

#include "tryst/counters.h"

void *tryst_coll_memory_allocate(size_t size)
{
    tryst_counters.collective_allocations++;
    return tryst_alloc_aligned(
        size > TRYST_COLL_KEPT_MAX ? size : (size_t) 1 << tryst_coll_size_class(size), TRYST_LINE);
}

/* What is kept may be of sizes that the program no longer uses, so all of it goes. */
void tryst_coll_memory_give_slowly(struct tryst_coll_memory *memory, void *block, size_t size)
{
    if (size > TRYST_COLL_KEPT_MAX / 2) {
        free(block);
        return;
    }
    tryst_coll_memory_clear(memory);
    tryst_coll_memory_keep(memory, block, tryst_coll_size_class(size));
}

void tryst_coll_memory_clear(struct tryst_coll_memory *memory)
{
    for (size_t class = 0; class < TRYST_COUNT_OF(memory->spares); class++)
        for (struct tryst_spare_block *block; (block = memory->spares[class]);) {
            memory->spares[class] = block->next;
            free(block);
        }
    memory->kept = 0;
}

/* The pipeline buffers: made when first needed, and reused so that registration caches hit. */
#include <stdlib.h>

#include "transfer.h"

void *tryst_stage_take(struct tryst_stages *stages)
{
    if (stages->taken == TRYST_STAGES)
        return NULL;
    stages->taken++;
    return stages->spares ? stages->spare[--stages->spares] : tryst_alloc_pages(TRYST_STAGE_SIZE);
}

void tryst_stage_return(struct tryst_stages *stages, void *stage)
{
    if (!stage)
        return;
    stages->taken--;
    stages->spare[stages->spares++] = stage;
}

void tryst_stages_free(struct tryst_stages *stages)
{
    while (stages->spares)
        free(stages->spare[--stages->spares]);
}

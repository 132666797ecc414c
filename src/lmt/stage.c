/* The pipeline buffers: made when first needed, and reused so that registration caches hit. */
#include <stdlib.h>

#include "transfer.h"

static void *take(struct tryst_stages *stages)
{
    if (stages->taken == TRYST_STAGES)
        return NULL;
    stages->taken++;
    return stages->spares ? stages->spare[--stages->spares] : tryst_alloc_pages(TRYST_STAGE_SIZE);
}

struct tryst_span tryst_span_at(struct tryst_transfer *transfer, size_t offset)
{
    struct tryst_span span = {0};
    if (transfer->shape != TRYST_FINE) {
        span.size = tryst_buffer_locate(transfer->buffer, offset, &span.base);
    } else {
        span.base = span.stage = take(&transfer->lmt->stages);
        span.size = span.stage ? TRYST_STAGE_SIZE : 0;
    }
    return span;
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

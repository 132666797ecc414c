/* The bounce buffers: made when first needed, and reused so that registration caches hit. */
#include <stdlib.h>

#include "transfer.h"

static void *take(struct tryst_bounce_pool *pool)
{
    if (pool->taken == TRYST_BOUNCE_BUFFERS)
        return nullptr;
    pool->taken++;
    return pool->spares ? pool->spare[--pool->spares] : tryst_alloc_pages(TRYST_BOUNCE_SIZE);
}

struct tryst_span tryst_span_at(struct tryst_transfer *transfer, size_t offset)
{
    struct tryst_span span = {};
    if (transfer->shape != TRYST_FINE) {
        span.size = tryst_buffer_locate(transfer->buffer, offset, &span.base);
    } else {
        span.base = span.bounce = take(&transfer->lmt->bounce_pool);
        span.size = span.bounce ? TRYST_BOUNCE_SIZE : 0;
    }
    return span;
}

void tryst_bounce_return(struct tryst_bounce_pool *pool, void *bounce)
{
    if (!bounce)
        return;
    pool->taken--;
    pool->spare[pool->spares++] = bounce;
}

void tryst_bounce_free(struct tryst_bounce_pool *pool)
{
    while (pool->spares)
        free(pool->spare[--pool->spares]);
}

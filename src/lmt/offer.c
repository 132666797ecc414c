/* The offering role: exposes regions of the user's blocks, or of bounce buffers if those are small,
 * announces them, and closes them as the peer returns them. */
#include <stdlib.h>

#include "transfer.h"
#include "tryst/memcheck.h"

enum { SEGMENTS_OPEN = 64 };

struct tryst_offered_region {
    STAILQ_ENTRY(tryst_offered_region) next;
    size_t offset, size;
    void *base;
    void *bounce; /* NULL if it is of the user's memory */
    struct tryst_region registration;
};

static bool open_region(struct tryst_transfer *transfer)
{
    struct tryst_offer *offer = &transfer->offer;
    struct tryst_span span = tryst_span_at(transfer, offer->next);
    size_t size = tryst_min(span.size, offer->end - offer->next);
    if (!size)
        return false;

    struct tryst_offered_region *region = tryst_alloc(sizeof *region);
    *region = (struct tryst_offered_region){
        .offset = offer->next, .size = size, .base = span.base, .bounce = span.bounce};
    unsigned access = transfer->sending ? TRYST_READ : TRYST_WRITE;
    if (!tryst_transfer_expose(transfer, span.base, size, access, &region->registration)) {
        tryst_bounce_return(&transfer->lmt->bounce_pool, span.bounce);
        free(region);
        return false;
    }
    if (span.bounce) {
        tryst_counters.staged_bytes += size;
        if (transfer->sending)
            tryst_buffer_pack(transfer->buffer, offer->next, span.bounce, size);
    }
    STAILQ_INSERT_TAIL(&offer->regions, region, next);
    if (!offer->unannounced)
        offer->unannounced = region;
    offer->count++;
    offer->next += size;
    return true;
}

static void close_first_region(struct tryst_transfer *transfer)
{
    struct tryst_offered_region *region = STAILQ_FIRST(&transfer->offer.regions);
    STAILQ_REMOVE_HEAD(&transfer->offer.regions, next);
    transfer->offer.count--;
    tryst_transfer_withdraw(transfer, &region->registration);
    tryst_bounce_return(&transfer->lmt->bounce_pool, region->bounce);
    free(region);
}

bool tryst_offer_open(struct tryst_transfer *transfer)
{
    struct tryst_offer *offer = &transfer->offer;
    unsigned limit = transfer->shape == TRYST_FINE ? TRYST_BOUNCE_BUFFERS_PER_ROLE : SEGMENTS_OPEN;
    while (offer->next < offer->end && offer->count < limit) {
        if (!open_region(transfer))
            return offer->count > 0; /* a return will bring another try */
        if (transfer->shape == TRYST_FINE && transfer->sending)
            break; /* announce it now: the peer reads one while the next is packed */
    }
    return true;
}

struct tryst_offered_region *tryst_offer_describe(const struct tryst_transfer *transfer,
                                                  struct tryst_cookie_writer *writer)
{
    struct tryst_offered_region *region = transfer->offer.unannounced;
    for (; region && tryst_cookie_has_room(writer, region->registration.key_size);
         region = STAILQ_NEXT(region, next))
        tryst_cookie_add_region(writer, region->offset, region->size, &region->registration);
    return region;
}

static bool announce(struct tryst_transfer *transfer)
{
    struct tryst_cookie_writer writer;
    writer.size = 0;
    struct tryst_offered_region *rest = tryst_offer_describe(transfer, &writer);
    tryst_cookie_end(&writer, (struct tryst_wire_trailer){.kind = TRYST_COOKIE_OFFER});
    if (!tryst_transfer_write(transfer, TRYST_PACKET_COOKIE, writer.bytes, writer.size))
        return false;
    transfer->offer.unannounced = rest;
    tryst_link_flush(transfer->peer->link);
    return true;
}

/* Past a truncated end, the peer may have finished already. */
static bool has_news(const struct tryst_offer *offer)
{
    return offer->unannounced && offer->unannounced->offset < offer->end;
}

enum tryst_turn tryst_offer_work(struct tryst_transfer *transfer)
{
    for (;;) {
        if (!has_news(&transfer->offer) && !tryst_offer_open(transfer)) {
            tryst_transfer_fall_back(transfer);
            return TRYST_TURN_BUSY;
        }
        if (!has_news(&transfer->offer))
            return TRYST_TURN_FINISHED;
        if (!announce(transfer))
            return TRYST_TURN_BLOCKED;
    }
}

void tryst_offer_take_back(struct tryst_transfer *transfer, size_t offset)
{
    struct tryst_offered_region *region;
    while ((region = STAILQ_FIRST(&transfer->offer.regions)) != transfer->offer.unannounced &&
           region->offset + region->size <= offset) {
        if (!transfer->sending)
            tryst_note_written_by_peer(region->base, region->size);
        if (region->bounce && !transfer->sending)
            tryst_buffer_unpack(transfer->buffer, region->offset, region->bounce, region->size);
        close_first_region(transfer);
    }
}

void tryst_offer_discard(struct tryst_transfer *transfer)
{
    while (!STAILQ_EMPTY(&transfer->offer.regions))
        close_first_region(transfer);
    transfer->offer.unannounced = nullptr;
    transfer->offer.next = transfer->offer.end = 0;
}

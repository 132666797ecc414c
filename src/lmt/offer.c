/* The offering role: opens windows on the user's blocks, or on pipeline buffers if those are small,
 * announces them, and closes them as the peer returns them. */
#include <stdlib.h>

#include "transfer.h"
#include "tryst/memcheck.h"

enum { SEGMENTS_OPEN = 64 };

struct tryst_own_window {
    STAILQ_ENTRY(tryst_own_window) next;
    size_t offset, size;
    void *base;
    void *stage; /* NULL if it opens on the user's memory */
    struct tryst_region region;
};

static bool open_window(struct tryst_transfer *transfer)
{
    struct tryst_offer *offer = &transfer->offer;
    struct tryst_span span = tryst_span_at(transfer, offer->next);
    size_t size = tryst_min(span.size, offer->end - offer->next);
    if (!size)
        return false;

    struct tryst_own_window *window = tryst_alloc(sizeof *window);
    *window = (struct tryst_own_window){
        .offset = offer->next, .size = size, .base = span.base, .stage = span.stage};
    unsigned access = transfer->sending ? TRYST_READ : TRYST_WRITE;
    if (!tryst_transfer_expose(transfer, span.base, size, access, &window->region)) {
        tryst_stage_return(&transfer->lmt->stages, span.stage);
        free(window);
        return false;
    }
    if (span.stage) {
        tryst_counters.staged_bytes += size;
        if (transfer->sending)
            tryst_buffer_pack(transfer->buffer, offer->next, span.stage, size);
    }
    STAILQ_INSERT_TAIL(&offer->windows, window, next);
    if (!offer->unannounced)
        offer->unannounced = window;
    offer->count++;
    offer->next += size;
    return true;
}

static void close_first_window(struct tryst_transfer *transfer)
{
    struct tryst_own_window *window = STAILQ_FIRST(&transfer->offer.windows);
    STAILQ_REMOVE_HEAD(&transfer->offer.windows, next);
    transfer->offer.count--;
    tryst_transfer_withdraw(transfer, &window->region);
    tryst_stage_return(&transfer->lmt->stages, window->stage);
    free(window);
}

bool tryst_offer_open(struct tryst_transfer *transfer)
{
    struct tryst_offer *offer = &transfer->offer;
    unsigned limit = transfer->shape == TRYST_FINE ? TRYST_STAGES_PER_ROLE : SEGMENTS_OPEN;
    while (offer->next < offer->end && offer->count < limit) {
        if (!open_window(transfer))
            return offer->count > 0; /* a return will bring another try */
        if (transfer->shape == TRYST_FINE && transfer->sending)
            break; /* announce it now: the peer reads one while the next is packed */
    }
    return true;
}

struct tryst_own_window *tryst_offer_describe(const struct tryst_transfer *transfer,
                                              struct tryst_cookie_writer *writer)
{
    struct tryst_own_window *window = transfer->offer.unannounced;
    for (; window && tryst_cookie_has_room(writer, window->region.key_size);
         window = STAILQ_NEXT(window, next))
        tryst_cookie_add_window(writer, window->offset, window->size, &window->region);
    return window;
}

static bool announce(struct tryst_transfer *transfer)
{
    struct tryst_cookie_writer writer;
    writer.size = 0;
    struct tryst_own_window *rest = tryst_offer_describe(transfer, &writer);
    tryst_cookie_end(&writer, (struct tryst_trailer){.kind = TRYST_COOKIE_OFFER});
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
    struct tryst_own_window *window;
    while ((window = STAILQ_FIRST(&transfer->offer.windows)) != transfer->offer.unannounced &&
           window->offset + window->size <= offset) {
        if (!transfer->sending)
            tryst_note_written_by_peer(window->base, window->size);
        if (window->stage && !transfer->sending)
            tryst_buffer_unpack(transfer->buffer, window->offset, window->stage, window->size);
        close_first_window(transfer);
    }
}

void tryst_offer_discard(struct tryst_transfer *transfer)
{
    while (!STAILQ_EMPTY(&transfer->offer.windows))
        close_first_window(transfer);
    transfer->offer.unannounced = NULL;
    transfer->offer.next = transfer->offer.end = 0;
}

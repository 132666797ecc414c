/* A transfer's life, and its access to the transport. */
#include <stdlib.h>

#include "transfer.h"

static enum tryst_shape shape_of(const struct tryst_buffer *buffer,
                                 const struct tryst_lmt_peer *peer)
{
    if (peer->memory->style == TRYST_RMA_NONE || (buffer->layout && !buffer->layout->locate))
        return TRYST_OPAQUE;
    if (!buffer->layout)
        return TRYST_CONTIGUOUS;
    return buffer->block_size >= peer->memory->segment_min ? TRYST_SEGMENTED : TRYST_FINE;
}

struct tryst_transfer *tryst_transfer_create(struct tryst_lmt_peer *peer, void *owner,
                                             struct tryst_buffer *buffer, bool sending)
{
    struct tryst_transfer *transfer = tryst_alloc(sizeof *transfer);
    *transfer = (struct tryst_transfer){
        .lmt = peer->lmt,
        .peer = peer,
        .owner = owner,
        .buffer = buffer,
        .size = buffer->size,
        .shape = shape_of(buffer, peer),
        .sending = sending,
        .stage = sending ? TRYST_STAGE_RTS_SENT : TRYST_STAGE_MOVING,
    };
    STAILQ_INIT(&transfer->offer.regions);
    STAILQ_INIT(&transfer->move.regions);
    STAILQ_INIT(&transfer->move.pieces);
    LIST_INSERT_HEAD(&peer->transfers, transfer, siblings);
    peer->lmt->receives += !sending;
    peer->sends += sending;
    return transfer;
}

/* Gives up all that involves the peer. */
static void detach(struct tryst_transfer *transfer)
{
    transfer->lmt->receives -= !transfer->sending;
    transfer->peer->sends -= transfer->sending;
    tryst_transfer_unschedule(transfer);
    tryst_offer_discard(transfer);
    tryst_latch_withdraw(transfer);
}

void tryst_transfer_free(struct tryst_transfer *transfer)
{
    if (transfer->stage != TRYST_STAGE_ABORTED)
        detach(transfer);
    LIST_REMOVE(transfer, siblings);
    tryst_move_discard(transfer);
    tryst_latch_close(transfer);
    free(transfer);
}

void tryst_transfer_abort(struct tryst_transfer *transfer)
{
    TRYST_ASSERT(transfer->stage != TRYST_STAGE_ABORTED);
    if (!transfer->operations) {
        tryst_transfer_free(transfer);
        return;
    }
    detach(transfer);
    transfer->stage = TRYST_STAGE_ABORTED;
    transfer->peer = nullptr;
    transfer->buffer = nullptr;
    LIST_REMOVE(transfer, siblings);
    LIST_INSERT_HEAD(&transfer->lmt->aborted, transfer, siblings);
}

void tryst_transfer_schedule(struct tryst_transfer *transfer, bool urgent)
{
    struct tryst_lmt_peer *peer = transfer->peer;
    if (urgent) {
        tryst_transfer_unschedule(transfer);
        TAILQ_INSERT_HEAD(&peer->queue, transfer, queue);
    } else if (!tryst_transfer_is_queued(transfer)) {
        TAILQ_INSERT_TAIL(&peer->queue, transfer, queue);
    }
    if (!peer->active) {
        peer->active = true;
        peer->lmt->active_count++;
        TAILQ_INSERT_TAIL(&peer->lmt->active, peer, activity);
    }
}

void tryst_transfer_unschedule(struct tryst_transfer *transfer)
{
    if (tryst_transfer_is_queued(transfer))
        TAILQ_REMOVE(&transfer->peer->queue, transfer, queue);
    transfer->queue.tqe_prev = nullptr;
}

void *tryst_transfer_claim(struct tryst_transfer *transfer, size_t cookie_size)
{
    struct tryst_link *link = transfer->peer->link;
    return link->transport->claim(link, transfer->lmt->callbacks->header_size, cookie_size);
}

void tryst_transfer_publish(struct tryst_transfer *transfer, enum tryst_packet packet,
                            size_t cookie_size)
{
    const struct tryst_lmt_callbacks *callbacks = transfer->lmt->callbacks;
    struct tryst_link *link = transfer->peer->link;
    TRYST_ASSERT(transfer->stage != TRYST_STAGE_RTS_SENT);
    alignas(max_align_t) char header[TRYST_HEADER_MAX];
    callbacks->write_header(transfer->owner, packet, cookie_size, header);
    link->transport->publish(link, TRYST_RECORD_CONTROL, header, callbacks->header_size,
                             cookie_size);
    transfer->lmt->worked = true;
}

bool tryst_transfer_write(struct tryst_transfer *transfer, enum tryst_packet packet,
                          const void *cookie, size_t size)
{
    void *room = tryst_transfer_claim(transfer, size);
    if (!room)
        return false;
    if (size)
        memcpy(room, cookie, size);
    tryst_transfer_publish(transfer, packet, size);
    return true;
}

bool tryst_transfer_tell(struct tryst_transfer *transfer, enum tryst_cookie_kind kind,
                         uint64_t value)
{
    struct tryst_wire_trailer trailer = {.kind = kind, .value = value};
    return tryst_transfer_write(transfer, TRYST_PACKET_COOKIE, &trailer, sizeof trailer);
}

bool tryst_transfer_expose(struct tryst_transfer *transfer, void *base, size_t size,
                           unsigned access, struct tryst_region *region)
{
    struct tryst_memory *memory = transfer->peer->memory;
    if (!memory->expose(memory, base, size, access, region))
        return false;
    tryst_counters.regions_exposed++;
    if (region->key_size <= TRYST_KEY_MAX)
        return true;
    tryst_transfer_withdraw(transfer, region);
    return false;
}

void tryst_transfer_withdraw(struct tryst_transfer *transfer, struct tryst_region *region)
{
    transfer->peer->memory->withdraw(transfer->peer->memory, region);
    tryst_counters.regions_withdrawn++;
}

enum tryst_status tryst_transfer_start(struct tryst_transfer *transfer, struct tryst_rma *rma)
{
    struct tryst_lmt_peer *peer = transfer->peer;
    if (peer->link->halted)
        return TRYST_AGAIN;
    tryst_choice_begin_work(transfer);
    enum tryst_status status = peer->memory->start(peer->memory, peer->link, rma);
    tryst_choice_end_work(transfer);
    transfer->operations += status == TRYST_STARTED;
    transfer->lmt->worked |= status != TRYST_AGAIN;
    return status;
}

void tryst_transfer_operation_ended(struct tryst_transfer *transfer, bool succeeded)
{
    TRYST_ASSERT(transfer->operations > 0);
    transfer->operations--;
    if (transfer->stage == TRYST_STAGE_ABORTED) {
        if (!transfer->operations)
            tryst_transfer_free(transfer);
        return;
    }
    if (!succeeded)
        tryst_transfer_fall_back(transfer);
    tryst_transfer_schedule(transfer, false);
}

void tryst_transfer_fall_back(struct tryst_transfer *transfer)
{
    if (transfer->method.protocol == TRYST_COPY || tryst_transfer_awaits_fallback(transfer))
        return;
    if (transfer->sending) {
        transfer->stage = TRYST_STAGE_FALLBACK_DUE;
        transfer->dones = TRYST_DONE_TO_RECEIVE;
    } else {
        tryst_counters.fallbacks++;
        transfer->method = (struct tryst_method){TRYST_COPY, 0};
        transfer->stage = TRYST_STAGE_CTS_DUE;
        tryst_copy.begin(transfer);
    }
    tryst_transfer_schedule(transfer, false);
}

/* The packets that begin and end a transfer, and the sorting of those between. */
#include "transfer.h"

/* The cookie of an RTS or a CTS. Returns the first region that did not fit. */
static struct tryst_offered_region *write_opening(const struct tryst_transfer *transfer,
                                                  enum tryst_cookie_kind kind,
                                                  struct tryst_cookie_writer *writer)
{
    struct tryst_wire_trailer trailer = {.value = transfer->size,
                                         .kind = kind,
                                         .protocol = transfer->method.protocol,
                                         .shape = transfer->shape,
                                         .flags = transfer->method.flags};
    struct tryst_offered_region *rest = transfer->offer.unannounced;
    writer->size = 0;
    if (transfer->method.protocol != TRYST_COPY) {
        if (transfer->latch) {
            trailer.flags |= TRYST_COOKIE_LATCH;
            tryst_latch_describe(transfer, writer);
        }
        rest = tryst_offer_describe(transfer, writer);
    }
    tryst_cookie_end(writer, trailer);
    return rest;
}

struct tryst_transfer *tryst_lmt_send(struct tryst_lmt_peer *peer, void *owner,
                                      struct tryst_buffer *buffer, void *cookie,
                                      size_t *cookie_size)
{
    struct tryst_transfer *transfer = tryst_transfer_create(peer, owner, buffer, true);
    /* It is a get until a CTS says otherwise. Packing waits for the match. */
    transfer->method.protocol = TRYST_GET;
    tryst_get.begin(transfer);
    bool may_latch = transfer->shape == TRYST_CONTIGUOUS && transfer->size &&
                     tryst_choice_allows(transfer, TRYST_SPLIT);
    if (may_latch ||
        (tryst_shape_is_direct(transfer->shape) && tryst_choice_allows(transfer, TRYST_GET))) {
        if (!tryst_offer_open(transfer))
            transfer->shape = TRYST_OPAQUE;
        else if (may_latch)
            tryst_latch_open(transfer);
    }

    struct tryst_cookie_writer writer;
    transfer->offer.unannounced = write_opening(transfer, TRYST_COOKIE_RTS, &writer);
    memcpy(cookie, writer.bytes, writer.size);
    *cookie_size = writer.size;
    return transfer;
}

static bool take_rts(struct tryst_transfer *transfer, struct tryst_cookie *rts)
{
    transfer->method = transfer->size ? tryst_choose(transfer, rts->trailer.shape)
                                      : (struct tryst_method){TRYST_COPY, 0};
    enum tryst_protocol_id protocol = transfer->method.protocol;
    if (rts->trailer.flags & TRYST_COOKIE_LATCH) {
        if (protocol == TRYST_SPLIT && transfer->shape == TRYST_CONTIGUOUS)
            tryst_latch_open(transfer);
        if (!tryst_latch_learn(transfer, rts))
            return false;
    }
    tryst_protocol(protocol)->begin(transfer);
    if ((protocol == TRYST_GET || transfer->latch) && !tryst_move_add_regions(transfer, rts))
        return false;
    if (protocol == TRYST_GET ? transfer->move.offered < transfer->size : transfer->size > 0)
        transfer->stage = TRYST_STAGE_CTS_DUE;
    if (!tryst_offer_open(transfer))
        tryst_transfer_fall_back(transfer);
    return true;
}

bool tryst_handshake_send_cts(struct tryst_transfer *transfer)
{
    TRYST_ASSERT(!transfer->sending && transfer->stage == TRYST_STAGE_CTS_DUE);
    struct tryst_cookie_writer writer;
    struct tryst_offered_region *rest = write_opening(transfer, TRYST_COOKIE_CTS, &writer);
    if (!tryst_transfer_write(transfer, TRYST_PACKET_CTS, writer.bytes, writer.size))
        return false;
    transfer->offer.unannounced = rest;
    transfer->stage = TRYST_STAGE_MOVING;
    tryst_link_flush(transfer->peer->link);
    return true;
}

struct tryst_transfer *tryst_lmt_receive(struct tryst_lmt_peer *peer, void *owner,
                                         struct tryst_buffer *buffer, size_t size,
                                         const void *cookie, size_t cookie_size)
{
    struct tryst_cookie rts;
    if (!tryst_cookie_parse(&rts, cookie, cookie_size) || rts.trailer.kind != TRYST_COOKIE_RTS ||
        size > rts.trailer.value || size > buffer->size)
        return nullptr;
    struct tryst_transfer *transfer = tryst_transfer_create(peer, owner, buffer, false);
    transfer->size = size;
    if (!take_rts(transfer, &rts)) {
        tryst_transfer_abort(transfer);
        return nullptr;
    }
    /* The caller may now go and compute: set going what needs nothing more of this core. */
    if (transfer->stage == TRYST_STAGE_CTS_DUE)
        tryst_handshake_send_cts(transfer);
    else if (transfer->method.protocol == TRYST_GET && peer->memory->style != TRYST_RMA_BY_CALLER)
        tryst_move_work(transfer);
    tryst_transfer_schedule(transfer, transfer->stage == TRYST_STAGE_CTS_DUE);
    return transfer;
}

static bool take_cts(struct tryst_transfer *transfer, struct tryst_cookie *cts)
{
    enum tryst_protocol_id protocol = cts->trailer.protocol;
    bool latched = cts->trailer.flags & TRYST_COOKIE_LATCH;
    /* Only a fallback brings a second CTS. */
    if (!transfer->sending || protocol == TRYST_AUTO || cts->trailer.value > transfer->size ||
        transfer->method.protocol == TRYST_COPY ||
        (protocol != TRYST_COPY &&
         (transfer->stage != TRYST_STAGE_RTS_SENT || transfer->shape == TRYST_OPAQUE)) ||
        (latched &&
         (protocol != TRYST_SPLIT || !transfer->latch || !tryst_latch_learn(transfer, cts))))
        return false;
    if (!latched && !transfer->operations)
        tryst_latch_close(transfer);
    transfer->size = cts->trailer.value;
    transfer->method = (struct tryst_method){protocol, cts->trailer.flags};
    transfer->stage = TRYST_STAGE_MOVING;
    tryst_protocol(protocol)->begin(transfer);
    return tryst_move_add_regions(transfer, cts);
}

/* What was under way when one side gave up on get and put means nothing now. */
static bool has_fallen_back(const struct tryst_transfer *transfer)
{
    return tryst_transfer_awaits_fallback(transfer) ||
           (!transfer->sending && transfer->method.protocol == TRYST_COPY);
}

bool tryst_lmt_handle_cookie(struct tryst_transfer *transfer, const void *bytes, size_t size)
{
    struct tryst_cookie cookie;
    if (!tryst_cookie_parse(&cookie, bytes, size))
        return false;
    if (cookie.trailer.kind == TRYST_COOKIE_DATA)
        return tryst_copy_take_data(transfer, &cookie);
    if (cookie.trailer.kind != TRYST_COOKIE_CTS && has_fallen_back(transfer))
        return true;

    tryst_transfer_schedule(transfer, false);
    switch (cookie.trailer.kind) {
    case TRYST_COOKIE_CTS:
        return take_cts(transfer, &cookie);
    case TRYST_COOKIE_OFFER:
        return tryst_move_add_regions(transfer, &cookie);
    case TRYST_COOKIE_RETURN:
        tryst_offer_take_back(transfer, cookie.trailer.value);
        return true;
    case TRYST_COOKIE_CLAIM:
        tryst_latch_note_claim(transfer);
        return true;
    case TRYST_COOKIE_FALL_BACK:
        if (transfer->sending)
            return false;
        tryst_transfer_fall_back(transfer);
        return true;
    default:
        return false;
    }
}

void tryst_lmt_handle_done(struct tryst_transfer *transfer)
{
    if (has_fallen_back(transfer))
        return;
    transfer->dones &= ~TRYST_DONE_TO_RECEIVE;
    tryst_offer_take_back(transfer, SIZE_MAX);
    /* A side that has not begun its share by now has lost it. What follows this packet may depend
     * on the message, so it must finish here. */
    if (transfer->dones & TRYST_DONE_TO_SEND && transfer->latch && tryst_latch_is_lost(transfer))
        transfer->dones &= ~TRYST_DONE_TO_SEND;
    if (!tryst_transfer_settle(transfer))
        tryst_transfer_schedule(transfer, false);
}

void tryst_lmt_cancel(struct tryst_transfer *transfer)
{
    tryst_transfer_abort(transfer);
}

/* Copy: after a CTS the sender packs straight into the link's records, and the receiver unpacks
 * straight out of them and sends DONE. It needs no registration and no memory, so it always works.
 * Two copies, but on two cores at once. */
#include "transfer.h"

/* Per turn, so that what the peer sends meanwhile is taken in as well. */
constexpr size_t TURN_BYTES = 128 * TRYST_KIB;

static bool copy_promising(const struct tryst_link *link, enum tryst_shape sender,
                           enum tryst_shape receiver)
{
    (void) sender, (void) receiver;
    return link->transport->memory->style != TRYST_RMA_OFFLOADED;
}

static void copy_begin(struct tryst_transfer *transfer)
{
    transfer->dones = transfer->sending ? TRYST_DONE_TO_RECEIVE : TRYST_DONE_TO_SEND;
    if (transfer->sending)
        tryst_offer_discard(transfer);
}

static void fill(struct tryst_transfer *transfer, char *to, size_t size)
{
    if (transfer->method.flags & TRYST_COOKIE_PAST_CACHE)
        tryst_buffer_pack_in_steps(transfer->buffer, transfer->copied, to, size, true);
    else if (transfer->method.flags & TRYST_COOKIE_IN_ONE_STEP)
        tryst_buffer_pack(transfer->buffer, transfer->copied, to, size);
    else
        tryst_link_fill(transfer->peer->link, to, transfer->buffer, transfer->copied, size);
}

static enum tryst_turn send_data(struct tryst_transfer *transfer)
{
    struct tryst_link *link = transfer->peer->link;
    size_t piece =
        tryst_min(tryst_link_piece_size(link, transfer->size),
                  (link->record_max - sizeof(struct tryst_wire_trailer)) & ~(TRYST_LINE - 1));
    for (size_t start = transfer->copied; transfer->copied < transfer->size;) {
        if (transfer->copied - start >= TURN_BYTES)
            return TRYST_TURN_BUSY;
        size_t size = tryst_min(piece, transfer->size - transfer->copied);
        struct tryst_wire_trailer trailer = {.kind = TRYST_COOKIE_DATA, .value = transfer->copied};
        char *cookie = tryst_transfer_claim(transfer, size + sizeof trailer);
        if (!cookie)
            return TRYST_TURN_BLOCKED;
        fill(transfer, cookie, size);
        memcpy(cookie + size, &trailer, sizeof trailer);
        tryst_transfer_publish(transfer, TRYST_PACKET_COOKIE, size + sizeof trailer);
        transfer->copied += size;
    }
    return TRYST_TURN_FINISHED;
}

static enum tryst_turn copy_work(struct tryst_transfer *transfer)
{
    if (!transfer->sending)
        return transfer->copied == transfer->size ? TRYST_TURN_FINISHED : TRYST_TURN_WAITING;
    /* After a fallback, data tells the receiver that no put is still under way. */
    return transfer->operations ? TRYST_TURN_WAITING : send_data(transfer);
}

bool tryst_copy_take_data(struct tryst_transfer *transfer, const struct tryst_cookie *cookie)
{
    if (transfer->sending || transfer->method.protocol != TRYST_COPY ||
        transfer->stage == TRYST_STAGE_CTS_DUE || cookie->trailer.value != transfer->copied ||
        cookie->body_size == 0 || cookie->body_size > transfer->size - transfer->copied)
        return false;
    if (transfer->copied == 0)
        tryst_offer_discard(transfer);
    tryst_choice_begin_work(transfer);
    if (transfer->method.flags & TRYST_COOKIE_RECEIVES_PAST_CACHE)
        tryst_copy_past_cache(transfer->buffer->base + transfer->copied, cookie->body,
                              cookie->body_size);
    else
        tryst_buffer_unpack(transfer->buffer, transfer->copied, cookie->body, cookie->body_size);
    tryst_choice_end_work(transfer);
    transfer->copied += cookie->body_size;
    if (transfer->copied == transfer->size)
        tryst_transfer_schedule(transfer, true);
    return true;
}

const struct tryst_protocol tryst_copy = {copy_promising, copy_begin, copy_work,
                                          &tryst_counters.copy_messages,
                                          &tryst_counters.copy_bytes};

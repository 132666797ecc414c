/* Peers, and the turns that their transfers take. */
#include <stdlib.h>

#include "transfer.h"

struct tryst_lmt *tryst_lmt_open(const struct tryst_lmt_callbacks *callbacks,
                                 enum tryst_protocol_id forced)
{
    struct tryst_lmt *lmt = tryst_alloc(sizeof *lmt);
    *lmt = (struct tryst_lmt){.callbacks = callbacks, .forced = forced};
    TAILQ_INIT(&lmt->active);
    return lmt;
}

void tryst_lmt_close(struct tryst_lmt *lmt)
{
    while (!LIST_EMPTY(&lmt->aborted))
        tryst_transfer_free(LIST_FIRST(&lmt->aborted));
    TRYST_ASSERT(!lmt->receives && !lmt->active_count && !lmt->bounce_pool.taken);
    tryst_bounce_free(&lmt->bounce_pool);
    free(lmt);
}

struct tryst_lmt_peer *tryst_lmt_add_peer(struct tryst_lmt *lmt, struct tryst_link *link)
{
    struct tryst_lmt_peer *peer = tryst_alloc(sizeof *peer);
    *peer = (struct tryst_lmt_peer){.lmt = lmt, .link = link, .memory = link->transport->memory};
    TAILQ_INIT(&peer->queue);
    return peer;
}

static void deactivate(struct tryst_lmt_peer *peer)
{
    TAILQ_REMOVE(&peer->lmt->active, peer, activity);
    peer->lmt->active_count--;
    peer->active = false;
}

static void finish(struct tryst_transfer *transfer, bool succeeded)
{
    struct tryst_lmt *lmt = transfer->lmt;
    void *owner = transfer->owner;
    if (succeeded)
        tryst_transfer_free(transfer);
    else
        tryst_transfer_abort(transfer);
    lmt->worked = true;
    lmt->callbacks->finished(owner, succeeded);
}

void tryst_lmt_remove_peer(struct tryst_lmt_peer *peer)
{
    while (!LIST_EMPTY(&peer->transfers))
        finish(LIST_FIRST(&peer->transfers), false);
    if (peer->active)
        deactivate(peer);
    free(peer->history);
    free(peer);
}

void tryst_lmt_set_crowded(struct tryst_lmt *lmt, bool crowded)
{
    lmt->crowded = crowded;
}

bool tryst_lmt_is_receiving(const struct tryst_lmt *lmt)
{
    return lmt->receives > 0;
}

bool tryst_lmt_peer_has_operations(const struct tryst_lmt_peer *peer)
{
    const struct tryst_transfer *transfer;
    LIST_FOREACH (transfer, &peer->transfers, siblings)
        if (transfer->operations)
            return true;
    return false;
}

bool tryst_lmt_peer_has_transfers(const struct tryst_lmt_peer *peer)
{
    return !LIST_EMPTY(&peer->transfers);
}

bool tryst_lmt_peer_is_busy(const struct tryst_lmt_peer *peer)
{
    return !TAILQ_EMPTY(&peer->queue) || tryst_lmt_peer_has_operations(peer);
}

bool tryst_transfer_settle(struct tryst_transfer *transfer)
{
    if (transfer->dones || transfer->operations)
        return false;
    if (!transfer->sending) {
        const struct tryst_protocol *protocol = tryst_protocol(transfer->method.protocol);
        ++*protocol->messages_received;
        *protocol->bytes_received += transfer->size;
        tryst_choice_learn(transfer);
    }
    finish(transfer, true);
    return true;
}

static enum tryst_turn take_turn(struct tryst_transfer *transfer)
{
    switch (transfer->stage) {
    case TRYST_STAGE_FALLBACK_DUE:
        if (!tryst_transfer_tell(transfer, TRYST_COOKIE_FALL_BACK, 0))
            return TRYST_TURN_BLOCKED;
        transfer->stage = TRYST_STAGE_FALLBACK_SENT;
        return TRYST_TURN_WAITING;
    case TRYST_STAGE_CTS_DUE:
        /* The CTS of a fallback lets the sender close its regions, so the gets must end first. */
        if (transfer->operations)
            return TRYST_TURN_WAITING;
        if (!tryst_handshake_send_cts(transfer))
            return TRYST_TURN_BLOCKED;
        break;
    case TRYST_STAGE_MOVING:
        break;
    default:
        return TRYST_TURN_WAITING;
    }

    enum tryst_turn turn = tryst_protocol(transfer->method.protocol)->work(transfer);
    if (turn == TRYST_TURN_FINISHED && transfer->dones & TRYST_DONE_TO_SEND) {
        if (!tryst_transfer_write(transfer, TRYST_PACKET_DONE, nullptr, 0))
            return TRYST_TURN_BLOCKED;
        transfer->dones &= ~TRYST_DONE_TO_SEND;
    }
    return turn;
}

static void serve(struct tryst_lmt_peer *peer)
{
    struct tryst_transfer *transfer;
    while ((transfer = TAILQ_FIRST(&peer->queue))) {
        enum tryst_turn turn = take_turn(transfer);
        peer->lmt->worked |= turn == TRYST_TURN_BUSY;
        if (turn >= TRYST_TURN_BLOCKED)
            break;
        tryst_transfer_unschedule(transfer);
        tryst_link_flush(peer->link);
        tryst_transfer_settle(transfer);
    }
    tryst_link_flush(peer->link);
}

[[gnu::noinline]] static bool serve_all(struct tryst_lmt *lmt)
{
    lmt->worked = false;
    for (unsigned left = lmt->active_count; left > 0 && lmt->active_count; left--) {
        struct tryst_lmt_peer *peer = TAILQ_FIRST(&lmt->active);
        serve(peer);
        deactivate(peer);
        if (!TAILQ_EMPTY(&peer->queue))
            tryst_transfer_schedule(TAILQ_FIRST(&peer->queue), false);
    }
    return lmt->worked;
}

bool tryst_lmt_progress(struct tryst_lmt *lmt)
{
    return lmt->active_count && serve_all(lmt);
}

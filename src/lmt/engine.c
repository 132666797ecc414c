/* Peers, and the turns that their transfers take. */
#include <stdlib.h>

#include "transfer.h"

struct tryst_lmt *tryst_lmt_open(const struct tryst_lmt_host *host, enum tryst_protocol_id forced)
{
    struct tryst_lmt *lmt = tryst_alloc(sizeof *lmt);
    *lmt = (struct tryst_lmt){.host = host, .forced = forced};
    TAILQ_INIT(&lmt->active);
    return lmt;
}

void tryst_lmt_close(struct tryst_lmt *lmt)
{
    while (!LIST_EMPTY(&lmt->orphans))
        tryst_transfer_free(LIST_FIRST(&lmt->orphans));
    tryst_stages_free(&lmt->stages);
    free(lmt);
}

struct tryst_lmt_peer *tryst_lmt_add_peer(struct tryst_lmt *lmt, struct tryst_link *link)
{
    struct tryst_lmt_peer *peer = tryst_alloc(sizeof *peer);
    *peer = (struct tryst_lmt_peer){.lmt = lmt, .link = link, .memory = link->transport->memory};
    TAILQ_INIT(&peer->line);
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
    tryst_transfer_drop(transfer);
    lmt->worked = true;
    lmt->host->finished(owner, succeeded);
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

bool tryst_lmt_peer_is_busy(const struct tryst_lmt_peer *peer)
{
    const struct tryst_transfer *transfer;
    LIST_FOREACH (transfer, &peer->transfers, siblings)
        if (transfer->in_line || transfer->operations)
            return true;
    return false;
}

bool tryst_transfer_settle(struct tryst_transfer *transfer)
{
    if (transfer->owes_done || transfer->awaits_done || transfer->operations)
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
    if (transfer->troubled) {
        if (transfer->owes_trouble && !tryst_transfer_tell(transfer, TRYST_COOKIE_TROUBLE, 0))
            return TRYST_TURN_BLOCKED;
        transfer->owes_trouble = false;
        return TRYST_TURN_WAITING;
    }
    /* The CTS of a fallback lets the sender close its windows, so the gets must end first. */
    if (!transfer->answered || (transfer->owes_cts && transfer->operations))
        return TRYST_TURN_WAITING;
    if (transfer->owes_cts && !tryst_handshake_send_cts(transfer))
        return TRYST_TURN_BLOCKED;

    enum tryst_turn turn = tryst_protocol(transfer->method.protocol)->work(transfer);
    if (turn == TRYST_TURN_FINISHED && transfer->owes_done) {
        if (!tryst_transfer_write(transfer, TRYST_PACKET_DONE, NULL, 0))
            return TRYST_TURN_BLOCKED;
        transfer->owes_done = false;
    }
    return turn;
}

static void serve(struct tryst_lmt_peer *peer)
{
    struct tryst_transfer *transfer;
    while ((transfer = TAILQ_FIRST(&peer->line))) {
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

bool tryst_lmt_progress(struct tryst_lmt *lmt)
{
    lmt->worked = false;
    for (unsigned left = lmt->active_count; left > 0 && lmt->active_count; left--) {
        struct tryst_lmt_peer *peer = TAILQ_FIRST(&lmt->active);
        serve(peer);
        deactivate(peer);
        if (!TAILQ_EMPTY(&peer->line))
            tryst_transfer_schedule(TAILQ_FIRST(&peer->line), false);
    }
    return lmt->worked;
}

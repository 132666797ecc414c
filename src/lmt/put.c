/* Put: the receiver offers in its CTS, and the sender writes and sends DONE.
 * One packet more than get, but software transports often write much faster than they read. */
#include "transfer.h"

static bool put_promising(const struct tryst_link *link, enum tryst_shape sender,
                          enum tryst_shape receiver)
{
    return link->transport->memory->style == TRYST_RMA_BY_BOTH && tryst_shape_is_direct(sender) &&
           tryst_shape_is_direct(receiver);
}

static void put_begin(struct tryst_transfer *transfer)
{
    transfer->dones = transfer->sending ? TRYST_DONE_TO_SEND : TRYST_DONE_TO_RECEIVE;
    if (transfer->sending) {
        tryst_offer_discard(transfer);
        tryst_move_assign(transfer, 0, transfer->size);
    } else {
        transfer->offer.end = transfer->size;
    }
}

static enum tryst_turn put_work(struct tryst_transfer *transfer)
{
    return transfer->sending ? tryst_move_work(transfer) : tryst_offer_work(transfer);
}

const struct tryst_protocol tryst_put = {put_promising, put_begin, put_work,
                                         &tryst_counters.put_messages, &tryst_counters.put_bytes};

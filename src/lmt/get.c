/* Get: the sender offers, in the RTS where it can, and the receiver reads and sends DONE.
 * Two packets, and no work for the sender unless it must pack or its transport is software. */
#include "transfer.h"

static bool get_promising(const struct tryst_link *link, enum tryst_shape sender,
                          enum tryst_shape receiver)
{
    /* Only a device makes up for packing into a buffer other than the link's own. */
    return link->transport->memory->style == TRYST_RMA_OFFLOADED ||
           (tryst_shape_is_direct(sender) && tryst_shape_is_direct(receiver));
}

static void get_begin(struct tryst_transfer *transfer)
{
    transfer->dones = transfer->sending ? TRYST_DONE_TO_RECEIVE : TRYST_DONE_TO_SEND;
    if (transfer->sending)
        transfer->offer.end = transfer->size;
    else
        tryst_move_assign(transfer, 0, transfer->size);
}

static enum tryst_turn get_work(struct tryst_transfer *transfer)
{
    return transfer->sending ? tryst_offer_work(transfer) : tryst_move_work(transfer);
}

const struct tryst_protocol tryst_get = {get_promising, get_begin, get_work,
                                         &tryst_counters.get_messages, &tryst_counters.get_bytes};

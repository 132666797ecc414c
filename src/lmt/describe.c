/* What the engine is doing, in words. */
#include "transfer.h"

const char *tryst_protocol_name(enum tryst_protocol_id id)
{
    static const char *const names[] = {[TRYST_AUTO] = "auto",
                                        [TRYST_GET] = "get",
                                        [TRYST_PUT] = "put",
                                        [TRYST_SPLIT] = "split",
                                        [TRYST_COPY] = "copy"};
    return names[id];
}

void tryst_lmt_describe_choice(const struct tryst_lmt *lmt, const struct tryst_transport *transport,
                               bool contiguous, char *text, size_t room)
{
    const struct tryst_link link = {.transport = transport};
    enum tryst_shape shape = contiguous ? TRYST_CONTIGUOUS : TRYST_FINE;
    unsigned count = 0;
    *text = '\0';
    for (enum tryst_protocol_id id = TRYST_GET; id <= TRYST_COPY; id++)
        if (transport->memory->style == TRYST_RMA_NONE
                ? id == TRYST_COPY
                : tryst_choice_wants(lmt, &link, id, shape, shape))
            tryst_append(text, room, "%s%s", count++ ? " or " : "", tryst_protocol_name(id));
    if (count > 1)
        tryst_append(text, room, ", whichever proves fastest");
}

static const char *step_of(const struct tryst_transfer *transfer)
{
    if (transfer->stage == TRYST_STAGE_RTS_SENT)
        return "RTS sent, awaiting the receiver's CTS or DONE";
    if (tryst_transfer_awaits_fallback(transfer))
        return "falling back, awaiting a CTS";
    if (transfer->operations)
        return "gets or puts in flight";
    if (tryst_transfer_is_queued(transfer))
        return "awaiting room on the link";
    if (transfer->method.protocol == TRYST_COPY && !transfer->sending)
        return "CTS sent, awaiting data";
    return transfer->move.done < transfer->move.end ? "awaiting a COOKIE" : "awaiting DONE";
}

size_t tryst_lmt_show_transfers(const struct tryst_lmt_peer *peer, size_t limit,
                                void (*show)(void *context,
                                             const struct tryst_transfer_state *state),
                                void *context)
{
    size_t count = 0;
    const struct tryst_transfer *transfer;
    LIST_FOREACH (transfer, &peer->transfers, siblings)
        if (count++ < limit)
            show(context,
                 &(struct tryst_transfer_state){transfer->owner, transfer->sending, transfer->size,
                                                transfer->stage != TRYST_STAGE_RTS_SENT
                                                    ? tryst_protocol_name(transfer->method.protocol)
                                                    : "rendezvous",
                                                step_of(transfer)});
    return count;
}

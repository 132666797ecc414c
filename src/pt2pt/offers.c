#include "offers.h"

#include <stdatomic.h>

#include "tryst/counters.h"
#include "tryst/shm_layout.h"

static _Atomic uint32_t *word_of(_Atomic uint32_t *words, uint32_t ticket)
{
    return &words[ticket / TRYST_OFFER_STATES % TRYST_OFFERS_MAX];
}

static bool change(_Atomic uint32_t *word, uint32_t ticket, enum tryst_offer_state from,
                   enum tryst_offer_state to)
{
    uint32_t expected = ticket + from;
    return atomic_compare_exchange_strong(word, &expected, ticket + to);
}

bool tryst_offers_make(struct tryst_stream *stream, struct tryst_send *send,
                       struct tryst_wire_message header, uint64_t patience)
{
    const struct tryst_send *oldest = STAILQ_FIRST(&stream->offered);
    uint64_t address = (uintptr_t) send->body.base;
    header.is_offer = true;
    header.ticket = stream->next_ticket;
    if (oldest && header.ticket - oldest->ticket == TRYST_OFFERS_MAX * TRYST_OFFER_STATES)
        return false;
    atomic_store_explicit(word_of(stream->link->own_offers, header.ticket),
                          header.ticket + TRYST_OFFER_OPEN, memory_order_relaxed);
    if (!tryst_stream_write(stream, TRYST_RECORD_MESSAGE, &header, sizeof header, &address,
                            sizeof address))
        return false;
    stream->next_ticket += TRYST_OFFER_STATES;
    send->ticket = header.ticket;
    send->patience = patience;
    if (!oldest)
        stream->offers_wait_since = tryst_now();
    STAILQ_INSERT_TAIL(&stream->offered, send, next);
    tryst_stream_set_busy(stream, true);
    return true;
}

static void queue_payload(struct tryst_stream *stream, struct tryst_send *send)
{
    tryst_counters.offers_withdrawn++;
    if (send->work)
        *send->work += send->patience;
    send->kind = TRYST_RECORD_PAYLOAD;
    send->header = &send->ticket;
    send->header_size = sizeof send->ticket;
    tryst_stream_queue(stream, send, true);
}

/* While the payload would have to queue, the receiver is better off getting it. */
static bool withdraw(struct tryst_stream *stream, const struct tryst_send *send,
                     _Atomic uint32_t *word)
{
    return tryst_stream_is_clear(stream) &&
           tryst_now() - stream->offers_wait_since >= send->patience &&
           change(word, send->ticket, TRYST_OFFER_OPEN, TRYST_OFFER_VOID);
}

bool tryst_offers_settle(struct tryst_stream *stream)
{
    bool any = false;
    for (struct tryst_send *send; (send = STAILQ_FIRST(&stream->offered)); any = true) {
        _Atomic uint32_t *word = word_of(stream->link->own_offers, send->ticket);
        uint32_t state = atomic_load_explicit(word, memory_order_acquire) - send->ticket;
        if (state == TRYST_OFFER_TAKEN ||
            (state == TRYST_OFFER_OPEN && !withdraw(stream, send, word)))
            break;
        stream->offers_fail |= state == TRYST_OFFER_VOID;
        STAILQ_REMOVE_HEAD(&stream->offered, next);
        if (state != TRYST_OFFER_READ) {
            queue_payload(stream, send);
            continue;
        }
        tryst_counters.offers_read++;
        stream->offers_wait_since = tryst_now();
        send->done(send, true);
    }
    return any;
}

void tryst_offers_void(struct tryst_stream *stream)
{
    const struct tryst_send *send;
    STAILQ_FOREACH (send, &stream->offered, next)
        atomic_store(word_of(stream->link->own_offers, send->ticket),
                     send->ticket + TRYST_OFFER_VOID);
}

static bool get(struct tryst_link *link, uint64_t address, void *to, size_t size)
{
    struct tryst_memory *memory = link->transport->memory;
    struct tryst_rma rma = {.access = TRYST_READ, .local = to, .remote = address, .size = size};
    return memory->start(memory, link, &rma) == TRYST_DONE;
}

bool tryst_offers_take(struct tryst_link *link, uint32_t ticket, uint64_t address, void *to,
                       size_t size)
{
    _Atomic uint32_t *word = word_of(link->peer_offers, ticket);
    if (!change(word, ticket, TRYST_OFFER_OPEN, TRYST_OFFER_TAKEN))
        return false;
    bool read = get(link, address, to, size);
    return change(word, ticket, TRYST_OFFER_TAKEN, read ? TRYST_OFFER_READ : TRYST_OFFER_VOID) &&
           read;
}

bool tryst_offers_can_be_taken(struct tryst_link *link)
{
    return link->peer_offers && get(link, 0, nullptr, 0);
}

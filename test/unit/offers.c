/* Offers on a link whose room and whose gets the test controls. */
#include "pt2pt/offers.h"

#include <string.h>

#include "../check.h"
#include "tryst/shm_layout.h"

static _Atomic uint32_t words[TRYST_OFFERS_MAX];
static char payload[1000], room[sizeof payload + TRYST_HEADER_MAX];
static bool has_room, may_get, aborts_during_get;
static unsigned payloads, sent, failed;
static struct tryst_streams streams;
static struct tryst_stream stream;

static void *claim(struct tryst_link *link, size_t header_size, size_t data_size)
{
    (void) link, (void) header_size, (void) data_size;
    return has_room ? room : nullptr;
}

static void publish(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                    size_t header_size, size_t data_size)
{
    (void) link, (void) header, (void) header_size, (void) data_size;
    payloads += kind == TRYST_RECORD_PAYLOAD;
}

static bool write_record(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                         size_t header_size, const void *data, size_t data_size)
{
    return tryst_link_write_with(link, *link->transport,
                                 (struct tryst_record){kind, header, header_size, data, data_size});
}

static enum tryst_status get(struct tryst_memory *memory, struct tryst_link *link,
                             struct tryst_rma *rma)
{
    (void) memory, (void) link;
    CHECK(rma->remote == (uintptr_t) payload && rma->size == sizeof payload);
    if (aborts_during_get)
        tryst_stream_abort(&stream);
    return may_get ? TRYST_DONE : TRYST_REFUSED;
}

static struct tryst_memory memory = {.start = get};
static const struct tryst_transport transport = {.memory = &memory,
                                                 .shared_memory = true,
                                                 .claim = claim,
                                                 .publish = publish,
                                                 .write = write_record};
static struct tryst_link peer = {
    .transport = &transport, .record_max = 32 * KIB, .own_offers = words, .peer_offers = words};

static void end(struct tryst_send *send, bool has_left)
{
    (void) send;
    ++*(has_left ? &sent : &failed);
}

/* With no patience, so that the next progress call may withdraw it. */
static void offer(const char *context)
{
    static struct tryst_send send;
    CONTEXT("%s", context);
    has_room = may_get = true;
    aborts_during_get = false;
    payloads = sent = failed = 0;
    tryst_streams_init(&streams);
    tryst_stream_init(&stream, &streams, &peer);
    send =
        (struct tryst_send){.body = tryst_buffer_contiguous(payload, sizeof payload), .done = end};
    CHECK(
        tryst_offers_make(&stream, &send, (struct tryst_wire_message){.size = sizeof payload}, 0));
}

static bool take(void)
{
    return tryst_offers_take(&peer, 0, (uintptr_t) payload, room, sizeof payload);
}

int main(void)
{
    offer("taken");
    CHECK(take() && tryst_streams_progress(&streams) && sent == 1 && !payloads);

    offer("withdrawn");
    CHECK(tryst_streams_progress(&streams) && sent == 1 && payloads == 1 && !take());
    CHECK(!stream.offers_fail);

    offer("kept while its payload would have to queue");
    struct tryst_send later = {.kind = TRYST_RECORD_MESSAGE, .header = "", .done = end};
    has_room = false;
    CHECK(!tryst_stream_queue(&stream, &later, false) && !tryst_streams_progress(&streams));
    CHECK(take() && tryst_streams_progress(&streams) && sent == 1 && !payloads);

    offer("refused by the kernel");
    may_get = false;
    CHECK(!take() && tryst_streams_progress(&streams) && sent == 1 && payloads == 1);
    CHECK(stream.offers_fail);

    offer("aborted");
    tryst_stream_abort(&stream);
    CHECK(failed == 1 && !take());

    offer("aborted while it is read");
    aborts_during_get = true;
    CHECK(!take() && failed == 1);
    return 0;
}

/* The sending half of the network transport: fills frames, pays for them, and sees them off. */
#include <stdlib.h>

#include "connection.h"
#include "tryst/counters.h"

enum { SPARE_FRAMES = 32 };

static struct tryst_outgoing *take_frame(struct tryst_connection *connection)
{
    struct tryst_network *network = connection->network;
    struct tryst_outgoing *outgoing = STAILQ_FIRST(&network->spare_frames);
    if (outgoing) {
        STAILQ_REMOVE_HEAD(&network->spare_frames, next);
        network->spare_count--;
    } else {
        outgoing = tryst_alloc_zeroed(sizeof *outgoing);
        outgoing->frame.bytes = tryst_alloc_pages(network->fabric->frame_max);
    }
    outgoing->frame.size = sizeof(struct tryst_wire_frame);
    outgoing->frame.loan.iov_len = 0;
    return outgoing;
}

static void free_frame(struct tryst_network *network, struct tryst_outgoing *outgoing)
{
    network->fabric->forget(network->fabric, &outgoing->frame);
    free(outgoing->frame.bytes);
    free(outgoing);
}

static void return_frame(struct tryst_network *network, struct tryst_outgoing *outgoing)
{
    if (network->spare_count == SPARE_FRAMES) {
        free_frame(network, outgoing);
        return;
    }
    STAILQ_INSERT_HEAD(&network->spare_frames, outgoing, next);
    network->spare_count++;
}

void tryst_outbound_free_spares(struct tryst_network *network)
{
    for (struct tryst_outgoing *outgoing; (outgoing = STAILQ_FIRST(&network->spare_frames));) {
        STAILQ_REMOVE_HEAD(&network->spare_frames, next);
        free_frame(network, outgoing);
    }
}

static void retire_frames(struct tryst_connection *connection)
{
    struct tryst_outgoing *outgoing;
    while ((outgoing = STAILQ_FIRST(&connection->under_way)) && outgoing->finished) {
        STAILQ_REMOVE_HEAD(&connection->under_way, next);
        return_frame(connection->network, outgoing);
        connection->link.departed += !connection->broken;
        TRYST_ASSERT(connection->link.departed <= connection->link.published);
    }
}

static void set_stalled(struct tryst_connection *connection, bool stalled)
{
    if (stalled && !connection->stalled)
        LIST_INSERT_HEAD(&connection->network->stalled, connection, stall);
    else if (!stalled && connection->stalled)
        LIST_REMOVE(connection, stall);
    connection->stalled = stalled;
}

static enum tryst_status offer_to_fabric(struct tryst_connection *connection,
                                         struct tryst_outgoing *outgoing)
{
    struct tryst_fabric *fabric = connection->network->fabric;
    return connection->broken ? TRYST_REFUSED
                              : fabric->send(fabric, connection->link.endpoint, &outgoing->frame);
}

/* Notes what became of the first unsent frame, and goes on with the others. */
static void submit_after(struct tryst_connection *connection, enum tryst_status status)
{
    while (status != TRYST_AGAIN) {
        if (status == TRYST_REFUSED)
            tryst_connection_break(connection);
        connection->unsent->finished = status != TRYST_STARTED;
        connection->unsent = STAILQ_NEXT(connection->unsent, next);
        connection->network->frames_moved = true;
        tryst_counters.frames_sent++;
        status = connection->unsent ? offer_to_fabric(connection, connection->unsent) : TRYST_AGAIN;
    }
    set_stalled(connection, connection->unsent);
    retire_frames(connection);
}

/* The fabric gets the frame before any accounts are kept: the peer may be waiting. */
static inline void seal(struct tryst_connection *connection, struct tryst_outgoing *outgoing,
                        enum tryst_frame_kind kind)
{
    struct tryst_wire_frame head = {connection->key, connection->link_id, connection->frames_sealed,
                                    (uint32_t) connection->credits_owed, kind};
    TRYST_ASSERT(outgoing->frame.size <= connection->network->fabric->frame_max);
    TRYST_ASSERT(kind != TRYST_FRAME_RECORDS ||
                 connection->credits >= tryst_credit_cost(connection, outgoing->frame.size));
    memcpy(outgoing->frame.bytes, &head, sizeof head);
    outgoing->frame.last = kind == TRYST_FRAME_BYE;
    outgoing->frame.is_keepalive = kind == TRYST_FRAME_CREDITS;
    enum tryst_status status =
        offer_to_fabric(connection, connection->unsent ? connection->unsent : outgoing);

    connection->frames_sealed++;
    connection->credits_owed = 0;
    if (kind == TRYST_FRAME_RECORDS)
        connection->credits -= tryst_credit_cost(connection, outgoing->frame.size);
    outgoing->connection = connection;
    outgoing->finished = false;
    STAILQ_INSERT_TAIL(&connection->under_way, outgoing, next);
    if (!connection->unsent)
        connection->unsent = outgoing;
    submit_after(connection, status);
}

static bool has_records(const struct tryst_outgoing *outgoing)
{
    return outgoing && outgoing->frame.size > sizeof(struct tryst_wire_frame);
}

static void seal_records(struct tryst_connection *connection)
{
    struct tryst_outgoing *outgoing = connection->open;
    connection->open = nullptr;
    seal(connection, outgoing, TRYST_FRAME_RECORDS);
}

static size_t record_size(size_t header_size, size_t data_size)
{
    return tryst_round_up(sizeof(struct tryst_wire_record) + data_size + header_size, 8);
}

static bool takes_records(const struct tryst_connection *connection)
{
    return connection->link.endpoint && !connection->broken && !connection->said_bye;
}

void *tryst_outbound_claim(struct tryst_link *link, size_t header_size, size_t data_size)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    if (!takes_records(connection))
        return nullptr;
    size_t size = record_size(header_size, data_size);
    if (connection->open && connection->open->frame.size + size > connection->frame_max)
        seal_records(connection);

    size_t used = connection->open ? connection->open->frame.size : sizeof(struct tryst_wire_frame);
    bool starved = tryst_credit_cost(connection, used + size) > connection->credits;
    tryst_counters.credit_stalls += starved && !connection->starved;
    connection->starved = starved;
    if (starved)
        return nullptr;
    if (!connection->open)
        connection->open = take_frame(connection);
    return connection->open->frame.bytes + used + sizeof(struct tryst_wire_record);
}

void tryst_outbound_lend(struct tryst_link *link, const void *data, size_t size)
{
    struct tryst_frame *frame = &tryst_connection_of(link)->open->frame;
    size_t offset = frame->size + sizeof(struct tryst_wire_record);
    if (frame->loan.iov_len) {
        memcpy(frame->bytes + offset, data, size); /* a frame takes one loan */
        return;
    }
    frame->loan = (struct iovec){(void *) data, size};
    frame->loan_offset = offset;
    tryst_counters.lent_bytes += size;
}

/* Its data is in place. */
static inline void add_record(struct tryst_frame *frame, enum tryst_record_kind kind,
                              const void *header, size_t header_size, size_t data_size)
{
    struct tryst_wire_record head = {(uint32_t) data_size, (uint16_t) header_size, kind};
    char *record = frame->bytes + frame->size;
    size_t used = sizeof head + data_size + header_size, size = record_size(header_size, data_size);
    frame->size += size;
    memcpy(record, &head, sizeof head);
    tryst_copy_small(record + sizeof head + data_size, header, header_size);
    while (used < size)
        record[used++] = 0;
}

void tryst_outbound_publish(struct tryst_link *link, enum tryst_record_kind kind,
                            const void *header, size_t header_size, size_t data_size)
{
    struct tryst_outgoing *outgoing = tryst_connection_of(link)->open;
    TRYST_ASSERT(outgoing && header_size <= TRYST_HEADER_MAX);
    link->published += !has_records(outgoing);
    add_record(&outgoing->frame, kind, header, header_size, data_size);
}

void tryst_outbound_flush(struct tryst_link *link)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    /* While the fabric refuses frames, the open one may as well fill up. */
    if (has_records(connection->open) && !connection->stalled)
        seal_records(connection);
}

[[gnu::noinline]] static bool write_in_steps(struct tryst_link *link, enum tryst_record_kind kind,
                                             const void *header, size_t header_size,
                                             const void *data, size_t data_size)
{
    return tryst_link_write_with(link,
                                 (struct tryst_transport){.claim = tryst_outbound_claim,
                                                          .publish = tryst_outbound_publish,
                                                          .flush = tryst_outbound_flush},
                                 (struct tryst_record){kind, header, header_size, data, data_size});
}

bool tryst_outbound_write(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                          size_t header_size, const void *data, size_t data_size)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    /* Mostly the record gets a frame of its own, and credits are plenty. */
    if (connection->open || connection->stalled || !takes_records(connection) ||
        connection->credits < 2 * connection->frame_max)
        return write_in_steps(link, kind, header, header_size, data, data_size);
    struct tryst_outgoing *outgoing = take_frame(connection);
    struct tryst_frame *frame = &outgoing->frame;
    tryst_copy_small(frame->bytes + frame->size + sizeof(struct tryst_wire_record), data,
                     data_size);
    add_record(frame, kind, header, header_size, data_size);
    link->published++;
    seal(connection, outgoing, TRYST_FRAME_RECORDS);
    return true;
}

void tryst_outbound_connect(struct tryst_connection *connection)
{
    struct tryst_address address;
    struct tryst_wire_connect request = {connection->inbound ? connection->inbound->link_id : 0,
                                         connection->identity_size};
    struct tryst_outgoing *outgoing = take_frame(connection);
    tryst_network_address(connection->network, &address);
    char *end = outgoing->frame.bytes + outgoing->frame.size;
    end = mempcpy(end, &request, sizeof request);
    end = mempcpy(end, connection->identity, connection->identity_size);
    end = mempcpy(end, address.bytes, address.size);
    outgoing->frame.size = (size_t) (end - outgoing->frame.bytes);
    connection->link.published++;
    seal(connection, outgoing, TRYST_FRAME_CONNECT);
}

void tryst_outbound_signal(struct tryst_connection *connection, enum tryst_frame_kind kind)
{
    if (has_records(connection->open)) {
        seal_records(connection);
        if (kind == TRYST_FRAME_CREDITS)
            return; /* they rode on that */
    }
    connection->link.published++;
    seal(connection, take_frame(connection), kind);
}

void tryst_outbound_retry(struct tryst_network *network)
{
    for (struct tryst_connection *connection = LIST_FIRST(&network->stalled), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, stall);
        submit_after(connection, offer_to_fabric(connection, connection->unsent));
        tryst_outbound_flush(&connection->link);
    }
}

void tryst_outbound_sent(struct tryst_frame *frame, bool succeeded)
{
    struct tryst_outgoing *outgoing = TRYST_CONTAINER(frame, struct tryst_outgoing, frame);
    struct tryst_connection *connection = outgoing->connection;
    outgoing->finished = true;
    if (!succeeded)
        tryst_connection_break(connection);
    retire_frames(connection);
    tryst_connection_reap(connection);
}

void tryst_outbound_discard(struct tryst_connection *connection, bool fabric_stopped)
{
    if (connection->open)
        return_frame(connection->network, connection->open);
    struct tryst_outgoing *outgoing =
        fabric_stopped ? STAILQ_FIRST(&connection->under_way) : connection->unsent;
    for (; outgoing; outgoing = STAILQ_NEXT(outgoing, next))
        outgoing->finished = true;
    connection->open = connection->unsent = nullptr;
    set_stalled(connection, false);
    retire_frames(connection);
}

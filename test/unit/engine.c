/* Drives the engine, the stream and the network transport through the strict fabric, with three
 * nodes that take random turns. This file plays MPICH's part.
 *
 *     engine [FIRST_SEED [SEEDS]]
 */
#include "../check.h"
#include "pt2pt/stream.h"
#include "strict.h"
#include "strided.h"
#include "transport/net/network.h"
#include "tryst/counters.h"
#include "tryst/lmt.h"

enum { MESSAGES_MAX = 40, STEPS_MAX = 3000000, EAGER = 100, RTS, CANCEL };

struct header {
    uint32_t type, message;
};

struct side {
    struct message *message;
    struct tryst_buffer buffer;
    struct tryst_transfer *transfer;
    bool finished;
};

static struct message {
    struct header header, cancel_header;
    unsigned from, to;
    size_t size, wanted, arrived, cookie_size;
    struct side sender, receiver;
    struct tryst_send send, cancel;
    bool announced, matched, cancelling, cancelled;
    char cookie[TRYST_COOKIE_MAX];
} messages[MESSAGES_MAX];

struct peer {
    struct tryst_stream stream;
    struct tryst_lmt_peer *lmt;
    struct message *arriving;
    uint32_t next_message; /* packets come in the order of their numbers */
};

static struct node {
    struct tryst_network *network;
    struct tryst_streams streams;
    struct tryst_lmt *lmt;
    struct peer peers[STRICT_NODES];
    unsigned number;
} nodes[STRICT_NODES];

static uint64_t random_state;
static size_t message_count, posted_count;
static bool failures_expected, torn_down;
static unsigned long long packets;

static size_t any(size_t bound)
{
    return draw(&random_state, bound);
}

static struct peer *peer_of(struct node *node, unsigned other)
{
    struct peer *peer = &node->peers[other];
    if (!peer->lmt) {
        struct tryst_link *link =
            tryst_network_add_link(node->network, &node->number, sizeof node->number);
        link->owner = peer;
        tryst_stream_init(&peer->stream, &node->streams, link);
        peer->lmt = tryst_lmt_add_peer(node->lmt, link);
    }
    return peer;
}

static struct tryst_link *connect_requested(void *node, const void *identity, size_t size,
                                            uint64_t waited)
{
    (void) waited;
    unsigned other;
    CHECK(size == sizeof other);
    memcpy(&other, identity, size);
    return torn_down || any(3) ? nullptr : peer_of(node, other)->stream.link;
}

/* Buffers are freed as soon as they are the user's again, so that ASan sees any later access. */
static void finished(void *owner, bool succeeded)
{
    struct side *side = owner;
    struct message *message = side->message;
    CHECK(!side->finished && (succeeded || failures_expected));
    if (succeeded)
        CHECK(strided_holds(&side->buffer, message->header.message,
                            side == &message->sender ? message->size : message->wanted));
    strided_close(&side->buffer);
    side->finished = true;
    side->transfer = nullptr;
}

static void write_header(void *owner, enum tryst_packet packet, size_t cookie_size, void *bytes)
{
    (void) cookie_size;
    struct header header = {packet, ((struct side *) owner)->message->header.message};
    memcpy(bytes, &header, sizeof header);
}

static void packet_sent(struct tryst_send *send, bool sent)
{
    CHECK(sent || failures_expected);
    (void) send;
}

static void eager_sent(struct tryst_send *send, bool sent)
{
    finished(&TRYST_CONTAINER(send, struct message, send)->sender, sent);
}

static void queue(struct peer *peer, struct tryst_send *send, const struct header *header)
{
    send->kind = TRYST_RECORD_PACKET;
    send->header = header;
    send->header_size = sizeof *header;
    if (tryst_stream_queue(&peer->stream, send, any(2)))
        send->done(send, true);
}

static void take_eager_data(struct peer *peer, const char *data, size_t size)
{
    struct message *message = peer->arriving;
    if (size)
        tryst_buffer_unpack(&message->receiver.buffer, message->arrived, data, size);
    message->arrived += size;
    if (message->arrived == message->size) {
        finished(&message->receiver, true);
        peer->arriving = nullptr;
    }
}

static void take_packet(struct peer *peer, struct header header, const struct tryst_record *record)
{
    struct message *message = &messages[header.message];
    CHECK(!peer->arriving);
    if (header.type == EAGER || header.type == RTS) {
        CHECK(header.message >= peer->next_message);
        peer->next_message = header.message + 1;
    }
    if (header.type == EAGER) {
        peer->arriving = message;
        take_eager_data(peer, record->data, record->data_size);
    } else if (header.type == RTS) {
        CHECK(record->data_size == message->cookie_size &&
              !memcmp(record->data, message->cookie, message->cookie_size));
        message->announced = true;
    } else if (header.type == CANCEL && !message->matched) {
        message->cancelled = message->receiver.finished = true;
        strided_close(&message->receiver.buffer);
    }
}

static bool take_record(struct tryst_link *link, const struct tryst_record *record)
{
    struct peer *peer = link->owner;
    struct header header;
    if (record->kind == TRYST_RECORD_MORE) {
        take_eager_data(peer, record->data, record->data_size);
        return true;
    }
    CHECK(record->header_size == sizeof header);
    memcpy(&header, record->header, sizeof header);
    if (record->kind == TRYST_RECORD_PACKET) {
        take_packet(peer, header, record);
        return true;
    }
    struct message *message = &messages[header.message];
    struct side *side =
        peer == &nodes[message->from].peers[message->to] ? &message->sender : &message->receiver;
    CHECK(side->transfer); /* in MPICH, the packet would reach a request that is gone */
    if (header.type == TRYST_PACKET_DONE)
        tryst_lmt_handle_done(side->transfer);
    else
        CHECK(tryst_lmt_handle_cookie(side->transfer, record->data, record->data_size));
    return true;
}

static void broken(struct tryst_link *link)
{
    CHECK(!link);
}

static const struct tryst_lmt_callbacks lmt_callbacks = {sizeof(struct header), write_header,
                                                         finished};
static const struct tryst_network_callbacks network_callbacks = {{take_record, broken},
                                                                 connect_requested};

static size_t any_block_size(void)
{
    return any(2) ? 0 : 16 + any((size_t) 1 << (3 + any(14)));
}

static void post(struct message *message)
{
    struct tryst_address address;
    message->header = (struct header){any(3) ? RTS : EAGER, (uint32_t) (message - messages)};
    message->from = (unsigned) any(STRICT_NODES);
    message->to = (message->from + 1 + (unsigned) any(STRICT_NODES - 1)) % STRICT_NODES;
    message->wanted = message->size = any((size_t) 2 << any(any(8) ? 17 : 21));
    bool eager = message->header.type == EAGER;
    if (!eager && !any(5))
        message->wanted = any(2) ? 0 : any(message->size + 1);
    message->sender =
        (struct side){.message = message, .buffer = strided_open(message->size, any_block_size())};
    message->receiver =
        (struct side){.message = message,
                      .buffer = strided_open(message->wanted + any(2) * any(99), any_block_size())};
    strided_fill(&message->sender.buffer, message->header.message);

    struct peer *peer = peer_of(&nodes[message->from], message->to);
    tryst_network_address(nodes[message->to].network, &address);
    CHECK(tryst_network_connect(peer->stream.link, &address));
    if (eager) {
        message->send = (struct tryst_send){.body = message->sender.buffer, .done = eager_sent};
    } else {
        message->sender.transfer =
            tryst_lmt_send(peer->lmt, &message->sender, &message->sender.buffer, message->cookie,
                           &message->cookie_size);
        message->send = (struct tryst_send){
            .body = tryst_buffer_contiguous(message->cookie, message->cookie_size),
            .done = packet_sent};
    }
    queue(peer, &message->send, &message->header);
}

/* What the program may do about a rendezvous: match it, cancel it, or learn that it was cancelled.
 */
static void act_on(struct message *message)
{
    if (message->cancelled && message->sender.transfer) {
        tryst_lmt_cancel(message->sender.transfer);
        finished(&message->sender, true);
    } else if (message->header.type == RTS && !message->cancelling && !any(60)) {
        message->cancelling = true;
        message->cancel_header = (struct header){CANCEL, message->header.message};
        message->cancel = (struct tryst_send){.done = packet_sent};
        queue(peer_of(&nodes[message->from], message->to), &message->cancel,
              &message->cancel_header);
    } else if (message->announced && !message->matched && !message->cancelled) {
        message->matched = true;
        message->receiver.transfer = tryst_lmt_receive(
            peer_of(&nodes[message->to], message->from)->lmt, &message->receiver,
            &message->receiver.buffer, message->wanted, message->cookie, message->cookie_size);
        CHECK(message->receiver.transfer);
    }
}

static void take_turn(struct node *node)
{
    tryst_streams_progress(&node->streams);
    tryst_network_poll(node->network);
    tryst_lmt_progress(node->lmt);
}

static bool all_finished(void)
{
    for (size_t i = 0; i < message_count; i++)
        if (!messages[i].sender.finished || !messages[i].receiver.finished)
            return false;
    for (unsigned i = 0; i < STRICT_NODES; i++)
        if (nodes[i].streams.busy_count || tryst_network_is_restless(nodes[i].network))
            return false;
    return strict_is_quiet();
}

static bool all_parted(void)
{
    bool parted = true;
    for (unsigned i = 0; i < STRICT_NODES * STRICT_NODES; i++) {
        struct peer *peer = &nodes[i / STRICT_NODES].peers[i % STRICT_NODES];
        parted &= !peer->lmt || tryst_network_part(peer->stream.link);
    }
    return parted;
}

static void run_until(bool (*condition)(void), size_t steps)
{
    unsigned absent = STRICT_NODES; /* computes, outside MPI */
    for (; !condition(); steps--) {
        if (!steps) {
            CHECK(failures_expected); /* or else it hangs */
            return;
        }
        if (!any(200))
            absent = (unsigned) any(STRICT_NODES + 1);
        if (posted_count < message_count && !any(3))
            post(&messages[posted_count++]);
        if (posted_count && condition == all_finished)
            act_on(&messages[any(posted_count)]);
        unsigned node = (unsigned) any(STRICT_NODES);
        if (node != absent)
            take_turn(&nodes[node]);
    }
}

/* What another job sent must leave no trace, and another version must be refused by name. */
static void meet_outsiders(struct node *node, struct tryst_fabric *fabric)
{
    struct tryst_address address;
    struct tryst_wire_address head;
    tryst_network_address(node->network, &address);
    memcpy(&head, address.bytes, sizeof head);
    struct {
        struct tryst_wire_frame frame;
        struct tryst_wire_connect request;
        char rest[sizeof address.bytes];
    } greeting = {.frame = {.key = head.key + 1, .link_id = 1}};
    memcpy(greeting.rest, address.bytes, address.size);
    fabric->listener->arrived(fabric->listener, &greeting,
                              offsetof(typeof(greeting), rest) + address.size);
    tryst_network_poll(node->network); /* `connect_requested` would object to its empty identity */

    head.version++;
    memcpy(address.bytes, &head, sizeof head);
    struct tryst_link *link = tryst_network_add_link(node->network, "", 0);
    CHECK(!tryst_network_connect(link, &address) && strstr(tryst_error(), "another version"));
    tryst_network_remove_link(link);
}

static bool all_drained(void)
{
    bool drained = true;
    for (unsigned i = 0; i < STRICT_NODES * STRICT_NODES; i++) {
        struct peer *peer = &nodes[i / STRICT_NODES].peers[i % STRICT_NODES];
        drained &= !peer->lmt || (tryst_network_halt(peer->stream.link) &&
                                  !tryst_lmt_peer_has_operations(peer->lmt));
    }
    return drained && strict_is_quiet();
}

/* The fabric runs on after the buffers are freed, so ASan sees whatever still touches them. */
static void close_nodes(void)
{
    message_count = posted_count;
    run_until(all_drained, STEPS_MAX);
    CHECK(all_drained());
    for (unsigned i = 0; i < STRICT_NODES * STRICT_NODES; i++) {
        struct peer *peer = &nodes[i / STRICT_NODES].peers[i % STRICT_NODES];
        if (peer->lmt) {
            tryst_lmt_remove_peer(peer->lmt);
            tryst_stream_abort(&peer->stream);
            tryst_network_remove_link(peer->stream.link);
        }
    }
    CHECK(strict_open_regions() == 0);
    torn_down = true;
    for (unsigned i = 0; i < 100 * STRICT_NODES; i++)
        tryst_network_poll(nodes[i % STRICT_NODES].network);
    for (unsigned i = 0; i < STRICT_NODES; i++) {
        tryst_network_close(nodes[i].network);
        tryst_lmt_close(nodes[i].lmt);
    }
    for (size_t i = 0; i < posted_count; i++) {
        CHECK(messages[i].sender.finished);
        strided_close(&messages[i].receiver.buffer);
    }
}

static void run(uint64_t seed)
{
    CONTEXT("seed %llu", (unsigned long long) seed);
    random_state = seed * UINT64_C(0x9E3779B97F4A7C15);
    struct strict_rules rules = {.seed = seed};
    rules.style = any(8) ? TRYST_RMA_BY_CALLER + any(3) : TRYST_RMA_NONE;
    rules.rma_max = 500 + any((size_t) 1 << (8 + any(13)));
    rules.segment_min = 200 + any(20000);
    rules.key_size = 4 + any(any(4) ? 20 : 900);
    rules.busy_percent = (unsigned) (any(2) * any(60));
    rules.refusal_percent = any(3) ? 0 : (unsigned) any(20);
    rules.gathers = !any(3);
    strict_begin(rules);

    enum tryst_protocol_id forced = any(TRYST_COPY + 1);
    bool ranks_differ = !any(10);
    for (unsigned i = 0; i < STRICT_NODES; i++) {
        nodes[i] = (struct node){
            .number = i,
            .lmt = tryst_lmt_open(&lmt_callbacks, ranks_differ ? any(TRYST_COPY + 1) : forced)};
        struct tryst_fabric *fabric = strict_open(i);
        nodes[i].network = tryst_network_open(
            fabric, &(struct tryst_network_setup){.callbacks = &network_callbacks,
                                                  .context = &nodes[i],
                                                  .packets = &packets});
        tryst_streams_init(&nodes[i].streams);
        meet_outsiders(&nodes[i], fabric);
    }
    memset(messages, 0, sizeof messages);
    message_count = 1 + any(MESSAGES_MAX);
    posted_count = 0;
    torn_down = false;
    failures_expected = !any(10); /* the job is torn down midway */

    run_until(all_finished, failures_expected ? any(2000) : STEPS_MAX);
    if (!failures_expected) {
        CHECK(strict_open_regions() == 0);
        run_until(all_parted, STEPS_MAX);
    }
    CHECK(strict_peak_bytes() <=
          33 * (rules.gathers ? 64 * KIB : 4 * KIB)); /* the credit limit, and a connect request */
    close_nodes();
}

int main(int argc, char **argv)
{
    uint64_t first = argc > 1 ? strtoull(argv[1], nullptr, 10) : 1,
             seeds = argc > 2 ? strtoull(argv[2], nullptr, 10) : 1000;
    for (uint64_t seed = first; seed < first + seeds; seed++)
        run(seed);

    const struct tryst_counters *seen = &tryst_counters;
    CONTEXT("the seeds must reach every path");
    CHECK(seeds < 1000 ||
          (seen->get_bytes && seen->put_bytes && seen->split_bytes && seen->copy_bytes &&
           seen->staged_bytes && seen->takeovers && seen->fallbacks && seen->credit_stalls));
    return 0;
}

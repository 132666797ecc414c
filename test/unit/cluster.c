#include "cluster.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "../check.h"

enum { RECORDS_PER_LINK = 3 };

struct cluster cluster;

struct packet {
    STAILQ_ENTRY(packet) next;
    struct simulated_link *link;
    struct tryst_wire_coll header;
    size_t header_size, size;
    const void *lent;
    /* Or the end of a rendezvous: */
    struct tryst_step *ended;
    struct transfer *transfer;
    char data[];
};

struct simulated_link {
    struct tryst_link link;
    struct tryst_coll_peer peer;
    unsigned from, to, queued;
    bool was_heard;
    struct packet *claimed;
};

struct transfer {
    unsigned sender;
    struct tryst_step *step;
    struct tryst_buffer from, to;
};

static STAILQ_HEAD(inbox, packet) * inboxes;

static struct simulated_link *simulated(struct tryst_link *link)
{
    return TRYST_CONTAINER(link, struct simulated_link, link);
}

static struct packet *make_packet(struct simulated_link *link, size_t size)
{
    struct packet *packet = tryst_alloc(sizeof *packet + size);
    *packet = (struct packet){.link = link, .size = size};
    return packet;
}

static void *claim(struct tryst_link *link, size_t header_size, size_t size)
{
    CHECK(header_size <= sizeof(struct tryst_wire_coll) && size <= link->record_max);
    if (simulated(link)->queued >= RECORDS_PER_LINK)
        return nullptr;
    return (simulated(link)->claimed = make_packet(simulated(link), size))->data;
}

static void lend(struct tryst_link *link, const void *data, size_t size)
{
    CHECK(size == simulated(link)->claimed->size);
    simulated(link)->claimed->lent = data;
}

static void publish(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                    size_t header_size, size_t size)
{
    struct packet *packet = simulated(link)->claimed;
    CHECK(kind == TRYST_RECORD_COLLECTIVE && size == packet->size);
    memcpy(&packet->header, header, packet->header_size = header_size);
    STAILQ_INSERT_TAIL(&inboxes[simulated(link)->to], packet, next);
    simulated(link)->queued++;
    link->published++;
}

static bool write_record(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                         size_t header_size, const void *data, size_t size)
{
    return tryst_link_write_with(link, (struct tryst_transport){.claim = claim, .publish = publish},
                                 (struct tryst_record){kind, header, header_size, data, size});
}

static void wake(struct tryst_link *link)
{
    CHECK(link->transport->shared_memory);
}

static struct simulated_link *link_between(unsigned from, unsigned to)
{
    static const struct tryst_transport transports[] = {{.claim = claim,
                                                         .publish = publish,
                                                         .write = write_record,
                                                         .lend = lend,
                                                         .costly_flush = true},
                                                        {.shared_memory = true,
                                                         .claim = claim,
                                                         .publish = publish,
                                                         .write = write_record,
                                                         .wake = wake}};
    struct simulated_link **link = &cluster.ranks[from].links[to];
    bool is_local = cluster.ranks[from].place.node == cluster.ranks[to].place.node;
    CHECK(from != to);
    if (!*link) {
        *link = tryst_alloc(sizeof **link);
        **link = (struct simulated_link){
            .link = {.transport = &transports[is_local], .record_max = cluster.record_max},
            .peer = {&(*link)->link, is_local ? cluster.ranks[to].engine.cells.buffer : nullptr,
                     cluster.eager_max, (from + to) % 2},
            .from = from,
            .to = to};
    }
    return *link;
}

static struct tryst_coll_peer *reach(const struct tryst_coll_group *group, unsigned member)
{
    return cluster.ranks[member].is_dead ? nullptr : &link_between(group->rank, member)->peer;
}

static struct tryst_place locate(const void *group, unsigned member)
{
    struct tryst_place place = cluster.ranks[member].place;
    if (place.node != cluster.ranks[((const struct tryst_coll_group *) group)->rank].place.node)
        place.domain = (struct tryst_domain){};
    return place;
}

static void note_traffic(struct tryst_coll_peer *peer)
{
    CHECK(peer->link);
}

static void send_data(struct tryst_coll_peer *peer, struct tryst_step *step,
                      struct tryst_buffer buffer, struct tryst_wire_coll header)
{
    struct simulated_link *link = simulated(peer->link);
    struct transfer *transfer = tryst_alloc(sizeof *transfer);
    *transfer = (struct transfer){link->from, step, buffer, {}};
    link->claimed = make_packet(link, sizeof(void *));
    memcpy(link->claimed->data, (void *) &transfer, sizeof(void *));
    publish(peer->link, TRYST_RECORD_COLLECTIVE, &header, sizeof header, sizeof(void *));
}

static void post_end(unsigned rank, struct tryst_step *step, struct transfer *transfer)
{
    struct packet *packet = make_packet(nullptr, 0);
    packet->ended = step;
    packet->transfer = transfer;
    STAILQ_INSERT_TAIL(&inboxes[rank], packet, next);
}

static bool receive_data(struct tryst_coll_peer *peer, struct tryst_step *step,
                         struct tryst_buffer buffer, uint32_t sender, const void *cookie,
                         size_t cookie_size)
{
    struct transfer *transfer;
    CHECK(cookie_size == sizeof(void *) && !sender);
    memcpy((void *) &transfer, cookie, cookie_size);
    CHECK(!step || buffer.size == transfer->from.size);
    transfer->to = buffer;
    post_end(simulated(peer->link)->from, step, transfer);
    return true;
}

static void move_data(struct transfer *transfer)
{
    char *bytes = tryst_alloc(transfer->to.size + 1);
    for (size_t at = 0, part; at < transfer->to.size; at += part) {
        part = tryst_min(1 + draw(&cluster.random, draw(&cluster.random, 2) ? 9 : 99999),
                         transfer->to.size - at);
        tryst_buffer_pack(&transfer->from, at, bytes, part);
        tryst_buffer_unpack(&transfer->to, at, bytes, part);
    }
    post_end(transfer->sender, transfer->step, nullptr);
    free(bytes);
    free(transfer);
}

static void deliver(unsigned index, struct packet *packet)
{
    struct rank *rank = &cluster.ranks[index];
    struct simulated_link *link = packet->link;
    if (packet->transfer)
        move_data(packet->transfer);
    if (packet->ended)
        tryst_coll_transfer_ended(packet->ended, true);
    if (!link)
        return;
    if (packet->lent) /* as late as a library may read it */
        memcpy(packet->data, packet->lent, packet->size);
    link->queued--;
    link->link.departed++;
    rank->sources += !link->was_heard;
    link->was_heard = true;
    CHECK(tryst_coll_take(&rank->engine, &link_between(index, link->from)->peer,
                          &(struct tryst_record){TRYST_RECORD_COLLECTIVE, &packet->header,
                                                 packet->header_size, packet->data, packet->size}));
}

bool cluster_step(unsigned rank)
{
    bool any = !STAILQ_EMPTY(&inboxes[rank]);
    struct packet *packet;
    for (size_t left = 1 + draw(&cluster.random, 6);
         left && (packet = STAILQ_FIRST(&inboxes[rank])); left--) {
        STAILQ_REMOVE_HEAD(&inboxes[rank], next);
        deliver(rank, packet);
        free(packet);
    }
    /* As on the progress thread, and then in the program's. */
    any |= tryst_coll_progress(&cluster.ranks[rank].engine, false);
    return tryst_coll_progress(&cluster.ranks[rank].engine, true) || any;
}

void cluster_settle(void)
{
    for (bool any = true; any;) {
        any = false;
        for (unsigned i = 0; i < cluster.size; i++)
            any |= cluster_step((unsigned) draw(&cluster.random, cluster.size));
        for (unsigned rank = 0; rank < cluster.size && !any; rank++)
            any = cluster_step(rank);
    }
}

static void ended(struct tryst_coll_call *call)
{
    CHECK(!call->is_active);
}

void cluster_open(unsigned size, const struct tryst_place *places)
{
    static const struct tryst_coll_callbacks callbacks = {reach,     locate,       note_traffic,
                                                          send_data, receive_data, ended};
    cluster.size = size;
    cluster.ranks = tryst_alloc_zeroed(size * sizeof *cluster.ranks);
    inboxes = tryst_alloc(size * sizeof *inboxes);
    for (unsigned index = 0; index < size; index++) {
        struct rank *rank = &cluster.ranks[index];
        void *buffer = mmap(nullptr, sizeof(struct tryst_coll_buffer), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        CHECK(buffer != MAP_FAILED);
        tryst_coll_open(&rank->engine, &callbacks, buffer);
        rank->group = tryst_coll_add_group(&rank->engine, nullptr, 7, size, index);
        rank->place = places[index];
        rank->links = (struct simulated_link **) tryst_alloc_zeroed(size * sizeof(void *));
        STAILQ_INIT(&inboxes[index]);
    }
}

void cluster_close(void)
{
    cluster_settle();
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++) {
        struct tryst_coll_engine *engine = &rank->engine;
        CHECK(!engine->active_count && !engine->receives.count && !engine->calls.count);
        CHECK(!engine->early.count && !engine->early_bytes);
        for (unsigned cell = 0; cell < TRYST_COLL_CELLS; cell++)
            for (unsigned reader = 0; reader < engine->cells.uses[cell].readers; reader++)
                CHECK(!engine->cells.buffer->cells[cell].unread[reader]);
        tryst_coll_remove_group(rank->group);
        for (unsigned other = 0; other < cluster.size; other++) {
            if (rank->links[other])
                tryst_coll_remove_peer(engine, &rank->links[other]->peer);
            free(rank->links[other]);
        }
        free((void *) rank->links);
        munmap(engine->cells.buffer, sizeof(struct tryst_coll_buffer));
        tryst_coll_close(engine);
    }
    free(cluster.ranks);
    free(inboxes);
}

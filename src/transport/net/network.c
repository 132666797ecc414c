/* The network transport and the life of its links. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "connection.h"

constexpr size_t FRAME_MIN = 4 * TRYST_KIB;

void tryst_connection_break(struct tryst_connection *connection)
{
    if (connection->broken)
        return;
    connection->broken = true;
    /* A peer that has our goodbye may simply have left. */
    if (!connection->removed && !connection->said_bye)
        connection->network->callbacks->listener.broken(&connection->link);
}

static void endpoint_lost(struct tryst_fabric_listener *listener, void *endpoint)
{
    struct tryst_network *network =
        TRYST_CONTAINER(listener, struct tryst_network, fabric_listener);
    struct tryst_connection *connection;
    LIST_FOREACH (connection, &network->connections, siblings)
        if (connection->link.endpoint == endpoint)
            tryst_connection_break(connection);
}

struct tryst_network *tryst_network_open(struct tryst_fabric *fabric,
                                         const struct tryst_network_setup *setup)
{
    struct tryst_network *network = tryst_alloc(sizeof *network);
    *network = (struct tryst_network){
        .transport = {.memory = &fabric->memory,
                      .costly_flush = fabric->grade == TRYST_GRADE_SOFTWARE,
                      .claim = tryst_outbound_claim,
                      .publish = tryst_outbound_publish,
                      .lend = fabric->gathers ? tryst_outbound_lend : nullptr,
                      .flush = tryst_outbound_flush,
                      .write = tryst_outbound_write},
        .fabric_listener = {tryst_inbound_arrived, tryst_outbound_sent, endpoint_lost},
        .fabric = fabric,
        .callbacks = setup->callbacks,
        .context = setup->context,
        .packets = setup->packets,
        .key = tryst_random(),
        .job = setup->job,
        .outlives_ranks = setup->outlives_ranks,
        .place = setup->place,
    };
    STAILQ_INIT(&network->spare_frames);
    fabric->listener = &network->fabric_listener;
    return network;
}

void tryst_network_address(const struct tryst_network *network, struct tryst_address *address)
{
    const struct tryst_fabric *fabric = network->fabric;
    struct tryst_wire_address head = {network->key, network->job, (uint32_t) fabric->frame_max,
                                      TRYST_WIRE_VERSION, network->place};
    memcpy(address->bytes, &head, sizeof head);
    memcpy(address->bytes + sizeof head, fabric->address, fabric->address_size);
    address->size = sizeof head + fabric->address_size;
}

struct tryst_link *tryst_network_add_link(struct tryst_network *network, const void *identity,
                                          size_t size)
{
    struct tryst_connection *connection = tryst_alloc_zeroed(sizeof *connection + size);
    connection->link.transport = &network->transport;
    connection->link.record_max = TRYST_RECORD_MIN;
    connection->network = network;
    connection->link_id = tryst_random() | 1;
    connection->identity_size = size;
    memcpy(connection->identity, identity, size);
    STAILQ_INIT(&connection->under_way);
    LIST_INSERT_HEAD(&network->connections, connection, siblings);
    return &connection->link;
}

bool tryst_network_connect(struct tryst_link *link, const struct tryst_address *address)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    struct tryst_fabric *fabric = connection->network->fabric;
    struct tryst_wire_address head = {};
    if (link->endpoint)
        return true;
    memcpy(&head, address->bytes, tryst_min(address->size, sizeof head));
    if (head.version != TRYST_WIRE_VERSION)
        return tryst_fail("it runs another version of Tryst. Use one installation for all ranks");
    if (address->size <= sizeof head || head.frame_max < FRAME_MIN ||
        head.place.count > TRYST_WIRE_ADDRESSES)
        return tryst_fail("its address is malformed");

    connection->place = head.place;
    connection->foreign = head.job != connection->network->job;
    /* A socket's get or put may land long after its link was given up, and cannot be called off. */
    link->rma_refused = fabric->grade == TRYST_GRADE_SOFTWARE &&
                        (connection->foreign || connection->network->outlives_ranks);
    link->endpoint = fabric->connect(fabric, address->bytes + sizeof head,
                                     address->size - sizeof head, connection->foreign);
    if (!link->endpoint)
        return false;
    connection->key = head.key;
    connection->frame_max = tryst_min(head.frame_max, fabric->frame_max);
    connection->credits = tryst_credit_limit(connection);
    link->record_max = (connection->frame_max - sizeof(struct tryst_wire_frame) -
                        sizeof(struct tryst_wire_record) - TRYST_HEADER_MAX) &
                       ~(TRYST_LINE - 1);
    tryst_outbound_connect(connection);
    return true;
}

bool tryst_network_part(struct tryst_link *link)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    if (connection->broken || !link->endpoint)
        return true;
    if (!connection->said_bye) {
        tryst_outbound_signal(connection, TRYST_FRAME_BYE);
        connection->said_bye = true;
    }
    return connection->heard_bye && STAILQ_EMPTY(&connection->under_way);
}

bool tryst_network_halt(struct tryst_link *link)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    const struct tryst_outgoing *outgoing;
    link->halted = connection->broken = true;
    tryst_outbound_discard(connection, false);
    STAILQ_FOREACH (outgoing, &connection->under_way, next)
        if (!outgoing->finished && outgoing->frame.loan.iov_len)
            return false;
    return true;
}

void tryst_network_sever(struct tryst_link *link)
{
    struct tryst_fabric *fabric = tryst_connection_of(link)->network->fabric;
    if (fabric->sever && link->endpoint)
        fabric->sever(fabric, link->endpoint);
}

void tryst_connection_reap(struct tryst_connection *connection)
{
    if (!connection->removed || !STAILQ_EMPTY(&connection->under_way))
        return;
    LIST_REMOVE(connection, siblings);
    free(connection);
}

void tryst_network_remove_link(struct tryst_link *link)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    struct tryst_network *network = connection->network;
    if (connection->inbound)
        tryst_inbound_free(network, connection->inbound);
    tryst_outbound_discard(connection, false);
    if (link->endpoint)
        network->fabric->disconnect(network->fabric, link->endpoint);
    link->endpoint = nullptr;
    connection->removed = true;
    tryst_connection_reap(connection);
}

void tryst_network_close(struct tryst_network *network)
{
    network->fabric->stop(network->fabric);
    for (struct tryst_connection *connection = LIST_FIRST(&network->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, siblings);
        if (connection->inbound && !connection->removed)
            tryst_inbound_free(network, connection->inbound);
        tryst_outbound_discard(connection, true);
        free(connection);
    }
    while (!LIST_EMPTY(&network->unaccepted))
        tryst_inbound_free(network, LIST_FIRST(&network->unaccepted));
    tryst_outbound_free_spares(network);
    network->fabric->close(network->fabric);
    free(network);
}

bool tryst_network_poll(struct tryst_network *network)
{
    network->frames_moved = false;
    bool any = network->fabric->poll(network->fabric);
    if (!LIST_EMPTY(&network->unaccepted))
        any |= tryst_inbound_accept(network);
    if (!LIST_EMPTY(&network->stalled))
        tryst_outbound_retry(network);
    return any || network->frames_moved;
}

bool tryst_network_is_restless(const struct tryst_network *network)
{
    return !LIST_EMPTY(&network->stalled);
}

const struct tryst_transport *tryst_network_transport(const struct tryst_network *network)
{
    return &network->transport;
}

size_t tryst_network_credits(struct tryst_link *link)
{
    return tryst_connection_of(link)->credits;
}

static void describe_place(const char *lead, const struct tryst_wire_place *place, char *text,
                           size_t room)
{
    char address[INET_ADDRSTRLEN];
    for (unsigned i = 0; i < place->count; i++)
        tryst_append(text, room, "%s%s", i ? "," : lead,
                     inet_ntop(AF_INET, &place->addresses[i], address, sizeof address));
}

void tryst_network_describe_ends(struct tryst_link *link, char *text, size_t room)
{
    const struct tryst_connection *connection = tryst_connection_of(link);
    describe_place(" from ", &connection->network->place, text, room);
    describe_place(" to ", &connection->place, text, room);
}

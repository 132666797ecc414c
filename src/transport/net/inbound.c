/* The receiving half of the network transport: checks frames, puts them in order, finds the links
 * of new peers, and hands up the records. */
#include <search.h>
#include <stdlib.h>

#include "connection.h"

static struct tryst_inbound *inbound_for(struct tryst_network *network, uint64_t link_id)
{
    if (network->last_heard && network->last_heard->link_id == link_id)
        return network->last_heard;
    struct tryst_inbound **found = tfind(&link_id, &network->inbound_tree, tryst_compare_keys);
    if (found)
        return network->last_heard = *found;

    struct tryst_inbound *inbound = tryst_alloc_zeroed(sizeof *inbound);
    inbound->link_id = link_id;
    inbound->since = tryst_now();
    if (!tsearch(inbound, &network->inbound_tree, tryst_compare_keys))
        tryst_fatal("out of memory for a new peer. Raise the limit, or run fewer ranks a node.");
    LIST_INSERT_HEAD(&network->unaccepted, inbound, unaccepted);
    return inbound;
}

static void drop_first_early_frame(struct tryst_inbound *inbound)
{
    struct tryst_early_frame *frame = inbound->early;
    inbound->early = frame->next;
    free(frame);
}

void tryst_inbound_free(struct tryst_network *network, struct tryst_inbound *inbound)
{
    if (!inbound->connection)
        LIST_REMOVE(inbound, unaccepted);
    tdelete(inbound, &network->inbound_tree, tryst_compare_keys);
    network->last_heard = nullptr;
    while (inbound->early)
        drop_first_early_frame(inbound);
    free(inbound);
}

/* A copy frees the receive block at once, so that early frames can never take them all. Credits
 * bound how many there are. */
static void keep_for_later(struct tryst_inbound *inbound, uint32_t number, const void *bytes,
                           size_t size)
{
    struct tryst_early_frame **place = &inbound->early;
    while (*place && (*place)->number - inbound->expected < number - inbound->expected)
        place = &(*place)->next;
    struct tryst_early_frame *frame = tryst_alloc(sizeof *frame + size);
    frame->next = *place;
    frame->size = size;
    frame->number = number;
    memcpy(frame->bytes, bytes, size);
    *place = frame;
}

static bool deliver_records(struct tryst_connection *connection, const char *bytes, size_t size)
{
    struct tryst_wire_record head;
    while (size >= sizeof head) {
        memcpy(&head, bytes, sizeof head);
        size_t length = tryst_round_up(sizeof head + head.data_size + head.header_size, 8);
        if (length > size || head.header_size > TRYST_HEADER_MAX ||
            head.kind > TRYST_RECORD_CONTROL)
            return false;
        const char *data = bytes + sizeof head;
        struct tryst_record record = {head.kind, data + head.data_size, head.header_size, data,
                                      head.data_size};
        ++*connection->network->packets;
        connection->network->callbacks->listener.record(&connection->link, &record);
        bytes += length;
        size -= length;
    }
    return size == 0;
}

static bool take_frame(struct tryst_connection *connection, const char *bytes, size_t size)
{
    struct tryst_wire_frame head;
    memcpy(&head, bytes, sizeof head);
    connection->inbound->expected++;
    connection->credits += head.credits;
    connection->heard_bye |= head.kind == TRYST_FRAME_BYE;
    if (head.kind > TRYST_FRAME_BYE || connection->credits > tryst_credit_limit(connection))
        return false;
    if (head.kind != TRYST_FRAME_RECORDS)
        return true;

    connection->credits_owed += tryst_credit_cost(connection, size);
    if (!deliver_records(connection, bytes + sizeof head, size - sizeof head))
        return false;
    /* Credits ride on other frames if there are any. A frame of their own needs none. */
    if (connection->credits_owed >= tryst_credit_limit(connection) / 4 && !connection->said_bye)
        tryst_outbound_signal(connection, TRYST_FRAME_CREDITS);
    return true;
}

static void take_or_break(struct tryst_connection *connection, const char *bytes, size_t size)
{
    if (!take_frame(connection, bytes, size)) {
        tryst_fail("it sent a malformed frame");
        tryst_connection_break(connection);
    }
}

static void take_early_frames(struct tryst_inbound *inbound)
{
    while (inbound->early && inbound->early->number == inbound->expected) {
        take_or_break(inbound->connection, inbound->early->bytes, inbound->early->size);
        drop_first_early_frame(inbound);
    }
}

void tryst_inbound_arrived(struct tryst_fabric_listener *listener, const void *bytes, size_t size)
{
    struct tryst_network *network =
        TRYST_CONTAINER(listener, struct tryst_network, fabric_listener);
    struct tryst_wire_frame head;
    if (size < sizeof head)
        return;
    memcpy(&head, bytes, sizeof head);
    if (head.key != network->key)
        return; /* meant for an earlier holder of this address, or no frame of ours at all */

    network->any_arrived = true;
    struct tryst_inbound *inbound = inbound_for(network, head.link_id);
    if (!inbound->connection || head.number != inbound->expected) {
        keep_for_later(inbound, head.number, bytes, size);
        return;
    }
    take_or_break(inbound->connection, bytes, size);
    take_early_frames(inbound);
}

static struct tryst_link *link_with_id(struct tryst_network *network, uint64_t link_id)
{
    struct tryst_connection *connection;
    LIST_FOREACH (connection, &network->connections, siblings)
        if (connection->link_id == link_id && !connection->removed)
            return &connection->link;
    return nullptr;
}

/* A connect request that is malformed, or that no link wants yet, stays where it is. */
static bool accept_link(struct tryst_network *network, struct tryst_inbound *inbound)
{
    const struct tryst_early_frame *frame = inbound->early;
    const size_t heads = sizeof(struct tryst_wire_frame) + sizeof(struct tryst_wire_connect);
    struct tryst_wire_connect request;
    struct tryst_address address;
    if (frame->number != 0 || frame->size < heads)
        return false;
    memcpy(&request, frame->bytes + sizeof(struct tryst_wire_frame), sizeof request);
    if (request.identity_size > frame->size - heads ||
        frame->size - heads - request.identity_size > sizeof address.bytes)
        return false;
    const char *identity = frame->bytes + heads;
    address.size = frame->size - heads - request.identity_size;
    memcpy(address.bytes, identity + request.identity_size, address.size);

    struct tryst_link *link =
        request.answers ? link_with_id(network, request.answers)
                        : network->callbacks->connect_requested(network->context, identity,
                                                                request.identity_size,
                                                                tryst_now() - inbound->since);
    if (!link || tryst_connection_of(link)->inbound)
        return false; /* perhaps an earlier link to the same peer is still closing */
    LIST_REMOVE(inbound, unaccepted);
    inbound->connection = tryst_connection_of(link);
    inbound->connection->inbound = inbound;
    if (tryst_network_connect(link, &address))
        take_early_frames(inbound);
    else
        tryst_connection_break(inbound->connection);
    return true;
}

bool tryst_inbound_accept(struct tryst_network *network)
{
    bool any = false;
    for (struct tryst_inbound *inbound = LIST_FIRST(&network->unaccepted), *next; inbound;
         inbound = next) {
        next = LIST_NEXT(inbound, unaccepted);
        any |= accept_link(network, inbound);
    }
    return any;
}

/* The state that the parts of the network transport share. */
#ifndef TRYST_CONNECTION_H
#define TRYST_CONNECTION_H

#include "network.h"

struct tryst_outgoing {
    struct tryst_frame frame;
    STAILQ_ENTRY(tryst_outgoing) next;
    struct tryst_connection *connection;
    bool finished;
};

/* A frame that came before its turn, or before its link was known. */
struct tryst_early_frame {
    struct tryst_early_frame *next;
    size_t size;
    uint32_t number;
    alignas(8) char bytes[];
};

struct tryst_inbound {
    uint64_t link_id; /* first, as the key of the tree */
    uint64_t since;
    uint32_t expected;
    struct tryst_connection *connection; /* NULL until its connect request is taken */
    struct tryst_early_frame *early;     /* in order */
    LIST_ENTRY(tryst_inbound) unaccepted;
};

struct tryst_connection {
    struct tryst_link link;
    struct tryst_network *network;
    struct tryst_inbound *inbound;
    uint64_t link_id, key;
    uint32_t frames_sealed;
    size_t frame_max;
    size_t credits, credits_owed;
    struct tryst_outgoing *open;             /* being filled */
    STAILQ_HEAD(, tryst_outgoing) under_way; /* sealed, in order */
    struct tryst_outgoing *unsent;           /* the first of those that the fabric has not taken */
    struct tryst_wire_place place;
    uint32_t frames_at_last_look;
    bool foreign, stalled, starved, said_bye, heard_bye, broken, removed;
    LIST_ENTRY(tryst_connection) siblings, stall;
    size_t identity_size;
    char identity[];
};

struct tryst_network {
    struct tryst_transport transport;
    struct tryst_fabric_listener fabric_listener;
    struct tryst_fabric *fabric;
    const struct tryst_network_callbacks *callbacks;
    void *context;
    unsigned long long *packets;
    uint64_t key, job;
    LIST_HEAD(, tryst_connection) connections, stalled;
    void *inbound_tree;
    struct tryst_inbound *last_heard;
    LIST_HEAD(, tryst_inbound) unaccepted;
    STAILQ_HEAD(, tryst_outgoing) spare_frames;
    unsigned spare_count;
    bool outlives_ranks, frames_moved, any_arrived;
    struct tryst_wire_place place;
    uint64_t starvation;
};

static inline struct tryst_connection *tryst_connection_of(struct tryst_link *link)
{
    return TRYST_CONTAINER(link, struct tryst_connection, link);
}

/* Credits are bytes. A frame costs more than its size, since it takes a whole receive block. */
static inline size_t tryst_credit_limit(const struct tryst_connection *connection)
{
    return 32 * connection->frame_max;
}

static inline size_t tryst_credit_cost(const struct tryst_connection *connection, size_t frame_size)
{
    return frame_size + connection->frame_max / 16;
}

/* network.c */
void tryst_connection_break(struct tryst_connection *connection);
/* Frees a removed connection, unless the fabric still has frames of it. */
void tryst_connection_reap(struct tryst_connection *connection);

/* outbound.c */
void *tryst_outbound_claim(struct tryst_link *link, size_t header_size, size_t data_size);
void tryst_outbound_publish(struct tryst_link *link, enum tryst_record_kind kind,
                            const void *header, size_t header_size, size_t data_size);
void tryst_outbound_lend(struct tryst_link *link, const void *data, size_t size);
void tryst_outbound_flush(struct tryst_link *link);
bool tryst_outbound_write(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                          size_t header_size, const void *data, size_t data_size);
void tryst_outbound_connect(struct tryst_connection *connection);
void tryst_outbound_signal(struct tryst_connection *connection, enum tryst_frame_kind kind);
void tryst_outbound_retry(struct tryst_network *network);
void tryst_outbound_sent(struct tryst_frame *frame, bool succeeded);
/* Gives up the frames that the fabric does not hold, or all of them once it is stopped. */
void tryst_outbound_discard(struct tryst_connection *connection, bool fabric_stopped);
void tryst_outbound_free_spares(struct tryst_network *network);

/* inbound.c */
void tryst_inbound_arrived(struct tryst_fabric_listener *listener, const void *bytes, size_t size);
/* Returns whether it found the link of any. */
bool tryst_inbound_accept(struct tryst_network *network);
void tryst_inbound_free(struct tryst_network *network, struct tryst_inbound *inbound);

#endif

/* What a transport offers: ordered records to a peer, and access to the peer's memory.
 *
 * To send, claim room for a record, fill in its data, publish it with its header, and flush after
 * the last of a burst. Nothing here blocks, and the caller provides mutual exclusion. */
#ifndef TRYST_TRANSPORT_H
#define TRYST_TRANSPORT_H

#include "tryst/buffer.h"

constexpr size_t TRYST_HEADER_MAX = 120;
/* Every link takes records with at least this much data. */
constexpr size_t TRYST_RECORD_MIN = 2 * TRYST_KIB;

enum tryst_status {
    TRYST_DONE,    /* finished; no callback follows */
    TRYST_STARTED, /* the callback follows, from a poll */
    TRYST_AGAIN,   /* nothing happened; try after a poll */
    TRYST_REFUSED  /* nothing happened, and trying again will not help */
};

/* Transports carry the kind without looking at it. */
enum tryst_record_kind {
    TRYST_RECORD_MESSAGE, /* an eager message's header and the start of its payload */
    TRYST_RECORD_PAYLOAD, /* the ticket of a withdrawn offer, and the start of its payload */
    TRYST_RECORD_PACKET,  /* the header of one of ch3's packets, and the start of its payload */
    TRYST_RECORD_MORE,    /* more of the last payload */
    TRYST_RECORD_RECEIPT, /* for a message that was timed */
    /* These may come between any two others. */
    TRYST_RECORD_WINDOW,     /* a message between members of a window, or a piece of one */
    TRYST_RECORD_COLLECTIVE, /* a piece of a collective, or word of one */
    TRYST_RECORD_CONTROL,    /* a step of a rendezvous */
};

struct tryst_record {
    enum tryst_record_kind kind;
    const void *header; /* neither this nor the data need be aligned */
    size_t header_size;
    const void *data;
    size_t data_size;
};

/* One peer, as its transport and the layers above share it. */
struct tryst_link {
    const struct tryst_transport *transport;
    void *owner;       /* for the listener */
    void *endpoint;    /* for tryst_memory.start */
    size_t record_max; /* the most data in one record */
    /* A record has left, and needs nothing more of this process, once `departed` reaches the
     * value that `published` had after it. */
    uint64_t published, departed;
    /* In shared memory, the states of the offers made and received: see src/pt2pt/offers.h. */
    _Atomic uint32_t *own_offers, *peer_offers;
    bool rma_refused; /* for good */
    bool halted;      /* no get or put may start any more */
    bool may_leave;   /* set from above: the peer's exit would be no failure */
    bool cut;         /* it broke because the peer's host does not answer */
};

struct tryst_listener {
    /* The record lives for the call only. False asks the transport to pause, if it can. */
    bool (*record)(struct tryst_link *link, const struct tryst_record *record);
    /* The link carries nothing more; tryst_error() says why. */
    void (*broken)(struct tryst_link *link);
};

enum tryst_access { TRYST_READ = 1, TRYST_WRITE = 2 };

/* Local memory that peers may reach. */
struct tryst_region {
    uint64_t address; /* of its first byte, as peers must name it */
    const void *key;
    size_t key_size;
    /* The transport's own: */
    void *handle;
    uint64_t short_key;
};

/* One get or put. It must stay in place until it is done. */
struct tryst_rma {
    enum tryst_access access; /* what it does to the peer's memory */
    /* A finished put is visible before any later record arrives. With this, it is visible. */
    bool confirm;
    void *local;
    uint64_t remote;
    size_t size;
    const void *key;
    size_t key_size;
    void (*done)(struct tryst_rma *rma, bool succeeded);
    void *scratch[12]; /* the transport's own */
};

enum tryst_rma_style {
    TRYST_RMA_NONE,
    TRYST_RMA_BY_CALLER, /* the caller's core copies, inside the call */
    TRYST_RMA_BY_BOTH,   /* software on both sides copies, while they poll */
    TRYST_RMA_OFFLOADED  /* a device copies */
};

struct tryst_memory {
    enum tryst_rma_style style;
    size_t rma_max;     /* the most that one operation may move */
    size_t segment_min; /* blocks below this size are cheaper to pack than to move singly */
    /* The region must stay in place until it is withdrawn. */
    bool (*expose)(struct tryst_memory *memory, void *base, size_t size, unsigned access,
                   struct tryst_region *region);
    void (*withdraw)(struct tryst_memory *memory, struct tryst_region *region);
    enum tryst_status (*start)(struct tryst_memory *memory, struct tryst_link *link,
                               struct tryst_rma *rma);
};

struct tryst_transport {
    struct tryst_memory *memory;
    bool shared_memory; /* the peer reads records where they were written */
    bool costly_flush;  /* a flush costs a system call, so bursts should share one */
    /* Room for a record's data, or NULL until after a poll. A claim may be abandoned. */
    void *(*claim)(struct tryst_link *link, size_t header_size, size_t data_size);
    /* Adds the record last claimed, with the same sizes. */
    void (*publish)(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                    size_t header_size, size_t data_size);
    /* In place of filling the room just claimed: the data is read from where it is, and must stay
     * there until the record has left. NULL where that spares nothing. */
    void (*lend)(struct tryst_link *link, const void *data, size_t size);
    /* Sends what was published. NULL where publishing does that. */
    void (*flush)(struct tryst_link *link);
    /* Claims, fills, publishes and flushes, in fewer steps. False if there is no room. */
    bool (*write)(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                  size_t header_size, const void *data, size_t data_size);
    /* In shared memory: wakes the peer as a record would. */
    void (*wake)(struct tryst_link *link);
};

static inline void tryst_link_flush(struct tryst_link *link)
{
    if (link->transport->flush)
        link->transport->flush(link);
}

/* A transport's `write`, made of its own calls, which the compiler can then inline. */
[[gnu::always_inline]] static inline bool tryst_link_write_with(struct tryst_link *link,
                                                                struct tryst_transport calls,
                                                                struct tryst_record record)
{
    void *room = calls.claim(link, record.header_size, record.data_size);
    if (!room)
        return false;
    tryst_copy_small(room, record.data, record.data_size);
    calls.publish(link, record.kind, record.header, record.header_size, record.data_size);
    if (calls.flush)
        calls.flush(link);
    return true;
}

/* Below some size, a copy costs less than the pieces that a loan makes of a frame. */
static inline bool tryst_link_borrows(const struct tryst_link *link, size_t size)
{
    return size >= 24 * TRYST_KIB && link->transport->lend;
}

/* Fills the room just claimed. The buffer must stay as it is until the record has left. */
static inline void tryst_link_fill(struct tryst_link *link, void *room, struct tryst_buffer *buffer,
                                   size_t offset, size_t size)
{
    if (!buffer->layout && tryst_link_borrows(link, size))
        link->transport->lend(link, buffer->base + offset, size);
    else if (link->transport->shared_memory && tryst_buffer_is_fine(buffer) && size > TRYST_KIB)
        tryst_buffer_pack_in_steps(buffer, offset, room, size, false);
    else
        tryst_buffer_pack(buffer, offset, room, size);
}

/* How much of a payload of this size to put in each record. Through shared memory, several
 * records let the reader start while the writer goes on; but each costs a trip between the cores.
 */
static inline size_t tryst_link_piece_size(const struct tryst_link *link, size_t size)
{
    if (!link->transport->shared_memory)
        return link->record_max;
    return tryst_min(link->record_max,
                     tryst_max(16 * TRYST_KIB, tryst_round_up(size / 2, TRYST_KIB)));
}

#endif

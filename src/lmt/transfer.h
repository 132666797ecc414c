/* One side of one rendezvous, as the parts of the engine share it.
 *
 * Get, put and split are made of two roles. The offering side (offer.c) exposes regions of its
 * memory. The moving side (move.c) reads or writes them and returns them, then sends DONE. A
 * protocol says which side plays which role for which bytes.
 *
 * Nothing is ever queued for sending. A transfer notes what it owes the peer, and stays in its
 * peer's queue until the link has room. No packet may reach a finished transfer, so a side sends
 * only what the other still waits for, or what precedes that. */
#ifndef TRYST_TRANSFER_H
#define TRYST_TRANSFER_H

#include "cookie.h"
#include "tryst/counters.h"

/* What a turn of work came to, in rising order of urgency. */
enum tryst_turn {
    TRYST_TURN_FINISHED, /* this side has moved all that it will */
    TRYST_TURN_WAITING,  /* for a packet or a completion */
    TRYST_TURN_BLOCKED,  /* the transport had no room */
    TRYST_TURN_BUSY      /* it stopped so that others get a turn */
};

struct tryst_protocol {
    /* Whether it might be the fastest for a message between these shapes. */
    bool (*promising)(const struct tryst_link *link, enum tryst_shape sender,
                      enum tryst_shape receiver);
    /* Gives this side its roles. */
    void (*begin)(struct tryst_transfer *transfer);
    enum tryst_turn (*work)(struct tryst_transfer *transfer);
    unsigned long long *messages_received, *bytes_received;
};

extern const struct tryst_protocol tryst_get, tryst_put, tryst_split, tryst_copy;

constexpr size_t TRYST_BOUNCE_SIZE = 256 * TRYST_KIB;
#define TRYST_BOUNCE_BUFFERS_PER_ROLE 4
#define TRYST_BOUNCE_BUFFERS 32

/* The bounce buffers of all transfers. */
struct tryst_bounce_pool {
    void *spare[TRYST_BOUNCE_BUFFERS];
    unsigned spares, taken;
};

struct tryst_offer {
    STAILQ_HEAD(, tryst_offered_region) regions;
    struct tryst_offered_region *unannounced; /* the first that the peer has not been told of */
    unsigned count;
    size_t next, end;
};

struct tryst_move {
    STAILQ_HEAD(, tryst_peer_region) regions;

    STAILQ_HEAD(, tryst_piece) pieces;
    struct tryst_piece *postponed; /* the last piece, if the transport had no room for it */
    unsigned count;
    size_t offered;         /* where the regions end */
    size_t next, done, end; /* bytes up to these are started, finished, wanted */
    size_t unreturned;      /* if not 0, the peer is owed a return up to this offset */
};

struct tryst_latch;

/* A way to move a message: a protocol, and flags for its CTS. */
struct tryst_method {
    enum tryst_protocol_id protocol;
    uint8_t flags;
};

/* What choice.c needs in order to learn from a transfer. */
struct tryst_trial {
    struct tryst_record_of_class *record; /* NULL if there was no choice */
    unsigned run;
    bool counts;
    bool by_work; /* judged by the time that cores spend on it, and not by when it ends */
    uint64_t start, work;
};

/* A sender begins at RTS_SENT, and a receiver at CTS_DUE or MOVING. A fallback takes a sender from
 * MOVING through the two FALLBACK stages, and a receiver back to CTS_DUE. */
enum tryst_stage {
    TRYST_STAGE_RTS_SENT, /* the receiver cannot be addressed; a get may end from here */
    TRYST_STAGE_CTS_DUE,
    TRYST_STAGE_MOVING,
    TRYST_STAGE_FALLBACK_DUE,  /* it must ask for copy */
    TRYST_STAGE_FALLBACK_SENT, /* it waits for the CTS of the copy */
    TRYST_STAGE_ABORTED        /* it has no peer or buffer, and waits for its operations to end */
};

/* The DONE packets that have yet to pass, as bits. */
enum tryst_done { TRYST_DONE_TO_SEND = 1, TRYST_DONE_TO_RECEIVE = 2 };

struct tryst_transfer {
    struct tryst_lmt *lmt;
    struct tryst_lmt_peer *peer;
    void *owner;
    struct tryst_buffer *buffer;
    size_t size;
    enum tryst_shape shape;
    struct tryst_method method;
    bool sending;
    enum tryst_stage stage;
    unsigned dones;
    unsigned operations; /* that the transport has not finished */
    size_t copied;
    struct tryst_offer offer;
    struct tryst_move move;
    struct tryst_latch *latch;
    struct tryst_trial trial;
    LIST_ENTRY(tryst_transfer) siblings;
    TAILQ_ENTRY(tryst_transfer) queue; /* tqe_prev is NULL while it is in none */
};

struct tryst_lmt_peer {
    struct tryst_lmt *lmt;
    struct tryst_link *link;
    struct tryst_memory *memory;
    LIST_HEAD(, tryst_transfer) transfers;
    TAILQ_HEAD(, tryst_transfer) queue; /* those with work to do */
    size_t sends;
    bool active;
    TAILQ_ENTRY(tryst_lmt_peer) activity;
    struct tryst_history *history;
};

struct tryst_lmt {
    const struct tryst_lmt_callbacks *callbacks;
    enum tryst_protocol_id forced;
    TAILQ_HEAD(, tryst_lmt_peer) active; /* peers with a queue */
    unsigned active_count;
    size_t receives;
    LIST_HEAD(, tryst_transfer) aborted;
    struct tryst_bounce_pool bounce_pool;
    bool worked, crowded;
};

/* engine.c */
/* Finishes the transfer if nothing is owed or awaited; returns whether it did. */
bool tryst_transfer_settle(struct tryst_transfer *transfer);

/* handshake.c */
bool tryst_handshake_send_cts(struct tryst_transfer *transfer);

/* transfer.c */
struct tryst_transfer *tryst_transfer_create(struct tryst_lmt_peer *peer, void *owner,
                                             struct tryst_buffer *buffer, bool sending);
/* The one way to end early, from any stage. It is freed once its operations have ended. */
void tryst_transfer_abort(struct tryst_transfer *transfer);
/* With no operation in flight. */
void tryst_transfer_free(struct tryst_transfer *transfer);
/* Puts it in its peer's queue: at the front if it owes a packet that the peer waits for. */
void tryst_transfer_schedule(struct tryst_transfer *transfer, bool urgent);
void tryst_transfer_unschedule(struct tryst_transfer *transfer);
/* Room for a cookie, or NULL. */
void *tryst_transfer_claim(struct tryst_transfer *transfer, size_t cookie_size);
void tryst_transfer_publish(struct tryst_transfer *transfer, enum tryst_packet packet,
                            size_t cookie_size);
/* Claims, fills and publishes. False if there is no room. */
bool tryst_transfer_write(struct tryst_transfer *transfer, enum tryst_packet packet,
                          const void *cookie, size_t size);
/* The same, for a COOKIE without a body. */
bool tryst_transfer_tell(struct tryst_transfer *transfer, enum tryst_cookie_kind kind,
                         uint64_t value);
bool tryst_transfer_expose(struct tryst_transfer *transfer, void *base, size_t size,
                           unsigned access, struct tryst_region *region);
void tryst_transfer_withdraw(struct tryst_transfer *transfer, struct tryst_region *region);
enum tryst_status tryst_transfer_start(struct tryst_transfer *transfer, struct tryst_rma *rma);
/* For the callback of an operation that was STARTED. The transfer may be gone afterwards. */
void tryst_transfer_operation_ended(struct tryst_transfer *transfer, bool succeeded);
/* Get or put has turned out impossible: the message starts over by copy. */
void tryst_transfer_fall_back(struct tryst_transfer *transfer);

/* bounce.c */
/* Where the bytes from an offset on are to be found or left: in the user's memory, or, if that is
 * fine-grained, in a buffer that is now taken. The size is 0 if none is free. */
struct tryst_span {
    char *base, *bounce;
    size_t size;
};
struct tryst_span tryst_span_at(struct tryst_transfer *transfer, size_t offset);
void tryst_bounce_return(struct tryst_bounce_pool *bounce_pool, void *bounce);
void tryst_bounce_free(struct tryst_bounce_pool *bounce_pool);

/* offer.c */
/* Opens what regions it may. False if it needs one and can open none. */
bool tryst_offer_open(struct tryst_transfer *transfer);
/* Adds unannounced regions to a cookie; returns the first one left, for `unannounced`. */
struct tryst_offered_region *tryst_offer_describe(const struct tryst_transfer *transfer,
                                                  struct tryst_cookie_writer *writer);
enum tryst_turn tryst_offer_work(struct tryst_transfer *transfer);
/* The peer is done with the regions that end by this offset. */
void tryst_offer_take_back(struct tryst_transfer *transfer, size_t offset);
void tryst_offer_discard(struct tryst_transfer *transfer);

/* move.c */
bool tryst_move_add_regions(struct tryst_transfer *transfer, struct tryst_cookie *cookie);
void tryst_move_assign(struct tryst_transfer *transfer, size_t begin, size_t end);
enum tryst_turn tryst_move_work(struct tryst_transfer *transfer);
/* Once no operation is in flight. */
void tryst_move_discard(struct tryst_transfer *transfer);

/* latch.c */
enum tryst_verdict { TRYST_UNDECIDED, TRYST_OURS, TRYST_THEIRS };
/* Gives the transfer a latch, unless that cannot be exposed. */
void tryst_latch_open(struct tryst_transfer *transfer);
void tryst_latch_describe(const struct tryst_transfer *transfer,
                          struct tryst_cookie_writer *writer);
/* Takes the peer's latch off a cookie; it is kept if this side has one too. */
bool tryst_latch_learn(struct tryst_transfer *transfer, struct tryst_cookie *cookie);
void tryst_latch_note_claim(struct tryst_transfer *transfer);
/* Once the peer has sent DONE: whether it moved this side's share too. */
bool tryst_latch_is_lost(const struct tryst_transfer *transfer);
/* Who moves this side's share. */
enum tryst_verdict tryst_latch_claim(struct tryst_transfer *transfer);
/* Who moves the peer's share; while undecided, *turn says why. */
enum tryst_verdict tryst_latch_take_over(struct tryst_transfer *transfer, enum tryst_turn *turn);
/* Once no operation is in flight. */
void tryst_latch_close(struct tryst_transfer *transfer);
void tryst_latch_withdraw(struct tryst_transfer *transfer);

/* copy.c */
bool tryst_copy_take_data(struct tryst_transfer *transfer, const struct tryst_cookie *cookie);

/* choice.c */
const struct tryst_protocol *tryst_protocol(enum tryst_protocol_id id);
bool tryst_choice_wants(const struct tryst_lmt *lmt, const struct tryst_link *link,
                        enum tryst_protocol_id id, enum tryst_shape sender,
                        enum tryst_shape receiver);
/* Whether the receiver may pick this protocol, whatever its own shape. */
bool tryst_choice_allows(const struct tryst_transfer *sender, enum tryst_protocol_id id);
struct tryst_method tryst_choose(struct tryst_transfer *receiver, enum tryst_shape sender);
void tryst_choice_learn(struct tryst_transfer *receiver);

/* Around the receiver's own copying. */
static inline void tryst_choice_begin_work(struct tryst_transfer *receiver)
{
    if (receiver->trial.by_work)
        receiver->trial.work -= tryst_now();
}

static inline void tryst_choice_end_work(struct tryst_transfer *receiver)
{
    if (receiver->trial.by_work)
        receiver->trial.work += tryst_now();
}

static inline bool tryst_transfer_is_queued(const struct tryst_transfer *transfer)
{
    return transfer->queue.tqe_prev;
}

static inline bool tryst_transfer_awaits_fallback(const struct tryst_transfer *transfer)
{
    return transfer->stage == TRYST_STAGE_FALLBACK_DUE ||
           transfer->stage == TRYST_STAGE_FALLBACK_SENT;
}

static inline bool tryst_shape_is_direct(enum tryst_shape shape)
{
    return shape <= TRYST_SEGMENTED;
}

static inline enum tryst_turn tryst_turn_of_both(enum tryst_turn a, enum tryst_turn b)
{
    return a > b ? a : b;
}

#endif

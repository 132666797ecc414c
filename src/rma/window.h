/* MPI's windows, over shared memory and any transport. See docs/protocols.md.
 *
 * An int is an error code of the owner's, or 0. The caller provides mutual exclusion, and may
 * suspend it in the callbacks that wait or poll. */
#ifndef TRYST_RMA_WINDOW_H
#define TRYST_RMA_WINDOW_H

#include "attached.h"
#include "datatype/data.h"
#include "datatype/reduction.h"
#include "tryst/shm_layout.h"
#include "tryst/transport.h"
#include "tryst/wire.h"

struct tryst_window;
struct tryst_rma_message;

/* What the windows have in common with one process. Zero at first, but for the first two. */
struct tryst_rma_peer {
    struct tryst_link *link;
    size_t rendezvous_min;
    LIST_HEAD(, tryst_member) members;
    unsigned operations; /* a device's gets and puts that are not done */
    unsigned records;    /* that have come from it */
    /* For the choice of cross-memory attach, in nanoseconds: see direct.c. */
    uint64_t late_since, attach_credit, call_cost;
    float byte_cost;
};

enum tryst_rma_error { TRYST_RMA_SYNC, TRYST_RMA_RANGE, TRYST_RMA_FAILED };

struct tryst_rma_callbacks {
    /* The code for tryst_error(). */
    int (*error)(enum tryst_rma_error kind);
    /* NULL with tryst_error(). */
    struct tryst_rma_peer *(*reach)(const struct tryst_window *window, unsigned rank);
    int (*wait)(const struct tryst_window *window, const char *what, bool (*is_over)(void *context),
                void *context);
    int (*poll)(void);
    /* Polls lead to tryst_rma_remove_peer then. tryst_error() says why. */
    void (*cut_off)(struct tryst_rma_peer *peer);
    /* Wakes the node's ranks, one of which may wait for a lock. */
    void (*wake_node)(void);
    /* Something has been sent to it from outside a poll, or is about to be. */
    void (*note_traffic)(struct tryst_rma_peer *peer);
    /* Whether a request may wait in its frame for the next poll. Nobody waits for an idle one. */
    bool (*may_wait)(struct tryst_rma_peer *peer, size_t size, bool is_idle);
    void (*hold_type)(void *type);
    void (*release_type)(void *type);
    void *(*create_request)(void);
    void (*complete_request)(void *request, int error);
    /* Fills in the rest from the effect, operation and element. False if there is no such thing. */
    bool (*find_reduction)(struct tryst_reduction *reduction);
    /* These begin a rendezvous, which ends in tryst_rma_transfer_ended. The first writes its
     * cookie, and returns its number. */
    uint32_t (*send)(struct tryst_rma_peer *peer, struct tryst_rma_message *message,
                     struct tryst_buffer buffer, void *cookie, size_t *cookie_size);
    bool (*receive)(struct tryst_rma_peer *peer, struct tryst_rma_message *message,
                    struct tryst_buffer buffer, uint32_t number, const void *cookie,
                    size_t cookie_size);
};

/* All windows of a process. */
struct tryst_windows {
    const struct tryst_rma_callbacks *callbacks;
    bool may_go_direct; /* by cross-memory attach or a device's get and put */
    struct tryst_window **by_number;
    size_t capacity, first_free;
    size_t served;                     /* windows that others reach by messages */
    TAILQ_HEAD(, tryst_member) active; /* members with something to do in a poll */
    bool worked;
    STAILQ_HEAD(tryst_rma_queue, tryst_rma_message) spare_messages;
    unsigned spare_count;
    TAILQ_HEAD(tryst_rma_pending, tryst_rma_message) orphans; /* a device may yet report them */
};

/* What every member learns of each other's part. */
struct tryst_window_entry {
    uint64_t size;
    uint32_t unit, number;
};

/* A target's datatype, as it has come. */
struct tryst_target_layout {
    struct tryst_wire_layout bounds;
    struct tryst_typemap *map;
    char *bytes; /* while it arrives */
    size_t size, arrived;
};

enum tryst_lock_state {
    TRYST_UNLOCKED,
    TRYST_LOCK_UNCHECKED, /* MPI_MODE_NOCHECK */
    TRYST_LOCK_DUE,       /* it goes with the first operation */
    TRYST_LOCK_REQUESTED,
    TRYST_LOCK_HELD
};

/* One rank of a window: made at first use, or at once if it shares the node. */
struct tryst_member {
    struct tryst_window *window;
    struct tryst_window_control *control; /* NULL unless it shares the node */
    bool is_mapped;                       /* its part is at `base` in this process */
    bool is_started;
    char *base;
    struct tryst_window_entry entry;
    unsigned rank;
    int error;                   /* it has failed */
    struct tryst_rma_peer *peer; /* NULL until it is needed */

    /* As a target of this rank: */
    enum tryst_lock_state lock;
    bool is_exclusive;
    bool flushes_each;                          /* the last flush followed a single write */
    bool has_confirming_write;                  /* the first since then has asked for a reply */
    struct tryst_rma_message *confirming_write; /* until that comes */
    size_t unconfirmed_writes;                  /* since the last flush */
    int posts; /* that have come, less those that epochs have taken */
    unsigned grants_awaited, operations;
    size_t early_bytes, fetching_bytes, unconfirmed_bytes;
    enum { TRYST_REGION_UNKNOWN, TRYST_REGION_ASKED, TRYST_REGION_KNOWN } region_state;
    struct tryst_region region;
    struct tryst_rma_queue requests, unanswered;
    struct tryst_rma_pending pending;

    /* As an origin: */
    enum tryst_lock_state its_lock;
    bool its_lock_is_exclusive;
    bool has_strayed;  /* a write fell outside the window, and it has not been told */
    unsigned accesses; /* that still read or write the window */
    struct tryst_target_layout layout;
    STAILQ_HEAD(, tryst_deferred_record) deferred;

    struct tryst_rma_queue replies, leaving;
    bool is_active;
    TAILQ_ENTRY(tryst_member) activity, lock_queue;
    LIST_ENTRY(tryst_member) of_peer, of_window, unconfirmed;
};

enum { TRYST_BARRIER_ROUNDS = 32 };

struct tryst_window {
    struct tryst_member **members; /* by rank */
    unsigned ranks, rank;
    bool admits_all; /* in an epoch of fence or lock_all */
    bool is_used;    /* since the last fence */
    bool is_dynamic;
    unsigned calls, calls_per_poll;
    enum {
        TRYST_NO_EPOCH,
        TRYST_FENCE_EPOCH,
        TRYST_START_EPOCH,
        TRYST_LOCK_EPOCH,
        TRYST_LOCK_ALL_EPOCH
    } access;
    bool is_unchecked; /* of lock_all */
    unsigned locks;
    int error; /* for the next synchronisation */
    struct tryst_windows *set;
    void *owner;
    uint32_t number;
    bool is_open, is_served, is_exposed;

    struct tryst_window_entry *entries; /* one, if all are the same */
    bool has_equal_entries;
    LIST_HEAD(, tryst_member) known, unconfirmed;
    unsigned neighbours; /* members on this node, itself included */
    struct tryst_member **started;
    size_t started_count;
    int completes; /* that have come, less those that exposure epochs have taken */
    int arrivals[TRYST_BARRIER_ROUNDS];

    struct tryst_rma_pending pending; /* oldest first */
    uint64_t last_message;
    size_t messages, pending_count, unanswered_count;
    unsigned operations;

    struct tryst_window_control *private_control; /* if it is alone on its node */
    TAILQ_HEAD(, tryst_member) lock_queue;
    struct tryst_attached attached;
    struct tryst_memory *registry; /* where `region` is registered; NULL if it is not */
    struct tryst_region region;
    STAILQ_HEAD(, tryst_deferred_record) early; /* records that came before it was open */
};

void tryst_windows_open(struct tryst_windows *set, const struct tryst_rma_callbacks *callbacks,
                        bool may_go_direct);
/* After the peers have been removed, and while their transports still stand. */
void tryst_windows_withdraw(struct tryst_windows *set);
/* After the transports have stopped. */
void tryst_windows_close(struct tryst_windows *set);

/* Takes a TRYST_RECORD_WINDOW. False if it is malformed. */
bool tryst_windows_take(struct tryst_windows *set, struct tryst_rma_peer *peer,
                        const struct tryst_record *record);
bool tryst_windows_serve(struct tryst_windows *set);
/* Returns whether anything happened. */
static inline bool tryst_windows_progress(struct tryst_windows *set)
{
    return !TAILQ_EMPTY(&set->active) && tryst_windows_serve(set);
}

/* Whether another process may be waiting for this one to poll. */
static inline bool tryst_windows_need_progress(const struct tryst_windows *set)
{
    return set->served || !TAILQ_EMPTY(&set->active);
}

/* All that involves it fails. Its rendezvous are to end next. */
void tryst_rma_remove_peer(struct tryst_rma_peer *peer, int error);
void tryst_rma_transfer_ended(struct tryst_rma_message *message, bool succeeded);

/* To make a window: create it, tell all members its number, add its neighbours, and open it. */
struct tryst_window *tryst_window_create(struct tryst_windows *set, void *owner, unsigned ranks,
                                         unsigned rank, bool is_dynamic);
/* Takes the entries over. */
void tryst_window_set_entries(struct tryst_window *window, struct tryst_window_entry *entries);
/* Each rank of the node, this one too. It alone may have no control, and then it must be alone. */
void tryst_window_add_neighbour(struct tryst_window *window, unsigned rank,
                                struct tryst_window_control *control, bool is_mapped, char *base);
void tryst_window_open(struct tryst_window *window);
/* No other member may need it any more: see tryst_window_close. */
void tryst_window_destroy(struct tryst_window *window);

/* What is under way with it fails, and nothing more passes either way. */
void tryst_member_fail(struct tryst_member *member, int error);
struct tryst_member *tryst_window_add_member(struct tryst_window *window, unsigned rank);

static inline struct tryst_member *tryst_window_member(struct tryst_window *window, unsigned rank)
{
    return window->members[rank] ? window->members[rank] : tryst_window_add_member(window, rank);
}

static inline struct tryst_member *tryst_window_self(const struct tryst_window *window)
{
    return window->members[window->rank];
}

static inline struct tryst_window_entry tryst_window_entry_of(const struct tryst_window *window,
                                                              unsigned rank)
{
    return window->entries[window->has_equal_entries ? 0 : rank];
}

static inline int tryst_window_error(const struct tryst_window *window, enum tryst_rma_error kind)
{
    return window->set->callbacks->error(kind);
}

static inline int tryst_window_await(const struct tryst_window *window, const char *what,
                                     bool (*is_over)(void *context), void *context)
{
    return is_over(context) ? 0 : window->set->callbacks->wait(window, what, is_over, context);
}

#endif

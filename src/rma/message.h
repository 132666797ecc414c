/* What one member of a window sends to another: a request of an origin, a reply of a target, or a
 * signal. Long data goes in records that each stand alone, or by rendezvous.
 *
 * Requests may have to wait for a post or a lock, so replies and signals have their own queue. */
#ifndef TRYST_RMA_MESSAGE_H
#define TRYST_RMA_MESSAGE_H

#include "window.h"

/* What keeps a message alive. */
enum tryst_hold {
    TRYST_HOLD_QUEUED = 1,
    TRYST_HOLD_LEAVING = 2,
    TRYST_HOLD_UNANSWERED = 4,
    TRYST_HOLD_RENDEZVOUS = 8,
    TRYST_HOLD_DEVICE = 16,
    TRYST_ALL_HOLDS = 31
};

struct tryst_rma_message {
    struct tryst_member *member; /* NULL in an orphan */
    struct tryst_wire_rma head;  /* with the offset and size of the whole */
    struct tryst_data payload;
    struct tryst_data result; /* where the reply goes, or what a rendezvous moves */
    size_t unit;              /* of a piece; 0 if it is one record, with the head as it is */
    size_t sent, received;
    uint8_t holds;
    uint8_t awaited;  /* the holds that a flush waits for; 0 once it need not */
    bool must_leave;  /* it is held until the transport needs nothing more of this process */
    bool holds_types; /* of the payload and the result */
    bool is_access;   /* it reads or writes this rank's part */
    int error;
    void *request;
    void *bytes;               /* its own */
    struct tryst_typemap *map; /* its own */
    /* From here on, nothing starts as zero. */
    uint64_t number, departure;
    STAILQ_ENTRY(tryst_rma_message) next, next_unanswered;
    TAILQ_ENTRY(tryst_rma_message) of_member, of_window;
    alignas(max_align_t) char few_bytes[2 * TRYST_SWAP_MAX];
    struct tryst_rma rma;
};

/* Gives it its peer, unless it has failed. */
int tryst_member_find_peer(struct tryst_member *member);

static inline int tryst_member_reach(struct tryst_member *member)
{
    return member->peer ? 0 : tryst_member_find_peer(member);
}

void tryst_member_set_active(struct tryst_member *member, bool is_active);
/* For a malformed record that was kept for later. */
void tryst_member_reject(struct tryst_member *member);

/* The member has its peer. */
struct tryst_rma_message *tryst_message_create(struct tryst_member *member,
                                               enum tryst_rma_verb verb);
/* Returns room of its own, as its payload. */
char *tryst_message_make_room(struct tryst_rma_message *message, size_t size);
/* Flushes wait until it has lost these holds. */
void tryst_message_make_pending(struct tryst_rma_message *message, unsigned holds);
/* Its payload is to go by rendezvous. */
void tryst_message_offer(struct tryst_rma_message *message);
/* Receives its result by the rendezvous in this record. False if that is malformed. */
bool tryst_message_accept(struct tryst_rma_message *message, const struct tryst_wire_rma *head,
                          const char *cookie, size_t size);
/* Sends or queues it. It may wait in its frame for the next poll. Returns whether a flush would
 * still wait for it; otherwise it may be gone. */
bool tryst_message_submit(struct tryst_rma_message *message, bool may_wait);
/* It is written at the end of the poll: a fastbox has the lines of the request for it by then. */
void tryst_message_queue(struct tryst_rma_message *message);
/* Tells the program that its buffers are free, whatever still holds the message. */
void tryst_message_conclude(struct tryst_rma_message *message);
/* Returns whether a flush would still wait for it; otherwise it may be gone. */
bool tryst_message_release(struct tryst_rma_message *message, unsigned holds);

void tryst_messages_write_replies(struct tryst_member *member);
/* Writes and flushes all that is queued. Returns whether any are still to be written or to leave.
 */
bool tryst_messages_advance(struct tryst_member *member);
/* They fail with the member's error. */
void tryst_messages_drop(struct tryst_member *member);
void tryst_messages_free(struct tryst_windows *set);

#endif

/* Matches messages with receives, in MPI's order and in constant time.
 *
 * A queue holds either posted receives or unexpected messages, oldest first. Mostly the oldest
 * matches, or there are few. Only when neither is so are the entries hashed, and each just once for
 * each index. An index keeps those of one key in a ring, in order, and the oldest in its bucket.
 *
 * Receives have one index, by their envelopes as given: a message looks up each pattern of
 * wildcards that is in use, and takes the oldest find. Messages have an index for each pattern. */
#ifndef TRYST_MATCH_H
#define TRYST_MATCH_H

#include "tryst/util.h"
#include "tryst/wire.h"

enum { TRYST_ANY_TAG = -1, TRYST_ANY_SOURCE = -2, TRYST_PATTERNS = 4 };

struct tryst_match_entry {
    struct tryst_envelope envelope;
    uint64_t number;
    TAILQ_ENTRY(tryst_match_entry) order;
    struct tryst_match_link {
        struct tryst_match_entry *in_bucket, *next, *previous;
    } links[TRYST_PATTERNS];
};

struct tryst_match_index {
    struct tryst_match_entry **buckets;
    size_t keys;
    unsigned bits;     /* log2 of the number of buckets */
    unsigned patterns; /* of its entries, one bit each */
    uint64_t end;      /* it has the entries with lower numbers */
};

struct tryst_match_queue {
    TAILQ_HEAD(tryst_match_entries, tryst_match_entry) entries;
    size_t count;
    uint64_t next_number, indexed_end;
    struct tryst_match_index indexes[TRYST_PATTERNS];
};

#define TRYST_MATCH_QUEUE_EMPTY(queue) {.entries = TAILQ_HEAD_INITIALIZER((queue).entries)}

/* Forgets its entries, and frees its memory. */
void tryst_match_clear(struct tryst_match_queue *queue);
void tryst_match_unindex(struct tryst_match_queue *queue, struct tryst_match_entry *entry);
struct tryst_match_entry *tryst_match_search_receives(struct tryst_match_queue *receives,
                                                      struct tryst_envelope message);
struct tryst_match_entry *tryst_match_search_messages(struct tryst_match_queue *messages,
                                                      struct tryst_envelope receive);

/* The newest with just this envelope that the test picks, or NULL. It tries them one by one. */
struct tryst_match_entry *
tryst_match_find_last_message(struct tryst_match_queue *messages, struct tryst_envelope envelope,
                              bool (*picks)(struct tryst_match_entry *entry, void *context),
                              void *context);

static inline bool tryst_matches(struct tryst_envelope receive, struct tryst_envelope message)
{
    return receive.context == message.context &&
           (receive.tag == message.tag || receive.tag == TRYST_ANY_TAG) &&
           (receive.source == message.source || receive.source == TRYST_ANY_SOURCE);
}

static inline void tryst_match_add(struct tryst_match_queue *queue, struct tryst_match_entry *entry,
                                   struct tryst_envelope envelope)
{
    entry->envelope = envelope;
    entry->number = queue->next_number++;
    TAILQ_INSERT_TAIL(&queue->entries, entry, order);
    queue->count++;
}

static inline void tryst_match_remove(struct tryst_match_queue *queue,
                                      struct tryst_match_entry *entry)
{
    TAILQ_REMOVE(&queue->entries, entry, order);
    queue->count--;
    if (entry->number < queue->indexed_end)
        tryst_match_unindex(queue, entry);
}

/* These two return the oldest entry that matches, or NULL. */

static inline struct tryst_match_entry *tryst_match_find_receive(struct tryst_match_queue *receives,
                                                                 struct tryst_envelope message)
{
    struct tryst_match_entry *oldest = TAILQ_FIRST(&receives->entries);
    return !oldest || tryst_matches(oldest->envelope, message)
               ? oldest
               : tryst_match_search_receives(receives, message);
}

static inline struct tryst_match_entry *tryst_match_find_message(struct tryst_match_queue *messages,
                                                                 struct tryst_envelope receive)
{
    struct tryst_match_entry *oldest = TAILQ_FIRST(&messages->entries);
    return !oldest || tryst_matches(receive, oldest->envelope)
               ? oldest
               : tryst_match_search_messages(messages, receive);
}

#endif

#include "match.h"

#include <stdlib.h>

enum {
    WITH_ANY_TAG = 1,
    WITH_ANY_SOURCE = 2,
    FEW_ENTRIES = 6, /* walking them costs less than hashing one */
    FIRST_BITS = 8
};

static unsigned pattern_of(struct tryst_envelope receive)
{
    return (receive.tag == TRYST_ANY_TAG ? WITH_ANY_TAG : 0) |
           (receive.source == TRYST_ANY_SOURCE ? WITH_ANY_SOURCE : 0);
}

static inline struct tryst_envelope key_of(struct tryst_envelope envelope, unsigned pattern)
{
    return (struct tryst_envelope){.tag = pattern & WITH_ANY_TAG ? TRYST_ANY_TAG : envelope.tag,
                                   .source = pattern & WITH_ANY_SOURCE ? TRYST_ANY_SOURCE
                                                                       : envelope.source,
                                   .context = envelope.context};
}

static inline bool are_equal(struct tryst_envelope a, struct tryst_envelope b)
{
    return a.tag == b.tag && a.source == b.source && a.context == b.context;
}

/* The place that points to the oldest entry with this key, or else to nothing. */
static inline struct tryst_match_entry **place_of(const struct tryst_match_index *index,
                                                  unsigned pattern, struct tryst_envelope key)
{
    /* Tags that are close get buckets that are close, and never the same. */
    uint64_t tag = (uint32_t) key.tag;
    uint64_t rest = (tag >> index->bits) * UINT64_C(0x9E3779B97F4A7C15) +
                    (uint32_t) key.source * UINT64_C(0xC2B2AE3D27D4EB4F) +
                    key.context * UINT64_C(0x165667B19E3779F9);
    struct tryst_match_entry **place =
        &index->buckets[(tag + (rest >> (64 - index->bits))) & (((size_t) 1 << index->bits) - 1)];
    while (*place && !are_equal(key_of((*place)->envelope, pattern), key))
        place = &(*place)->links[pattern].in_bucket;
    return place;
}

static void grow(struct tryst_match_index *index, unsigned pattern)
{
    struct tryst_match_entry **old = index->buckets;
    size_t old_count = old ? (size_t) 1 << index->bits : 0;
    index->bits = old ? index->bits + 1 : FIRST_BITS;
    index->buckets = tryst_alloc_zeroed(sizeof(struct tryst_match_entry *) << index->bits);
    for (size_t i = 0; i < old_count; i++)
        for (struct tryst_match_entry *entry = old[i], *next; entry; entry = next) {
            next = entry->links[pattern].in_bucket;
            entry->links[pattern].in_bucket = nullptr;
            *place_of(index, pattern, key_of(entry->envelope, pattern)) = entry;
        }
    free(old);
}

static inline void insert(struct tryst_match_index *index, unsigned pattern,
                          struct tryst_match_entry *entry)
{
    if (2 * index->keys >> index->bits)
        grow(index, pattern);
    struct tryst_match_entry **place = place_of(index, pattern, key_of(entry->envelope, pattern));
    struct tryst_match_entry *oldest = *place;
    index->patterns |= 1U << pattern_of(entry->envelope);
    if (!oldest) {
        entry->links[pattern] = (struct tryst_match_link){nullptr, entry, entry};
        *place = entry;
        index->keys++;
        return;
    }
    struct tryst_match_entry *newest = oldest->links[pattern].previous;
    entry->links[pattern] = (struct tryst_match_link){nullptr, oldest, newest};
    oldest->links[pattern].previous = newest->links[pattern].next = entry;
}

static inline void take_out(struct tryst_match_index *index, unsigned pattern,
                            struct tryst_match_entry *entry)
{
    struct tryst_match_link link = entry->links[pattern];
    if (link.next == entry) {
        *place_of(index, pattern, key_of(entry->envelope, pattern)) = link.in_bucket;
        index->patterns = --index->keys ? index->patterns : 0;
        return;
    }
    link.previous->links[pattern].next = link.next;
    link.next->links[pattern].previous = link.previous;
    if (link.previous->number > entry->number) { /* it was the oldest */
        *place_of(index, pattern, key_of(entry->envelope, pattern)) = link.next;
        link.next->links[pattern].in_bucket = link.in_bucket;
    }
}

void tryst_match_unindex(struct tryst_match_queue *queue, struct tryst_match_entry *entry)
{
#pragma GCC unroll 4
    for (unsigned pattern = 0; pattern < TRYST_PATTERNS; pattern++)
        if (entry->number < queue->indexes[pattern].end)
            take_out(&queue->indexes[pattern], pattern, entry);
}

static void index_new_entries(struct tryst_match_queue *queue, unsigned pattern)
{
    struct tryst_match_index *index = &queue->indexes[pattern];
    struct tryst_match_entry *first = TAILQ_FIRST(&queue->entries), *entry;
    if (!index->buckets)
        grow(index, pattern);
    if (first->number < index->end) {
        first = nullptr;
        for (entry = TAILQ_LAST(&queue->entries, tryst_match_entries); entry->number >= index->end;
             entry = TAILQ_PREV(entry, tryst_match_entries, order))
            first = entry;
    }
    for (entry = first; entry; entry = TAILQ_NEXT(entry, order))
        insert(index, pattern, entry);
    queue->indexed_end = index->end = queue->next_number;
}

static inline const struct tryst_match_index *index_for(struct tryst_match_queue *queue,
                                                        unsigned pattern)
{
    if (queue->indexes[pattern].end != queue->next_number)
        index_new_entries(queue, pattern);
    return &queue->indexes[pattern];
}

struct tryst_match_entry *tryst_match_search_receives(struct tryst_match_queue *receives,
                                                      struct tryst_envelope message)
{
    struct tryst_match_entry *oldest = nullptr;
    if (receives->count <= FEW_ENTRIES) {
        TAILQ_FOREACH (oldest, &receives->entries, order)
            if (tryst_matches(oldest->envelope, message))
                break;
        return oldest;
    }
    const struct tryst_match_index *index = index_for(receives, 0);
    for (unsigned left = index->patterns; left; left &= left - 1) {
        struct tryst_match_entry *found =
            *place_of(index, 0, key_of(message, (unsigned) __builtin_ctz(left)));
        if (found && (!oldest || found->number < oldest->number))
            oldest = found;
    }
    return oldest;
}

struct tryst_match_entry *tryst_match_search_messages(struct tryst_match_queue *messages,
                                                      struct tryst_envelope receive)
{
    struct tryst_match_entry *oldest;
    unsigned pattern = pattern_of(receive);
    if (messages->count > FEW_ENTRIES)
        return pattern ? *place_of(index_for(messages, pattern), pattern, receive)
                       : *place_of(index_for(messages, 0), 0, receive);
    TAILQ_FOREACH (oldest, &messages->entries, order)
        if (tryst_matches(receive, oldest->envelope))
            break;
    return oldest;
}

struct tryst_match_entry *
tryst_match_find_last_message(struct tryst_match_queue *messages, struct tryst_envelope envelope,
                              bool (*picks)(struct tryst_match_entry *entry, void *context),
                              void *context)
{
    struct tryst_match_entry *oldest =
        messages->count ? *place_of(index_for(messages, 0), 0, envelope) : nullptr;
    for (struct tryst_match_entry *entry = oldest; entry;) {
        entry = entry->links[0].previous;
        if (picks(entry, context))
            return entry;
        if (entry == oldest)
            break;
    }
    return nullptr;
}

void tryst_match_clear(struct tryst_match_queue *queue)
{
    for (unsigned pattern = 0; pattern < TRYST_PATTERNS; pattern++)
        free(queue->indexes[pattern].buckets);
    *queue = (struct tryst_match_queue) TRYST_MATCH_QUEUE_EMPTY(*queue);
}

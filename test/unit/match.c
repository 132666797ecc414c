/* Seeded receives, messages, probes and cancels, against two plain lists. */
#include "pt2pt/match.h"
#include "../check.h"

enum { SEEDS = 150, STEPS = 4000 };

struct queue {
    struct tryst_match_queue own;
    struct tryst_match_entry *list[STEPS];
    size_t count;
};

static struct queue receives, messages;
static uint64_t state;

static void add(struct queue *queue, struct tryst_envelope envelope)
{
    struct tryst_match_entry *entry = malloc(sizeof *entry);
    tryst_match_add(&queue->own, entry, envelope);
    queue->list[queue->count++] = entry;
}

static void take(struct queue *queue, size_t index)
{
    tryst_match_remove(&queue->own, queue->list[index]);
    free(queue->list[index]);
    for (queue->count--; index < queue->count; index++)
        queue->list[index] = queue->list[index + 1];
    CHECK(queue->own.count == queue->count);
}

static bool plainly_matches(struct tryst_envelope receive, struct tryst_envelope message)
{
    if (receive.tag != TRYST_ANY_TAG && receive.tag != message.tag)
        return false;
    if (receive.source != TRYST_ANY_SOURCE && receive.source != message.source)
        return false;
    return receive.context == message.context;
}

static void check_find(const struct queue *queue, size_t index,
                       const struct tryst_match_entry *found)
{
    CHECK(found == (index < queue->count ? queue->list[index] : nullptr));
}

static void arrive(struct tryst_envelope message)
{
    size_t i = 0;
    while (i < receives.count && !plainly_matches(receives.list[i]->envelope, message))
        i++;
    check_find(&receives, i, tryst_match_find_receive(&receives.own, message));
    if (i < receives.count)
        take(&receives, i);
    else
        add(&messages, message);
}

enum call { RECEIVE, PROBE, MATCHED_PROBE };

static void look_for(struct tryst_envelope receive, enum call call)
{
    size_t i = 0;
    while (i < messages.count && !plainly_matches(receive, messages.list[i]->envelope))
        i++;
    check_find(&messages, i, tryst_match_find_message(&messages.own, receive));
    if (i < messages.count && call != PROBE)
        take(&messages, i);
    else if (call == RECEIVE)
        add(&receives, receive);
}

static bool has_parity(struct tryst_match_entry *entry, void *parity)
{
    return entry->number % 2 == *(size_t *) parity;
}

static void cancel_send(struct tryst_envelope message)
{
    size_t parity = draw(&state, 2), last = messages.count;
    for (size_t i = 0; i < messages.count; i++)
        if (plainly_matches(message, messages.list[i]->envelope) &&
            has_parity(messages.list[i], &parity))
            last = i;
    check_find(&messages, last,
               tryst_match_find_last_message(&messages.own, message, has_parity, &parity));
    if (last < messages.count)
        take(&messages, last);
}

/* Few tags make long rings, many make the index grow, and wide steps make them collide. */
static void run(uint64_t seed)
{
    state = seed;
    size_t tags = (size_t) 1 << draw(&state, 11), step = (size_t) 1 << draw(&state, 18);
    size_t wildcards = draw(&state, 4) * 10, arrivals = 50;
    for (int i = 0; i < STEPS; i++) {
        struct tryst_envelope envelope = {(int32_t) (draw(&state, tags) * step),
                                          (int32_t) draw(&state, 3), (uint32_t) draw(&state, 2)};
        size_t choice = draw(&state, 20);
        if (i % 500 == 0)
            arrivals = 5 + draw(&state, 3) * 45;
        if (choice == 0) {
            cancel_send(envelope);
        } else if (choice == 1 && receives.count) {
            take(&receives, draw(&state, receives.count));
        } else if (draw(&state, 100) < arrivals) {
            arrive(envelope);
        } else {
            envelope.tag = draw(&state, 100) < wildcards ? TRYST_ANY_TAG : envelope.tag;
            envelope.source = draw(&state, 100) < wildcards ? TRYST_ANY_SOURCE : envelope.source;
            look_for(envelope, choice > 5 ? RECEIVE : choice > 3 ? PROBE : MATCHED_PROBE);
        }
    }
}

static void empty(struct queue *queue)
{
    while (queue->count)
        take(queue, queue->count - 1);
    for (size_t i = 0; i < TRYST_PATTERNS; i++)
        CHECK(queue->own.indexes[i].keys == 0);
    tryst_match_clear(&queue->own);
}

int main(void)
{
    tryst_match_clear(&receives.own);
    tryst_match_clear(&messages.own);
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        CONTEXT("seed %llu", (unsigned long long) seed);
        run(seed);
        empty(&receives);
        empty(&messages);
    }
    return 0;
}

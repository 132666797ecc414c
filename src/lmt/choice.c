/* The receiver's choice of a method. Where several are promising, it times real transfers, per peer
 * and size, uses the fastest, and now and then gives another a short run. */
#include "transfer.h"

static const struct tryst_method methods[] = {
    {TRYST_SPLIT, 0},
    {TRYST_PUT, 0},
    {TRYST_GET, 0},
    {TRYST_COPY, 0},
    {TRYST_COPY, TRYST_COOKIE_PAST_CACHE},
};

enum {
    METHODS = TRYST_COUNT_OF(methods),
    SMALLEST_CLASS = 12, /* log2 of the size; smaller ones join it */
    CLASSES = 16,
    RUN_LENGTH = 4,
    /* A method is tried again when this many times what its run would lose has been spent. */
    PATIENCE = 150,
    SHORTEST_PAUSE = 100 /* transfers, however little a run would lose */
};

/* The best method's cost must change by this factor for the others' to count as stale. */
static const float SURPRISE = 1.4F;

struct tryst_record_of_class {
    float cost[METHODS];     /* nanoseconds per byte; 0 if unknown */
    uint32_t pause[METHODS]; /* transfers since it was last used */
    bool fresh[METHODS];     /* the next sample replaces the cost */
    float usual_cost;        /* the best one, when the last run ended */
    unsigned method, run_left;
};

struct tryst_history {
    uint64_t last_finish;
    struct tryst_record_of_class classes[2][CLASSES]; /* [whether either side is not contiguous] */
};

const struct tryst_protocol *tryst_protocol(enum tryst_protocol_id id)
{
    static const struct tryst_protocol *const protocols[] = {[TRYST_GET] = &tryst_get,
                                                             [TRYST_PUT] = &tryst_put,
                                                             [TRYST_SPLIT] = &tryst_split,
                                                             [TRYST_COPY] = &tryst_copy};
    return protocols[id];
}

bool tryst_choice_allows(const struct tryst_transfer *sender, enum tryst_protocol_id id)
{
    if (sender->lmt->forced != TRYST_AUTO)
        return sender->lmt->forced == id;
    return tryst_protocol(id)->promising(sender->peer->link, sender->shape, TRYST_CONTIGUOUS);
}

/* One bit for each method. */
static unsigned candidates(const struct tryst_transfer *transfer, enum tryst_shape sender,
                           bool rma_works)
{
    const struct tryst_link *link = transfer->peer->link;
    unsigned set = 0;
    for (unsigned i = 0; i < METHODS; i++) {
        bool is_copy = methods[i].protocol == TRYST_COPY;
        bool wanted =
            transfer->lmt->forced == TRYST_AUTO
                ? tryst_protocol(methods[i].protocol)->promising(link, sender, transfer->shape)
                : transfer->lmt->forced == methods[i].protocol;
        if (wanted && (is_copy || rma_works) &&
            (!methods[i].flags || link->transport->shared_memory))
            set |= 1U << i;
    }
    return set;
}

static struct tryst_record_of_class *record_for(struct tryst_transfer *transfer,
                                                enum tryst_shape sender)
{
    struct tryst_lmt_peer *peer = transfer->peer;
    if (!peer->history)
        peer->history = tryst_alloc_zeroed(sizeof *peer->history);
    size_t log2 = 63 - (size_t) __builtin_clzll(transfer->size | 1U << SMALLEST_CLASS);
    bool scattered = sender != TRYST_CONTIGUOUS || transfer->shape != TRYST_CONTIGUOUS;
    return &peer->history->classes[scattered][tryst_min(log2 - SMALLEST_CLASS, CLASSES - 1)];
}

static bool is_due(const struct tryst_record_of_class *record, unsigned method, unsigned best)
{
    float loss = RUN_LENGTH * (record->cost[method] / record->cost[best] - 1);
    return record->pause[method] > SHORTEST_PAUSE &&
           (float) record->pause[method] > PATIENCE * loss;
}

static unsigned next_method(struct tryst_record_of_class *record, unsigned set)
{
    if (record->run_left && set & 1U << record->method) {
        record->run_left--;
        return record->method;
    }
    unsigned best = METHODS, due = METHODS;
    for (unsigned i = 0; i < METHODS; i++)
        if (set & 1U << i && record->cost[i] > 0 &&
            (best == METHODS || record->cost[i] < record->cost[best]))
            best = i;

    if (best != METHODS && record->usual_cost == 0)
        record->usual_cost = record->cost[best];
    bool surprised = best != METHODS && (record->cost[best] > SURPRISE * record->usual_cost ||
                                         SURPRISE * record->cost[best] < record->usual_cost);
    for (unsigned i = METHODS; i-- > 0;) {
        if (!(set & 1U << i) || i == best)
            continue;
        if (surprised && record->pause[i] > SHORTEST_PAUSE / 4)
            record->pause[i] = UINT32_MAX / 2;
        if (record->cost[i] == 0 ? !record->fresh[i] : is_due(record, i, best))
            due = i;
    }
    if (due == METHODS)
        return best != METHODS ? best : (unsigned) __builtin_ctz(set);
    record->run_left = RUN_LENGTH - 1;
    record->fresh[due] = true;
    record->usual_cost = 0;
    return due;
}

struct tryst_method tryst_choose(struct tryst_transfer *receiver, enum tryst_shape sender)
{
    bool rma_works = sender != TRYST_OPAQUE && receiver->shape != TRYST_OPAQUE &&
                     !receiver->peer->link->rma_refused;
    unsigned set = candidates(receiver, sender, rma_works);
    if (!set) {
        tryst_counters.fallbacks++;
        return (struct tryst_method){TRYST_COPY, 0};
    }
    if (!(set & (set - 1)))
        return methods[__builtin_ctz(set)];

    struct tryst_record_of_class *record = record_for(receiver, sender);
    unsigned method = next_method(record, set);
    receiver->trial = (struct tryst_trial){record, method, method == record->method, tryst_now()};
    for (unsigned i = 0; i < METHODS; i++)
        record->pause[i] += record->pause[i] < UINT32_MAX;
    record->pause[method] = 0;
    record->method = method;
    return methods[method];
}

void tryst_choice_learn(struct tryst_transfer *receiver)
{
    const struct tryst_trial *trial = &receiver->trial;
    if (!trial->record)
        return;
    /* Time spent behind an earlier transfer is that one's. */
    struct tryst_history *history = receiver->peer->history;
    uint64_t start = history->last_finish > trial->start ? history->last_finish : trial->start;
    history->last_finish = tryst_now();
    if (!trial->counts)
        return;

    float sample = (float) (history->last_finish - start + 1) / (float) receiver->size;
    float *cost = &trial->record->cost[trial->method];
    if (trial->record->fresh[trial->method] || *cost == 0)
        *cost = sample;
    else if (sample < *cost)
        *cost += (sample - *cost) / 2;
    else /* one interruption must not condemn a method */
        *cost += ((sample < 2 * *cost ? sample : 2 * *cost) - *cost) / 8;
    trial->record->fresh[trial->method] = false;
}

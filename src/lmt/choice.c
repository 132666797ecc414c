/* The receiver's choice of a method. Where several are promising, it times real transfers, per peer
 * and size, uses the fastest, and now and then gives another a short run.
 *
 * The fastest is usually the one that ends first. But when the sender's core has other work, what
 * a method makes it do is paid for later: the fastest is then the one that takes least work. */
#include <limits.h>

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
    TRIAL_SAMPLES = 4,
    LONGEST_TRIAL = 256, /* transfers, even if none gave a sample */
    LARGEST_BATCH = 64,
    MEMORY = 12, /* samples */
    /* A method is tried again when this many times what its trial would lose has been spent. */
    PATIENCE = 150,
    SHORTEST_PAUSE = 25 /* times a trial's length, however little it would lose */
};

/* So many bytes say as much as one more transfer would. */
#define SAMPLE_BYTES (4 * TRYST_MIB)

/* The best method's cost must change by this factor for the others' to count as stale. */
static const float SURPRISE = 1.4F;

struct tryst_record_of_class {
    float cost[METHODS];       /* nanoseconds per byte; 0 if unknown */
    unsigned samples[METHODS]; /* since its last trial began, up to MEMORY */
    unsigned pause[METHODS];   /* transfers since it was last used */
    float usual_cost;          /* the best one, when the last trial ended */
    /* A run is a series of transfers by one method. Time can be laid at a method's door only while
     * no transfer of another run is under way. */
    unsigned method, run, run_length, under_way, under_way_from_earlier_runs;
    unsigned trial_length; /* of the last */
    bool on_trial;
    /* Transfers that overlap end in bunches, so only their sum says anything. */
    struct batch {
        uint64_t time, bytes;
        unsigned transfers;
    } batch;
};

enum situation { CONTIGUOUS, SCATTERED, CORES_BUSY, SITUATIONS };

struct tryst_history {
    uint64_t last_finish;
    struct tryst_record_of_class classes[SITUATIONS][CLASSES];
};

const struct tryst_protocol *tryst_protocol(enum tryst_protocol_id id)
{
    static const struct tryst_protocol *const protocols[] = {[TRYST_GET] = &tryst_get,
                                                             [TRYST_PUT] = &tryst_put,
                                                             [TRYST_SPLIT] = &tryst_split,
                                                             [TRYST_COPY] = &tryst_copy};
    return protocols[id];
}

bool tryst_choice_wants(const struct tryst_lmt *lmt, const struct tryst_link *link,
                        enum tryst_protocol_id id, enum tryst_shape sender,
                        enum tryst_shape receiver)
{
    return lmt->forced == TRYST_AUTO ? tryst_protocol(id)->promising(link, sender, receiver)
                                     : lmt->forced == id;
}

bool tryst_choice_allows(const struct tryst_transfer *sender, enum tryst_protocol_id id)
{
    return tryst_choice_wants(sender->lmt, sender->peer->link, id, sender->shape, TRYST_CONTIGUOUS);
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
            tryst_choice_wants(transfer->lmt, link, methods[i].protocol, sender, transfer->shape);
        if (wanted && (is_copy || rma_works) &&
            (!methods[i].flags || link->transport->shared_memory))
            set |= 1U << i;
    }
    return set;
}

/* The methods whose work the receiver can tell from its own. */
static unsigned with_known_work(unsigned set)
{
    for (unsigned i = 0; i < METHODS; i++)
        if (methods[i].flags ||
            (methods[i].protocol != TRYST_GET && methods[i].protocol != TRYST_COPY))
            set &= ~(1U << i);
    return set;
}

static enum situation situation_of(const struct tryst_transfer *receiver, enum tryst_shape sender)
{
    if (sender != TRYST_CONTIGUOUS || receiver->shape != TRYST_CONTIGUOUS)
        return SCATTERED;
    return receiver->peer->memory->style == TRYST_RMA_BY_CALLER &&
                   receiver->lmt->forced == TRYST_AUTO &&
                   (receiver->peer->sends || receiver->lmt->crowded)
               ? CORES_BUSY
               : CONTIGUOUS;
}

/* Many gets or puts both ways pile up in the kernel's buffers, past the cache, where credits keep
 * copies few. Timing cannot show that: it pays only if both sides change at once. */
static bool is_two_way_stream(const struct tryst_transfer *receiver)
{
    return receiver->peer->memory->style == TRYST_RMA_BY_BOTH &&
           receiver->lmt->forced == TRYST_AUTO && receiver->peer->sends > 2;
}

static struct tryst_record_of_class *record_for(struct tryst_transfer *transfer,
                                                enum situation situation)
{
    struct tryst_lmt_peer *peer = transfer->peer;
    if (!peer->history)
        peer->history = tryst_alloc_zeroed(sizeof *peer->history);
    size_t log2 = 63 - (size_t) __builtin_clzll(transfer->size | 1U << SMALLEST_CLASS);
    return &peer->history->classes[situation][tryst_min(log2 - SMALLEST_CLASS, CLASSES - 1)];
}

/* METHODS if none has been timed. */
static unsigned cheapest(const struct tryst_record_of_class *record, unsigned set)
{
    unsigned best = METHODS;
    for (unsigned i = 0; i < METHODS; i++)
        if (set & 1U << i && record->cost[i] > 0 &&
            (best == METHODS || record->cost[i] < record->cost[best]))
            best = i;
    return best;
}

static bool is_due(const struct tryst_record_of_class *record, unsigned method, unsigned best)
{
    float trials_skipped =
        (float) record->pause[method] / (float) tryst_max(record->trial_length, TRIAL_SAMPLES);
    if (best == METHODS || record->cost[method] == 0)
        return true;
    if (record->cost[best] > SURPRISE * record->usual_cost ||
        SURPRISE * record->cost[best] < record->usual_cost)
        return trials_skipped > 2 * METHODS;
    return trials_skipped > SHORTEST_PAUSE &&
           trials_skipped > PATIENCE * (record->cost[method] / record->cost[best] - 1);
}

static unsigned next_method(struct tryst_record_of_class *record, unsigned set)
{
    bool was_on_trial = record->on_trial;
    if (was_on_trial && set & 1U << record->method &&
        record->samples[record->method] < TRIAL_SAMPLES && record->run_length < LONGEST_TRIAL)
        return record->method;
    if (was_on_trial)
        record->trial_length = record->run_length;

    unsigned best = cheapest(record, set);
    for (unsigned i = 0; i < METHODS; i++) {
        record->on_trial = set & 1U << i && i != best && is_due(record, i, best);
        if (record->on_trial) {
            record->samples[i] = 0;
            return i;
        }
    }
    if (was_on_trial)
        record->usual_cost = record->cost[best];
    return best;
}

static struct tryst_trial begin_timing(struct tryst_record_of_class *record, unsigned method)
{
    if (method != record->method) {
        record->run++;
        record->under_way_from_earlier_runs = record->under_way;
        record->method = method;
        record->run_length = 0;
        record->batch = (struct batch){0};
    }
    for (unsigned i = 0; i < METHODS; i++)
        record->pause[i] = i == method ? 0 : record->pause[i] + (record->pause[i] < UINT_MAX);
    record->under_way++;
    /* The first of a run finds the caches as another method left them. */
    bool counts = record->run_length++ > 0 && !record->under_way_from_earlier_runs;
    return (struct tryst_trial){
        .record = record, .run = record->run, .counts = counts, .start = tryst_now()};
}

struct tryst_method tryst_choose(struct tryst_transfer *receiver, enum tryst_shape sender)
{
    if (is_two_way_stream(receiver))
        return (struct tryst_method){TRYST_COPY, 0};
    bool rma_works = sender != TRYST_OPAQUE && receiver->shape != TRYST_OPAQUE &&
                     !receiver->peer->link->rma_refused;
    enum situation situation = situation_of(receiver, sender);
    unsigned set = candidates(receiver, sender, rma_works);
    if (situation == CORES_BUSY)
        set = with_known_work(set);
    if (!set) {
        tryst_counters.fallbacks++;
        return (struct tryst_method){TRYST_COPY, 0};
    }
    if (!(set & (set - 1)))
        return methods[__builtin_ctz(set)];

    struct tryst_record_of_class *record = record_for(receiver, situation);
    unsigned method = next_method(record, set);
    receiver->trial = begin_timing(record, method);
    receiver->trial.by_work = situation == CORES_BUSY;
    return methods[method];
}

static void learn_from_batch(struct tryst_record_of_class *record)
{
    float sample = (float) (record->batch.time + 1) / (float) record->batch.bytes;
    float *cost = &record->cost[record->method];
    unsigned *samples = &record->samples[record->method];
    unsigned weight = (unsigned) tryst_min(
        tryst_max(record->batch.transfers, record->batch.bytes / SAMPLE_BYTES), TRIAL_SAMPLES);
    if (*samples >= TRIAL_SAMPLES && sample > 3 * *cost)
        sample = 3 * *cost; /* one interruption must not condemn a method */
    *samples = (unsigned) tryst_min(*samples + weight, MEMORY);
    *cost += (sample - *cost) * (float) weight / (float) *samples;
    record->batch = (struct batch){0};
}

void tryst_choice_learn(struct tryst_transfer *receiver)
{
    const struct tryst_trial *trial = &receiver->trial;
    struct tryst_record_of_class *record = trial->record;
    if (!record)
        return;
    /* Time spent behind an earlier transfer is that one's. */
    struct tryst_history *history = receiver->peer->history;
    uint64_t start = history->last_finish > trial->start ? history->last_finish : trial->start;
    history->last_finish = tryst_now();
    record->under_way--;
    record->under_way_from_earlier_runs -= trial->run != record->run;
    if (!trial->counts || trial->run != record->run)
        return;

    uint64_t time = history->last_finish - start;
    if (trial->by_work) /* in a copy, the sender does as much again */
        time = trial->work * (receiver->method.protocol == TRYST_COPY ? 2 : 1);
    record->batch.time += time;
    record->batch.bytes += receiver->size;
    if (++record->batch.transfers == LARGEST_BATCH || !record->under_way)
        learn_from_batch(record);
}

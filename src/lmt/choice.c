/* The receiver's choice of a method. Where several are promising, it times transfers for a chooser,
 * one for each peer and size.
 *
 * The fastest is usually the one that ends first. But when the sender's core has other work, what
 * a method makes it do is paid for later: the fastest is then the one that takes least work. */
#include "transfer.h"
#include "tryst/chooser.h"

static const struct tryst_method methods[] = {
    {TRYST_SPLIT, 0},
    {TRYST_PUT, 0},
    {TRYST_GET, 0},
    {TRYST_COPY, 0},
    {TRYST_COPY, TRYST_COOKIE_PAST_CACHE},
    {TRYST_COPY, TRYST_COOKIE_RECEIVES_PAST_CACHE},
    {TRYST_COPY, TRYST_COOKIE_IN_ONE_STEP},
};

enum {
    METHODS = TRYST_COUNT_OF(methods),
    SMALLEST_CLASS = 12, /* log2 of the size; smaller ones join it */
    CLASSES = 16,
    LARGEST_BATCH = 64
};

static_assert(TRYST_COUNT_OF(methods) <= TRYST_METHODS_MAX, "a chooser must hold them all");

/* No core's own caches hold a message of this size, so the program loses little if it is left out
 * of them. Timing would not show that loss. */
constexpr size_t UNCACHED_MIN = 3 * TRYST_MIB;
/* So many bytes say as much as one more transfer would. */
constexpr size_t SAMPLE_BYTES = 4 * TRYST_MIB;

struct tryst_record_of_class {
    struct tryst_chooser chooser;
    /* A run is a series of transfers by one method. Time can be laid at a method's door only while
     * no transfer of another run is under way. */
    unsigned run, under_way, under_way_from_earlier_runs;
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

static bool allows_flags(const struct tryst_transfer *receiver, enum tryst_shape sender,
                         uint8_t flags)
{
    if (!receiver->peer->link->transport->shared_memory)
        return false;
    if (flags == TRYST_COOKIE_RECEIVES_PAST_CACHE)
        return receiver->shape == TRYST_CONTIGUOUS && receiver->size >= UNCACHED_MIN;
    return flags != TRYST_COOKIE_IN_ONE_STEP || sender == TRYST_FINE;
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
            (!methods[i].flags || allows_flags(transfer, sender, methods[i].flags)))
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

static struct tryst_trial begin_timing(struct tryst_record_of_class *record)
{
    /* The first of a run finds the caches as another method left them. */
    bool first = record->chooser.run_length == 1;
    if (first) {
        record->run++;
        record->under_way_from_earlier_runs = record->under_way;
        record->batch = (struct batch){};
    }
    record->under_way++;
    return (struct tryst_trial){.record = record,
                                .run = record->run,
                                .counts = !first && !record->under_way_from_earlier_runs,
                                .start = tryst_now()};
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
    unsigned method = tryst_chooser_pick(&record->chooser, set);
    receiver->trial = begin_timing(record);
    receiver->trial.by_work = situation == CORES_BUSY;
    return methods[method];
}

static void learn_from_batch(struct tryst_record_of_class *record)
{
    struct batch batch = record->batch;
    tryst_chooser_learn(&record->chooser, record->chooser.method, batch.time, batch.bytes,
                        (unsigned) tryst_max(batch.transfers, batch.bytes / SAMPLE_BYTES));
    record->batch = (struct batch){};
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

#include "eager_choice.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    COPIES = 1U << TRYST_EAGER_COPY | 1U << TRYST_EAGER_PAST_CACHE,
    /* Messages between two samples of the best method, so that timing costs about 1%. */
    FEWEST_UNTIMED = 8,
    MOST_UNTIMED = 128
};

constexpr size_t BYTES_UNTIMED = 4 * TRYST_MIB;
/* An offer takes a system call, and pins pages. */
constexpr size_t OFFER_MIN = 8 * TRYST_KIB;
/* For a receiver that is waiting to see the offer. */
constexpr uint64_t SHORTEST_PATIENCE = 2 * TRYST_MICROSECOND;
constexpr size_t SCRATCH_SIZE = 16 * TRYST_KIB;

static struct tryst_eager_class *class_of(const struct tryst_eager_choice *choice, size_t size)
{
    size_t log2 = 63 - (size_t) __builtin_clzll(size / TRYST_EAGER_CHOICE_MIN);
    return &choice->classes[tryst_min(log2, TRYST_EAGER_CLASSES - 1)];
}

static unsigned methods_for(const struct tryst_eager_choice *choice, bool may_offer)
{
    return COPIES | (unsigned) (may_offer && choice->takes_offers) << TRYST_EAGER_OFFER;
}

static struct tryst_eager_plan begin_sample(struct tryst_eager_choice *choice,
                                            struct tryst_eager_sample sample, unsigned set)
{
    struct tryst_eager_class *class = sample.class;
    sample.method = tryst_chooser_pick(&class->chooser, set);
    if (!class->chooser.on_trial) {
        class->untimed_left = (unsigned) tryst_min(
            tryst_max(BYTES_UNTIMED / sample.size, FEWEST_UNTIMED), MOST_UNTIMED);
        tryst_chooser_count(&class->chooser, sample.method, class->untimed_left);
    }
    if (class->chooser.run_length == 1) /* it finds the caches as another method left them */
        return (struct tryst_eager_plan){.method = sample.method};
    uint16_t index = 0;
    while (choice->samples[index].class)
        index++;
    choice->samples[index] = sample;
    choice->receipts_due++;
    return (struct tryst_eager_plan){sample.method, index + 1, &choice->samples[index].work};
}

struct tryst_eager_plan tryst_eager_choice_plan(struct tryst_eager_choice *choice,
                                                const struct tryst_link *link, size_t size,
                                                bool may_offer, bool crowded)
{
    if (!choice->classes)
        choice->classes = tryst_alloc_zeroed(TRYST_EAGER_CLASSES * sizeof *choice->classes);
    struct tryst_eager_class *class = class_of(choice, size);
    may_offer &= !crowded && size >= OFFER_MIN && size <= link->transport->memory->rma_max;
    if (class->untimed_left || choice->receipts_due == TRYST_EAGER_SAMPLES) {
        class->untimed_left -= class->untimed_left > 0;
        return (struct tryst_eager_plan){.method = may_offer ? class->best : class->best_copy};
    }
    size_t piece = tryst_link_piece_size(link, size);
    return begin_sample(choice,
                        (struct tryst_eager_sample){.class = class,
                                                    .crowded = crowded,
                                                    .size = size,
                                                    .pieces = (size + piece - 1) / piece,
                                                    .received_before = choice->received},
                        methods_for(choice, may_offer));
}

struct tryst_eager_plan tryst_eager_choice_replan(struct tryst_eager_choice *choice, size_t size,
                                                  struct tryst_eager_plan offer)
{
    offer.method = class_of(choice, size)->best_copy;
    if (offer.sample)
        choice->samples[offer.sample - 1].method = offer.method;
    return offer;
}

uint64_t tryst_eager_choice_patience(const struct tryst_eager_choice *choice, size_t size)
{
    const struct tryst_eager_class *class = class_of(choice, size);
    return SHORTEST_PATIENCE + (uint64_t) (class->chooser.cost[class->best_copy] * (float) size);
}

/* The two copies overlap but for one piece, unless the cores have other work: as when a message of
 * like size came the other way meanwhile. */
static uint64_t time_taken(const struct tryst_eager_choice *choice,
                           const struct tryst_eager_sample *sample, uint64_t receivers_work)
{
    if (sample->crowded || sample->method == TRYST_EAGER_OFFER ||
        2 * (choice->received - sample->received_before) >= sample->size)
        return sample->work + receivers_work;
    return tryst_max(sample->work, receivers_work) +
           tryst_min(sample->work, receivers_work) / sample->pieces;
}

bool tryst_eager_choice_learn(struct tryst_eager_choice *choice, struct tryst_wire_receipt receipt)
{
    if (receipt.sample - 1 >= TRYST_EAGER_SAMPLES || !choice->samples[receipt.sample - 1].class)
        return false;
    struct tryst_eager_sample *sample = &choice->samples[receipt.sample - 1];
    struct tryst_eager_class *class = sample->class;
    choice->takes_offers = receipt.takes_offers;
    uint64_t time = time_taken(choice, sample, receipt.work);
    if (sample->method != TRYST_EAGER_COPY) /* these take longer ways, which are not timed */
        time += time / 8;
    tryst_chooser_learn(&class->chooser, sample->method, time, sample->size, 1);
    class->best = tryst_chooser_best(&class->chooser, methods_for(choice, true));
    class->best_copy = tryst_chooser_best(&class->chooser, COPIES);
    sample->class = nullptr;
    choice->receipts_due--;
    return true;
}

void tryst_eager_choice_free(struct tryst_eager_choice *choice)
{
    free(choice->classes);
}

static uint64_t timed_copy(void *to, const void *from, size_t size, bool past_cache)
{
    uint64_t start = tryst_now();
    if (past_cache)
        tryst_copy_past_cache(to, from, size);
    else
        memcpy(to, from, size);
    atomic_thread_fence(memory_order_seq_cst); /* the stores are the slow part */
    return tryst_now() - start;
}

uint64_t tryst_timed_pack(struct tryst_buffer *buffer, size_t offset, void *to, size_t size,
                          bool past_cache)
{
    if (!buffer->layout)
        return timed_copy(to, buffer->base + offset, size, past_cache);
    alignas(TRYST_LINE) char scratch[SCRATCH_SIZE];
    uint64_t time = 0;
    for (size_t done = 0; done < size; done += sizeof scratch) {
        size_t part = tryst_min(size - done, sizeof scratch);
        tryst_buffer_pack(buffer, offset + done, scratch, part);
        time += timed_copy((char *) to + done, scratch, part, past_cache);
    }
    return time;
}

uint64_t tryst_timed_unpack(struct tryst_buffer *buffer, size_t offset, const void *from,
                            size_t size)
{
    if (!buffer->layout)
        return timed_copy(buffer->base + offset, from, size, false);
    alignas(TRYST_LINE) char scratch[SCRATCH_SIZE];
    uint64_t time = 0;
    for (size_t done = 0; done < size; done += sizeof scratch) {
        size_t part = tryst_min(size - done, sizeof scratch);
        time += timed_copy(scratch, (const char *) from + done, part, false);
        tryst_buffer_unpack(buffer, offset + done, scratch, part);
    }
    return time;
}

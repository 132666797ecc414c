#include "store_choice.h"

#include <stdatomic.h>

#include "tryst/counters.h"

enum {
    SMALLEST_CLASS = 13, /* log2 of the size; below it the clock would cost more than it finds */
    BOTH_METHODS = 3,
    /* Each of a buffer's two slots must have been written and read by the method. */
    CALLS_TO_SETTLE = 3
};

static struct tryst_chooser choosers[TRYST_COLL_KINDS][TRYST_COLL_SIZE_CLASSES];

struct tryst_store_choice tryst_store_choice_begin(struct tryst_coll_buffer *first, bool is_first,
                                                   enum tryst_coll_kind kind, size_t size)
{
    if (size >> SMALLEST_CLASS == 0)
        return (struct tryst_store_choice){};
    size_t class = tryst_min(63 - (size_t) __builtin_clzll(size) - SMALLEST_CLASS,
                             TRYST_COLL_SIZE_CLASSES - 1);
    _Atomic bool *published = &first->past_cache[kind][class];
    struct tryst_store_choice choice = {atomic_load_explicit(published, memory_order_relaxed),
                                        is_first ? &choosers[kind][class] : nullptr, published,
                                        size, 0};
    tryst_counters.past_cache_collectives += choice.past_cache;
    tryst_store_choice_resume(&choice);
    return choice;
}

void tryst_store_choice_end(struct tryst_store_choice *choice)
{
    struct tryst_chooser *chooser = choice->chooser;
    if (!chooser)
        return;
    tryst_store_choice_pause(choice);
    if (chooser->run_length > CALLS_TO_SETTLE)
        tryst_chooser_learn(chooser, choice->past_cache, choice->work, choice->size, 1);
    bool next = tryst_chooser_pick(chooser, BOTH_METHODS);
    if (next != choice->past_cache) /* the others keep the line otherwise */
        atomic_store_explicit(choice->published, next, memory_order_relaxed);
}

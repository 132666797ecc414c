#include "cells.h"

#include "pt2pt/eager_choice.h"

enum {
    /* Looking at cells costs a trip between cores, but one for all of them. */
    RECLAIM_AT = 8,
    SMALLEST_CLASS = 10, /* log2 of the size */
    BOTH_METHODS = 3,
    UNTIMED_RUN = 31
};

static_assert(TRYST_COLL_CELLS == 64, "a word has a bit for each");

static bool is_released(const struct tryst_coll_cell *cell, unsigned readers)
{
    for (unsigned reader = 0; reader < readers; reader++)
        if (atomic_load_explicit(&cell->unread[reader], memory_order_acquire))
            return false;
    return true;
}

static void learn(const struct tryst_cell_use *use, uint64_t readers_work)
{
    struct tryst_store_choice *choice = use->timed_for;
    uint64_t time = use->work + readers_work * use->readers;
    if (use->past_cache) /* the data takes a longer way, which is not timed */
        time += time / 8;
    tryst_chooser_learn(&choice->chooser, use->past_cache, time, use->size, 1);
    choice->past_cache = tryst_chooser_best(&choice->chooser, BOTH_METHODS);
}

static void reclaim(struct tryst_cells *cells)
{
    for (uint64_t left = cells->busy; left; left &= left - 1)
        __builtin_prefetch(&cells->buffer->cells[__builtin_ctzll(left)]);
    for (uint64_t left = cells->busy; left; left &= left - 1) {
        unsigned index = (unsigned) __builtin_ctzll(left);
        struct tryst_cell_use *use = &cells->uses[index];
        if (!is_released(&cells->buffer->cells[index], use->readers))
            continue;
        if (use->timed_for)
            learn(use, cells->buffer->cells[index].work);
        *use = (struct tryst_cell_use){};
        cells->busy &= ~(UINT64_C(1) << index);
    }
}

static unsigned count_held(const struct tryst_cells *cells, const void *holder, uint64_t *held)
{
    unsigned count = 0;
    for (uint64_t left = *held; left; left &= left - 1) {
        unsigned index = (unsigned) __builtin_ctzll(left);
        if (cells->uses[index].holder == holder)
            count++;
        else
            *held &= ~(UINT64_C(1) << index);
    }
    return count;
}

int tryst_cells_take(struct tryst_cells *cells, const void *holder, uint64_t *held, unsigned most)
{
    if (__builtin_popcountll(cells->busy) >= RECLAIM_AT || count_held(cells, holder, held) >= most)
        reclaim(cells);
    if (count_held(cells, holder, held) >= most || !~cells->busy)
        return TRYST_NO_CELL;
    int cell = __builtin_ctzll(~cells->busy); /* the same few, which stay in the cache */
    cells->busy |= UINT64_C(1) << cell;
    cells->uses[cell].holder = holder;
    *held |= UINT64_C(1) << cell;
    return cell;
}

static void choose_stores(struct tryst_cell_use *use, struct tryst_store_choices *choices)
{
    size_t log2 = 63 - (size_t) __builtin_clzll(use->size);
    if (log2 < SMALLEST_CLASS)
        return;
    struct tryst_store_choice *choice =
        &choices->classes[tryst_min(log2 - SMALLEST_CLASS, TRYST_STORE_CLASSES - 1)];
    if (choice->untimed_left) {
        choice->untimed_left--;
        use->past_cache = choice->past_cache;
        return;
    }
    use->timed_for = choice;
    use->past_cache = tryst_chooser_pick(&choice->chooser, BOTH_METHODS);
    if (!choice->chooser.on_trial) {
        choice->untimed_left = UNTIMED_RUN;
        tryst_chooser_count(&choice->chooser, use->past_cache, UNTIMED_RUN);
    }
}

void tryst_cells_fill(struct tryst_cells *cells, int cell, unsigned readers,
                      struct tryst_store_choices *choices, struct tryst_data *data, size_t offset,
                      size_t size)
{
    struct tryst_cell_use *use = &cells->uses[cell];
    struct tryst_coll_cell *shared = &cells->buffer->cells[cell];
    struct tryst_buffer buffer = tryst_data_buffer(data);
    use->readers = readers;
    use->size = size;
    choose_stores(use, choices);
    for (unsigned reader = 0; reader < readers; reader++)
        atomic_store_explicit(&shared->unread[reader], true, memory_order_relaxed);
    if (use->timed_for)
        use->work = tryst_timed_pack(&buffer, offset, shared->data, size, use->past_cache);
    else
        tryst_buffer_pack_in_steps(&buffer, offset, shared->data, size, use->past_cache);
}

void tryst_cells_forget(struct tryst_cells *cells)
{
    for (unsigned cell = 0; cell < TRYST_COLL_CELLS; cell++)
        cells->uses[cell].timed_for = nullptr;
}

#include "cells.h"

#include <sys/mman.h>

#include "pt2pt/eager_choice.h"

enum {
    /* Looking at cells costs a trip between cores, but one for all of them. */
    RECLAIM_AT = 8,
    SMALLEST_CLASS = 10, /* log2 of the size */
    IN_CELLS = 1 << TRYST_STORE_IN_CELL | 1 << TRYST_STORE_PAST_CACHE,
    ALL_METHODS = IN_CELLS | 1 << TRYST_STORE_IN_RECORD,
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
    tryst_chooser_learn(&choice->chooser, use->method, time, use->size, 1);
    choice->best = tryst_chooser_best(&choice->chooser, ALL_METHODS);
    choice->best_in_cell = tryst_chooser_best(&choice->chooser, IN_CELLS);
}

static void free_cell(struct tryst_cells *cells, unsigned index)
{
    cells->uses[index] = (struct tryst_cell_use){};
    cells->busy &= ~(UINT64_C(1) << index);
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
        free_cell(cells, index);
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

static void choose_method(struct tryst_cell_use *use, struct tryst_store_choices *choices,
                          bool fits_record)
{
    size_t log2 = 63 - (size_t) __builtin_clzll(use->size);
    if (log2 < SMALLEST_CLASS)
        return;
    struct tryst_store_choice *choice =
        &choices->classes[tryst_min(log2 - SMALLEST_CLASS, TRYST_STORE_CLASSES - 1)];
    if (choice->untimed_left) {
        choice->untimed_left--;
        use->method = fits_record ? choice->best : choice->best_in_cell;
        return;
    }
    use->timed_for = choice;
    use->method = tryst_chooser_pick(&choice->chooser, fits_record ? ALL_METHODS : IN_CELLS);
    if (!choice->chooser.on_trial) {
        choice->untimed_left = UNTIMED_RUN;
        tryst_chooser_count(&choice->chooser, use->method, UNTIMED_RUN);
    }
}

int tryst_cells_choose(struct tryst_cells *cells, int cell, struct tryst_store_choices *choices,
                       size_t size, unsigned readers, bool fits_record)
{
    struct tryst_cell_use *use = &cells->uses[cell];
    use->readers = readers;
    use->size = size;
    choose_method(use, choices, fits_record);
    if (use->method != TRYST_STORE_IN_RECORD) {
        bool past_cache = use->method == TRYST_STORE_PAST_CACHE;
        if (past_cache != cells->were_past_cache[cell]) /* its lines are as the other left them */
            use->timed_for = nullptr;
        cells->were_past_cache[cell] = past_cache;
    } else if (!use->timed_for) {
        free_cell(cells, (unsigned) cell);
        return TRYST_NO_CELL;
    }
    for (unsigned reader = 0; reader < readers; reader++)
        atomic_store_explicit(&cells->buffer->cells[cell].unread[reader], true,
                              memory_order_relaxed);
    return cell;
}

void tryst_cells_store(struct tryst_cells *cells, int cell, void *to, struct tryst_data *data,
                       size_t offset)
{
    struct tryst_cell_use *use = &cells->uses[cell];
    struct tryst_buffer buffer = tryst_data_buffer(data);
    bool past_cache = use->method == TRYST_STORE_PAST_CACHE;
    if (use->timed_for)
        use->work = tryst_timed_pack(&buffer, offset, to, use->size, past_cache);
    else
        tryst_buffer_pack_in_steps(&buffer, offset, to, use->size, past_cache);
}

void tryst_cells_populate(struct tryst_cells *cells)
{
    if (!cells->is_populated)
        madvise(cells->buffer, sizeof *cells->buffer, MADV_POPULATE_WRITE);
    cells->is_populated = true;
}

/* A rank's collective buffer: cells of shared memory that it writes, and others of its node read.
 *
 * A cell belongs to one send, from when it is filled until all its readers have released it. A
 * record tells them of it. Some cells are timed on both sides, which decides for each reader and
 * size whether to write past the cache: that reaches a distant core several times faster. */
#ifndef TRYST_COLL_CELLS_H
#define TRYST_COLL_CELLS_H

#include <stdatomic.h>

#include "datatype/data.h"
#include "tryst/chooser.h"
#include "tryst/shm_layout.h"

enum { TRYST_NO_CELL = -1, TRYST_STORE_CLASSES = 6 };

/* For one reader, by size. Zero at first. */
struct tryst_store_choices {
    struct tryst_store_choice {
        unsigned untimed_left;
        bool past_cache;
        struct tryst_chooser chooser;
    } classes[TRYST_STORE_CLASSES];
};

/* The writer's view. All but the buffer is zero at first. */
struct tryst_cells {
    struct tryst_coll_buffer *buffer; /* NULL if the rank is alone on its node */
    uint64_t busy;
    struct tryst_cell_use {
        const void *holder;
        unsigned readers;
        bool past_cache;
        struct tryst_store_choice *timed_for; /* NULL if it is not timed */
        uint64_t work;
        size_t size;
    } uses[TRYST_COLL_CELLS];
};

/* `held` has a bit for each cell that the holder took, and loses those that are free again. Returns
 * TRYST_NO_CELL if the holder has `most` already, or there is none. */
int tryst_cells_take(struct tryst_cells *cells, const void *holder, uint64_t *held, unsigned most);
void tryst_cells_fill(struct tryst_cells *cells, int cell, unsigned readers,
                      struct tryst_store_choices *choices, struct tryst_data *data, size_t offset,
                      size_t size);
/* Before the choices are freed. */
void tryst_cells_forget(struct tryst_cells *cells);

static inline void tryst_cell_release(struct tryst_coll_cell *cell, unsigned reader)
{
    atomic_store_explicit(&cell->unread[reader], false, memory_order_release);
}

#endif

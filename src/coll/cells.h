/* A rank's collective buffer: cells of shared memory that it writes, and others of its node read.
 *
 * A cell belongs to one send, from when it is filled until all its readers have released it. A
 * record tells them of it. Some pieces are timed on both sides, which picks the method for each
 * size. For a piece in a record, a cell only takes the reader's time. */
#ifndef TRYST_COLL_CELLS_H
#define TRYST_COLL_CELLS_H

#include <stdatomic.h>

#include "datatype/data.h"
#include "tryst/chooser.h"
#include "tryst/shm_layout.h"

enum { TRYST_NO_CELL = -1, TRYST_STORE_CLASSES = 6 };

enum tryst_store_method {
    TRYST_STORE_IN_CELL,
    TRYST_STORE_PAST_CACHE, /* in a cell; it reaches a distant core several times faster */
    TRYST_STORE_IN_RECORD   /* in lines that the writer has just read, if the two take turns */
};

/* By size. Zero at first. */
struct tryst_store_choices {
    struct tryst_store_choice {
        unsigned untimed_left;
        enum tryst_store_method best, best_in_cell;
        struct tryst_chooser chooser;
    } classes[TRYST_STORE_CLASSES];
};

/* The writer's view. All but the buffer is zero at first. */
struct tryst_cells {
    struct tryst_coll_buffer *buffer; /* NULL if the rank is alone on its node */
    bool is_populated;
    uint64_t busy;
    bool were_past_cache[TRYST_COLL_CELLS];
    struct tryst_cell_use {
        const void *holder;
        unsigned readers;
        enum tryst_store_method method;
        struct tryst_store_choice *timed_for; /* NULL if it is not timed */
        uint64_t work;
        size_t size;
    } uses[TRYST_COLL_CELLS];
    /* For near readers and for distant ones. One for each reader would always be on trial. */
    struct tryst_store_choices choices[2];
};

/* `held` has a bit for each cell that the holder took, and loses those that are free again. Returns
 * TRYST_NO_CELL if the holder has `most` already, or there is none. */
int tryst_cells_take(struct tryst_cells *cells, const void *holder, uint64_t *held, unsigned most);
/* For a cell that was just taken. Returns it; or TRYST_NO_CELL if the piece has no use for it. */
int tryst_cells_choose(struct tryst_cells *cells, int cell, struct tryst_store_choices *choices,
                       size_t size, unsigned readers, bool fits_record);
/* `to` is the cell's data, or the room in a record. */
void tryst_cells_store(struct tryst_cells *cells, int cell, void *to, struct tryst_data *data,
                       size_t offset);
/* A rank that reads long data will soon write some, and pages cost least all at once. */
void tryst_cells_populate(struct tryst_cells *cells);

static inline void tryst_cell_release(struct tryst_coll_cell *cell, unsigned reader)
{
    atomic_store_explicit(&cell->unread[reader], false, memory_order_release);
}

#endif

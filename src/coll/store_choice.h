/* Chooses whether a collective writes its buffers past the cache. On some processors that reaches a
 * distant core several times faster.
 *
 * A rank gains by how the others write, so all must change at once. The first member times its own
 * work, without its waits, and leaves its choice for the next call where the others read it. One
 * that reads too early only spoils a sample. */
#ifndef TRYST_COLL_STORE_CHOICE_H
#define TRYST_COLL_STORE_CHOICE_H

#include "tryst/chooser.h"
#include "tryst/shm_layout.h"

/* One call's. All zero, it stores plainly and times nothing. */
struct tryst_store_choice {
    bool past_cache;
    struct tryst_chooser *chooser; /* in the first member */
    _Atomic bool *published;
    size_t size;
    uint64_t work; /* less the present time, while it works */
};

struct tryst_store_choice tryst_store_choice_begin(struct tryst_coll_buffer *first, bool is_first,
                                                   enum tryst_coll_kind kind, size_t size);
/* For a call that has succeeded. */
void tryst_store_choice_end(struct tryst_store_choice *choice);

static inline void tryst_store_choice_pause(struct tryst_store_choice *choice)
{
    if (choice->chooser)
        choice->work += tryst_now();
}

static inline void tryst_store_choice_resume(struct tryst_store_choice *choice)
{
    if (choice->chooser)
        choice->work -= tryst_now();
}

#endif

/* Decides what a rank does when a poll finds nothing: spin, let others run, or sleep.
 *
 * It learns whether others want this core from how long a yield takes, which covers affinity masks,
 * other jobs and other programs alike. */
#ifndef TRYST_PATIENCE_H
#define TRYST_PATIENCE_H

#include "tryst/support.h"

struct tryst_patience {
    unsigned empty_polls; /* in a row */
    unsigned crowding;    /* quick yields still to be seen before the core counts as our own */
    uint64_t idle_since;  /* 0 until the clock was read */
    uint64_t now;         /* as last read */
    uint64_t given_away;  /* since then, to other processes */
    uint64_t sleep_after, longest_yield, no_yield_until;
};

enum tryst_idleness {
    TRYST_SPINNING, /* poll again */
    TRYST_IDLE,     /* it read the clock, and may have yielded: a good time for rare chores */
    TRYST_DROWSY    /* sleep, if the caller may */
};

struct tryst_patience tryst_patience_for(unsigned ranks_on_node);

static inline void tryst_patience_restart(struct tryst_patience *patience)
{
    patience->empty_polls = 0;
    patience->idle_since = 0;
}

/* After an empty poll; `weight` is its cost in polls of shared memory. A caller that blocks, and so
 * may sleep, gives its own way to yield. */
enum tryst_idleness tryst_patience_wait(struct tryst_patience *patience, unsigned weight,
                                        void (*blocking_yield)(void));

/* How long to sleep at most, in case nothing announces what the rank waits for. */
struct timespec tryst_patience_nap(const struct tryst_patience *patience, bool restless);

#endif

/* Decides whether a nonblocking send may wait for the next progress call, to share a frame with
 * those after it.
 *
 * The first of a burst never waits. The others wait only while the program has a habit of turning
 * to MPI right after its bursts. The first time that it computes instead, waiting stops, and it
 * starts again only after many prompt bursts in a row: twice as many after each relapse. */
#ifndef TRYST_BURST_H
#define TRYST_BURST_H

#include "tryst/support.h"

/* The whole program's. */
struct tryst_habits {
    uint64_t round;     /* counts progress calls that ended a run of sends */
    uint64_t last_send; /* 0 if there was none in this round */
    bool in_burst;      /* some send of this round was not the first to its peer */
    unsigned probation; /* prompt bursts still to be seen before sends wait again */
    unsigned sentence;
};

/* One peer's. */
struct tryst_burst {
    uint64_t round;
    size_t waiting_bytes;
};

struct tryst_habits tryst_habits_unknown(void);
bool tryst_burst_may_wait(struct tryst_habits *habits, struct tryst_burst *burst, size_t size,
                          size_t frame_size, uint64_t now);
/* For a progress call, if `last_send` is set. */
void tryst_habits_end_round(struct tryst_habits *habits, uint64_t now);

#endif

/* Decides whether a nonblocking send may wait for the next poll, to share a frame with those after
 * it.
 *
 * A burst is a run of sends to one peer with no poll between them. Its first never waits, nor does
 * one that fills a frame. The others, its followers, wait while a timer is set that has the
 * progress thread send them if no poll comes. That timer can cost as much as several sends, so it
 * is set only after so many followers, and then serves all bursts until it is due. */
#ifndef TRYST_COALESCING_H
#define TRYST_COALESCING_H

#include "tryst/util.h"

constexpr uint64_t TRYST_LONGEST_HOLD = 120 * TRYST_MICROSECOND;
constexpr unsigned TRYST_FOLLOWERS_PER_TIMER = 8;

/* The whole program's. Zero at first. */
struct tryst_coalescing {
    uint64_t round;     /* counts the runs of sends that have ended */
    bool has_sends;     /* in this round */
    uint64_t due;       /* when the timer is to expire */
    unsigned followers; /* since it was set, or since a pause */
    uint64_t last_follower;
};

/* One peer's. Zero at first. */
struct tryst_burst {
    uint64_t round; /* the one after its last send's */
    size_t waiting_bytes;
};

/* It reads the clock only for a follower. If it returns true, set the timer for `due`. */
bool tryst_burst_may_wait(struct tryst_coalescing *coalescing, struct tryst_burst *burst,
                          size_t size, size_t frame_size, uint64_t (*clock)(void));

/* For a poll, if `has_sends` is set. */
static inline void tryst_coalescing_end_round(struct tryst_coalescing *coalescing)
{
    coalescing->round++;
    coalescing->has_sends = false;
}

#endif

/* Decides what a rank does when a poll finds nothing: spin, let others run, or sleep.
 *
 * It learns whether others want this core from how long a yield takes, which covers affinity masks,
 * other jobs and other programs alike. */
#ifndef TRYST_WAIT_POLICY_H
#define TRYST_WAIT_POLICY_H

#include "tryst/util.h"

constexpr uint64_t TRYST_LONGEST_SLEEP = 100 * TRYST_MILLISECOND;
/* While something may need a poll without ringing a bell. */
constexpr uint64_t TRYST_LONGEST_RESTLESS_SLEEP = 200 * TRYST_MICROSECOND;

struct tryst_wait_policy {
    unsigned empty_polls; /* in a row */
    unsigned polls_per_look;
    unsigned crowding;    /* quick yields still to be seen before the core counts as our own */
    uint32_t slow_yields; /* a bit for each of the last yields */
    uint64_t idle_since;  /* 0 until the clock was read */
    uint64_t now;         /* as last read */
    uint64_t given_away;  /* since then, to other processes */
    uint64_t sleep_after, longest_yield, no_yield_until;
    /* Each rank has a core, and it is its own threads that crowd it. The one that runs at the peer
     * may well be this one's partner, and answer sooner than a switch would take. */
    bool spins_first;
    bool lacks_cores; /* more ranks than cores share its own */
};

enum tryst_idleness {
    TRYST_SPINNING,    /* poll again */
    TRYST_IDLE,        /* it read the clock, and may have yielded: a good time for periodic work */
    TRYST_SHOULD_SLEEP /* sleep, if the caller may */
};

struct tryst_wait_policy tryst_wait_policy_for(unsigned ranks_on_node, struct tryst_crowd crowd,
                                               bool threaded);

static inline void tryst_wait_policy_restart(struct tryst_wait_policy *policy)
{
    policy->empty_polls = 0;
    policy->idle_since = 0;
}

enum tryst_idleness tryst_wait_policy_look(struct tryst_wait_policy *policy, bool may_sleep,
                                           void (*yield)(void));

/* After an empty poll; `weight` is its cost in polls of shared memory. `yield` lets go of the
 * caller's locks meanwhile. */
static inline enum tryst_idleness tryst_wait_policy_wait(struct tryst_wait_policy *policy,
                                                         unsigned weight, bool may_sleep,
                                                         void (*yield)(void))
{
    policy->empty_polls += weight;
    return policy->empty_polls < policy->polls_per_look
               ? TRYST_SPINNING
               : tryst_wait_policy_look(policy, may_sleep, yield);
}

/* Whether others keep wanting this core. An interrupt or the progress thread makes one yield slow,
 * and a rank that is kept busy may not yield again for long. */
static inline bool tryst_wait_policy_is_crowded(const struct tryst_wait_policy *policy)
{
    enum { SLOW_YIELDS_OF_A_CROWD = 8 };
    return policy->lacks_cores || __builtin_popcount(policy->slow_yields) >= SLOW_YIELDS_OF_A_CROWD;
}

/* How long to sleep at most, in case nothing announces what the rank waits for. */
struct timespec tryst_wait_policy_sleep_time(const struct tryst_wait_policy *policy, bool restless);

#endif

#include "patience.h"

#include <sched.h>
#include <unistd.h>

#include "quota.h"

enum { POLLS_PER_LOOK = 256, QUICK_YIELDS = 32, YIELD_PAUSE = 8, TURNS_AWAITED = 4 };

#define YIELD_AFTER (10 * TRYST_MICROSECOND)
#define SLOW_YIELD (1500) /* nanoseconds: another process ran meanwhile */
#define TIME_SLICE TRYST_MILLISECOND
#define SLEEP_AFTER (2 * TRYST_MILLISECOND)
#define SLEEP_AFTER_UNDER_QUOTA (50 * TRYST_MICROSECOND)
#define SHORTEST_NAP (200 * TRYST_MICROSECOND)
#define LONGEST_NAP (100 * TRYST_MILLISECOND)
#define LONGEST_RESTLESS_NAP TRYST_MILLISECOND

struct tryst_patience tryst_patience_for(unsigned ranks_on_node)
{
    /* Under a quota, yields are quick and yet spinning takes time from those who work. */
    bool rationed = tryst_quota_is_below(ranks_on_node, "/proc/self/cgroup", "/sys/fs/cgroup");
    size_t ranks_per_core = ranks_on_node / (size_t) sysconf(_SC_NPROCESSORS_ONLN);
    return (struct tryst_patience){.longest_yield = TIME_SLICE * tryst_max(ranks_per_core, 1),
                                   .sleep_after = rationed ? SLEEP_AFTER_UNDER_QUOTA : SLEEP_AFTER};
}

static void yield(struct tryst_patience *patience, void (*blocking_yield)(void))
{
    uint64_t before = patience->now;
    if (blocking_yield)
        blocking_yield();
    else
        sched_yield();
    uint64_t now = tryst_now(), away = now - before;
    if (away > SLOW_YIELD) {
        patience->crowding = QUICK_YIELDS;
        patience->given_away += away;
    } else if (patience->crowding) {
        patience->crowding--;
    }
    /* A process that computes keeps the core for a whole time slice, but a sleeper that is woken
     * gets it back at once. */
    if (away > patience->longest_yield)
        patience->no_yield_until = now + tryst_min(YIELD_PAUSE * away, LONGEST_NAP);
}

enum tryst_idleness tryst_patience_wait(struct tryst_patience *patience, unsigned weight,
                                        void (*blocking_yield)(void))
{
    patience->empty_polls += weight;
    if (!patience->crowding && patience->empty_polls < POLLS_PER_LOOK)
        return TRYST_SPINNING;
    patience->empty_polls = 0;
    patience->now = tryst_now();
    if (!patience->idle_since) {
        patience->idle_since = patience->now;
        patience->given_away = 0;
    }

    uint64_t idle = patience->now - patience->idle_since;
    if (blocking_yield && patience->now < patience->no_yield_until)
        return idle > YIELD_AFTER ? TRYST_DROWSY : TRYST_IDLE;
    /* Waiting for ranks that wait their turn on a core is no reason to sleep. */
    bool drowsy = idle > patience->sleep_after + tryst_min(patience->given_away,
                                                           TURNS_AWAITED * patience->longest_yield);
    if (patience->crowding || idle > YIELD_AFTER)
        yield(patience, blocking_yield);
    return drowsy && patience->idle_since ? TRYST_DROWSY : TRYST_IDLE;
}

struct timespec tryst_patience_nap(const struct tryst_patience *patience, bool restless)
{
    uint64_t nap = tryst_max((patience->now - patience->idle_since) / 4, SHORTEST_NAP);
    return (struct timespec){
        .tv_nsec = (long) tryst_min(nap, restless ? LONGEST_RESTLESS_NAP : LONGEST_NAP)};
}

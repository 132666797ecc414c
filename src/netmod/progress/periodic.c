#include "periodic.h"

constexpr uint64_t ROUND_INTERVAL = 250 * TRYST_MILLISECOND;

static void look_for_failures(struct tryst_peers *peers, uint64_t elapsed)
{
    if (peers->poller->network)
        tryst_network_check_descriptors(peers->poller->network, elapsed);
    tryst_detector_advance(peers->detector, elapsed);
}

static void make_round(struct tryst_periodic *periodic, struct tryst_peers *peers, uint64_t elapsed,
                       unsigned waits_ended, const struct tryst_goal *goal)
{
    bool was_away = elapsed > 4 * ROUND_INTERVAL; /* outside MPI */
    bool waiting = !was_away && waits_ended == periodic->waits_ended;
    uint64_t limit = tryst_settings()->stuck_after, before = periodic->waited;
    periodic->waits_ended = waits_ended;
    periodic->waited = waiting ? before + elapsed : 0;
    look_for_failures(peers, was_away ? ROUND_INTERVAL : elapsed);
    tryst_coll_tick(&peers->coll);
    if (limit && before < limit && periodic->waited >= limit)
        tryst_stuck_print(peers, goal, periodic->waited);
    if (waiting && !peers->finalizing)
        tryst_check_posted_receives();
}

/* Calls from other jobs are rare, and looking costs a system call: look once a clock tick. */
bool tryst_periodic_work(struct tryst_periodic *periodic, struct tryst_peers *peers, bool at_once,
                         unsigned waits_ended, const struct tryst_goal *goal)
{
    uint64_t now = tryst_read_clock(CLOCK_MONOTONIC_COARSE);
    if (!at_once && now == periodic->last_tick && LIST_EMPTY(&peers->directory->calls))
        return false;
    periodic->last_tick = now;
    bool any = tryst_directory_poll(peers->directory); /* first: a job may have given notice */
    uint64_t elapsed = now - periodic->last_round;
    if (elapsed >= ROUND_INTERVAL) {
        periodic->last_round = now;
        make_round(periodic, peers, elapsed, waits_ended, goal);
    }
    return any;
}

/* What a rank sees to now and then while it polls: calls from other jobs, peers that do not answer,
 * and a wait that does not end. */
#include "module.h"

#define ROUND_INTERVAL (250 * TRYST_MILLISECOND)

static void make_round(uint64_t now, unsigned achievements)
{
    static uint64_t last_round;
    static unsigned achievements_then;
    uint64_t elapsed = now - last_round;
    if (elapsed < ROUND_INTERVAL)
        return;
    bool was_away = elapsed > 4 * ROUND_INTERVAL; /* outside MPI */
    bool waiting = !was_away && achievements == achievements_then;
    last_round = now;
    achievements_then = achievements;
    if (tryst.network)
        tryst_network_watch(tryst.network, was_away ? ROUND_INTERVAL : elapsed);
    tryst_stuck_note(elapsed, !waiting);
    if (waiting && !tryst.finalizing)
        tryst_absentees_look();
    else
        tryst_absentees_forget();
}

/* Calls from other jobs are rare, and looking costs a system call: look once a clock tick. */
bool tryst_chores_do(bool at_once, unsigned achievements)
{
    static long last_tick;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (!at_once && now.tv_nsec == last_tick && LIST_EMPTY(&tryst.directory.calls))
        return false;
    last_tick = now.tv_nsec;
    make_round((uint64_t) now.tv_sec * TRYST_SECOND + (uint64_t) now.tv_nsec, achievements);
    return tryst_directory_poll(&tryst.directory);
}

#include "patience.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLLS_PER_LOOK = 256, QUICK_YIELDS = 32, YIELD_PAUSE = 8 };

#define YIELD_AFTER (10 * TRYST_MICROSECOND)
#define SLOW_YIELD (1500) /* nanoseconds: another process ran meanwhile */
#define TIME_SLICE TRYST_MILLISECOND
#define SLEEP_AFTER (2 * TRYST_MILLISECOND)
#define SLEEP_AFTER_UNDER_QUOTA (50 * TRYST_MICROSECOND)
#define SHORTEST_NAP (200 * TRYST_MICROSECOND)
#define LONGEST_NAP (100 * TRYST_MILLISECOND)
#define LONGEST_RESTLESS_NAP TRYST_MILLISECOND

static bool read_line(const char *path, const char *start, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, size, file))
        found = strncmp(line, start, strlen(start)) == 0;
    if (file)
        fclose(file);
    return found;
}

/* Under a cgroup's quota, yields are quick and yet spinning takes time from those who work. */
static bool quota_is_below(unsigned cores)
{
    char group[1024], path[sizeof group + 32], limit[64];
    if (!read_line("/proc/self/cgroup", "0::", group, sizeof group))
        return false;
    group[strcspn(group, "\n")] = '/';
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group + strlen("0::"));
        if (!read_line(path, "", limit, sizeof limit))
            continue;
        char *period;
        unsigned long quota = strtoul(limit, &period, 10);
        if (quota && quota < cores * strtoul(period, NULL, 10))
            return true;
    }
    return false;
}

struct tryst_patience tryst_patience_for(unsigned ranks_on_node)
{
    size_t ranks_per_core = ranks_on_node / (size_t) sysconf(_SC_NPROCESSORS_ONLN);
    return (struct tryst_patience){
        .longest_yield = TIME_SLICE * tryst_max(ranks_per_core, 1),
        .sleep_after = quota_is_below(ranks_on_node) ? SLEEP_AFTER_UNDER_QUOTA : SLEEP_AFTER};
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
    bool drowsy =
        idle > patience->sleep_after + tryst_min(patience->given_away, 4 * patience->longest_yield);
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

#include "wait_policy.h"

#include "quota.h"

enum { POLLS_PER_LOOK = 256, QUICK_YIELDS = 32, YIELD_PAUSE = 8, TURNS_AWAITED = 4 };

constexpr uint64_t YIELD_AFTER = 10 * TRYST_MICROSECOND;
#define SLOW_YIELD (1500) /* nanoseconds: another process ran meanwhile */
constexpr uint64_t TIME_SLICE = TRYST_MILLISECOND;
constexpr uint64_t SLEEP_AFTER = 2 * TRYST_MILLISECOND;
constexpr uint64_t SLEEP_AFTER_UNDER_QUOTA = 50 * TRYST_MICROSECOND;
constexpr uint64_t SHORTEST_SLEEP = 200 * TRYST_MICROSECOND;

struct tryst_wait_policy tryst_wait_policy_for(unsigned ranks_on_node, struct tryst_crowd crowd,
                                               bool threaded)
{
    /* Under a quota, yields are quick and yet spinning takes time from those who work. */
    bool rationed = tryst_quota_is_below(ranks_on_node, "/proc/self/cgroup", "/sys/fs/cgroup");
    size_t ranks_per_core = crowd.ranks / crowd.cores;
    return (struct tryst_wait_policy){.polls_per_look = POLLS_PER_LOOK,
                                      .longest_yield = TIME_SLICE * tryst_max(ranks_per_core, 1),
                                      .sleep_after =
                                          rationed ? SLEEP_AFTER_UNDER_QUOTA : SLEEP_AFTER,
                                      .spins_first = threaded && crowd.ranks <= crowd.cores,
                                      .lacks_cores = crowd.ranks > crowd.cores};
}

/* If both sides gave up as soon, their threads would go round for ever and never run in pairs. So
 * now and then, as the clock has it, one waits for the peer to come round. */
static void plan_spinning(struct tryst_wait_policy *policy, uint64_t now)
{
    enum { WAITS_PER_LONG_ONE = 7, LONG_WAIT = 12 * POLLS_PER_LOOK };
    if (!policy->crowding)
        policy->polls_per_look = POLLS_PER_LOOK;
    else if (!policy->spins_first)
        policy->polls_per_look = 0;
    else
        policy->polls_per_look = now % WAITS_PER_LONG_ONE ? POLLS_PER_LOOK / 2 : LONG_WAIT;
    policy->empty_polls = policy->crowding ? policy->polls_per_look : 0; /* only a new wait spins */
}

static void time_yield(struct tryst_wait_policy *policy, void (*yield)(void))
{
    uint64_t before = policy->now;
    yield();
    uint64_t now = tryst_now(), away = now - before;
    policy->slow_yields = policy->slow_yields << 1 | (away > SLOW_YIELD);
    if (away > SLOW_YIELD) {
        policy->crowding = QUICK_YIELDS;
        policy->given_away += away;
    } else if (policy->crowding) {
        policy->crowding--;
    }
    plan_spinning(policy, now);
    /* A process that computes keeps the core for a whole time slice, but a sleeper that is woken
     * gets it back at once. */
    if (away > policy->longest_yield)
        policy->no_yield_until = now + tryst_min(YIELD_PAUSE * away, TRYST_LONGEST_SLEEP);
}

enum tryst_idleness tryst_wait_policy_look(struct tryst_wait_policy *policy, bool may_sleep,
                                           void (*yield)(void))
{
    policy->empty_polls = 0;
    policy->now = tryst_now();
    if (!policy->idle_since) {
        policy->idle_since = policy->now;
        policy->given_away = 0;
    }

    uint64_t idle = policy->now - policy->idle_since;
    if (may_sleep && policy->now < policy->no_yield_until)
        return idle > YIELD_AFTER ? TRYST_SHOULD_SLEEP : TRYST_IDLE;
    /* Waiting for ranks that wait their turn on a core is no reason to sleep. */
    bool should_sleep =
        idle >
        policy->sleep_after + tryst_min(policy->given_away, TURNS_AWAITED * policy->longest_yield);
    if (policy->crowding || idle > YIELD_AFTER)
        time_yield(policy, yield);
    return should_sleep && policy->idle_since ? TRYST_SHOULD_SLEEP : TRYST_IDLE;
}

struct timespec tryst_wait_policy_sleep_time(const struct tryst_wait_policy *policy, bool restless)
{
    uint64_t sleep_time = tryst_max((policy->now - policy->idle_since) / 4, SHORTEST_SLEEP);
    return (struct timespec){
        .tv_nsec = (long) tryst_min(sleep_time,
                                    restless ? TRYST_LONGEST_RESTLESS_SLEEP : TRYST_LONGEST_SLEEP)};
}

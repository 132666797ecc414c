#include "background.h"

#include <errno.h>
#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "util/thread.h"

/* Waking the thread takes some microseconds from the program, and ten times that on some virtual
 * machines. So it measures that cost, and counts its times in it. A take-over is about three. */
enum {
    WAKINGS_BETWEEN_LOOKS = 300,
    WAKINGS_WORTH_SERVING = 30,
    WAKINGS_AFTER_WORK = 150,
    WAKINGS_AFTER_NOTHING = 3000
};

constexpr uint64_t LEAST_WAKING_COST = 4 * TRYST_MICROSECOND;
constexpr uint64_t MOST_WAKING_COST = 40 * TRYST_MICROSECOND;
constexpr uint64_t SHORTEST_INTERVAL = 50 * TRYST_MICROSECOND;

/* The thread's own. */
struct watch {
    struct tryst_background_turn turn; /* the last */
    uint64_t interval, taken_over_at;
    uint64_t waking_cost, time_used;
    unsigned polls_seen;
    bool is_second_look;
};

static struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t) (time / TRYST_SECOND), (long) (time % TRYST_SECOND)};
}

static void set_timer(int timer, uint64_t time)
{
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = timespec_of(time)},
                    nullptr);
}

void tryst_background_note_return(void *context)
{
    struct tryst_background *background = context;
    if (!background->has_taken_over)
        return;
    background->has_taken_over = false;
    background->setup.hand_back();
    uint64_t now = tryst_now();
    if (now >= background->worthwhile_at)
        background->earliest_look = now;
    set_timer(background->timer, tryst_max(now + SHORTEST_INTERVAL, background->earliest_look));
}

/* The timer may have expired since the caller read the clock. It then does so again at once. */
void tryst_background_hold_send(struct tryst_background *background, uint64_t due)
{
    bool has_expired = background->send_timer_state != TRYST_SEND_TIMER_NEEDED &&
                       atomic_exchange(&background->send_timer_state, TRYST_SEND_TIMER_NEEDED) ==
                           TRYST_SEND_TIMER_EXPIRED;
    if (has_expired || due != background->sends_due)
        set_timer(background->send_timer, due);
    background->sends_due = due;
}

/* The processor time that this thread has used since the last call. */
static uint64_t take_time_used(struct watch *watch)
{
    uint64_t before = watch->time_used;
    watch->time_used = tryst_read_clock(CLOCK_THREAD_CPUTIME_ID);
    return watch->time_used - before;
}

static void note_waking(struct watch *watch)
{
    uint64_t cost =
        tryst_min(tryst_max(take_time_used(watch), LEAST_WAKING_COST), MOST_WAKING_COST);
    watch->waking_cost = (3 * watch->waking_cost + cost) / 4;
}

static uint64_t longest_interval(const struct tryst_background *background,
                                 const struct watch *watch)
{
    return WAKINGS_BETWEEN_LOOKS * watch->waking_cost * background->setup.ranks_per_core;
}

static void plan_pause(struct tryst_background *background, struct watch *watch,
                       uint64_t turn_began)
{
    const uint64_t pauses[] = {[TRYST_NOTHING_PENDING] = WAKINGS_AFTER_NOTHING * watch->waking_cost,
                               [TRYST_PROGRAM_WAITS] = longest_interval(background, watch),
                               [TRYST_WORK_PENDING] = WAKINGS_AFTER_WORK * watch->waking_cost};
    if (!background->has_taken_over) {
        watch->taken_over_at = turn_began;
        background->earliest_look = background->worthwhile_at = UINT64_MAX;
    }
    if (watch->turn.has_served)
        background->worthwhile_at =
            watch->taken_over_at + WAKINGS_WORTH_SERVING * watch->waking_cost;
    background->earliest_look =
        tryst_min(background->earliest_look, watch->taken_over_at + pauses[watch->turn.outcome]);
}

static bool try_turn(struct tryst_background *background, struct watch *watch)
{
    const struct tryst_background_setup *setup = &background->setup;
    if (pthread_mutex_trylock(setup->gate))
        return false;
    bool has_lock = tryst_lock_try_borrow(setup->lock);
    if (has_lock) {
        uint64_t began = tryst_now();
        watch->turn = setup->take_turn();
        watch->interval = SHORTEST_INTERVAL;
        watch->is_second_look = false;
        plan_pause(background, watch, began);
        background->has_taken_over = true;
        tryst_lock_give_back(setup->lock, tryst_background_note_return, background);
        take_time_used(watch);
    }
    pthread_mutex_unlock(setup->gate);
    return has_lock;
}

static unsigned count_polls(const struct tryst_background *background)
{
    return atomic_load_explicit(background->setup.polls, memory_order_relaxed);
}

/* A program that is caught outside MPI gets a second look soon. */
static void plan_look(struct tryst_background *background, struct watch *watch)
{
    watch->turn.outcome = TRYST_PROGRAM_WAITS;
    watch->polls_seen = count_polls(background);
    watch->is_second_look = !watch->is_second_look && !tryst_lock_is_held(background->setup.lock);
    if (!watch->is_second_look)
        watch->interval = tryst_min(4 * watch->interval, longest_interval(background, watch));
    set_timer(background->timer,
              tryst_now() + (watch->is_second_look ? SHORTEST_INTERVAL : watch->interval));
}

static bool has_expired(const struct pollfd *timer)
{
    uint64_t expirations;
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the timer never blocks
    return timer->revents && read(timer->fd, &expirations, sizeof expirations) > 0;
}

enum { LOOK_TIMER, SEND_TIMER, TIMERS };

static void sleep_until_due(const struct tryst_background *background,
                            const struct tryst_background_turn *serving, bool *expired)
{
    struct pollfd watched[TIMERS + TRYST_WATCHED_MAX] = {
        [LOOK_TIMER] = {background->timer, POLLIN, 0},
        [SEND_TIMER] = {background->send_timer, POLLIN, 0}};
    struct timespec longest = timespec_of(serving ? serving->longest_sleep : 0);
    for (unsigned i = 0; i < TRYST_WATCHED_MAX; i++)
        watched[TIMERS + i] = (struct pollfd){serving ? serving->watched[i] : -1, POLLIN, 0};
    ppoll(watched, TRYST_COUNT_OF(watched), serving ? &longest : nullptr, nullptr);
    for (unsigned i = 0; i < TIMERS; i++)
        expired[i] = has_expired(&watched[i]);
}

/* Returns whether it has taken a turn. */
static bool release_sends(struct tryst_background *background, struct watch *watch)
{
    typeof_unqual(background->send_timer_state) state = TRYST_SEND_TIMER_IDLE;
    if (atomic_compare_exchange_strong(&background->send_timer_state, &state,
                                       TRYST_SEND_TIMER_EXPIRED) ||
        state == TRYST_SEND_TIMER_EXPIRED)
        return false;
    if (try_turn(background, watch))
        return true;
    set_timer(background->send_timer, tryst_now() + SHORTEST_INTERVAL);
    return false;
}

static void *run(void *context)
{
    struct tryst_background *background = context;
    struct watch watch = {.interval = SHORTEST_INTERVAL, .waking_cost = LEAST_WAKING_COST};
    tryst_thread_prefer_short_slices();
    while (!background->stopping) {
        bool is_serving = background->has_taken_over && watch.turn.outcome == TRYST_WORK_PENDING;
        bool expired[TIMERS];
        sleep_until_due(background, is_serving ? &watch.turn : nullptr, expired);
        note_waking(&watch);
        if (expired[SEND_TIMER] && release_sends(background, &watch))
            continue;
        bool is_look = expired[LOOK_TIMER];
        bool is_due = background->has_taken_over ? is_serving || is_look
                                                 : is_look && watch.is_second_look &&
                                                       count_polls(background) == watch.polls_seen;
        if (is_due ? !try_turn(background, &watch) : is_look)
            plan_look(background, &watch);
    }
    return nullptr;
}

static void close_timers(struct tryst_background *background)
{
    close(background->timer);
    close(background->send_timer);
    background->timer = background->send_timer = -1;
    background->process = 0;
}

static int create_timer(void)
{
    return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
}

bool tryst_background_start(struct tryst_background *background,
                            const struct tryst_background_setup *setup)
{
    *background = (struct tryst_background){.setup = *setup,
                                            .process = getpid(),
                                            .timer = create_timer(),
                                            .send_timer = create_timer()};
    int error = background->timer < 0 || background->send_timer < 0
                    ? errno
                    : tryst_thread_start(&background->thread, run, background);
    if (error) {
        close_timers(background);
        return tryst_fail(
            "cannot start the progress thread: %s. Raise `ulimit -u` and `ulimit -n`, "
            "or set MPIR_CVAR_TRYST_BACKGROUND=0",
            strerror(error));
    }
    pthread_setname_np(background->thread, "tryst-progress");
    set_timer(background->timer, tryst_now() + SHORTEST_INTERVAL);
    return true;
}

void tryst_background_stop(struct tryst_background *background)
{
    if (background->process != getpid() || pthread_equal(background->thread, pthread_self()))
        return;
    background->stopping = true;
    set_timer(background->timer, tryst_now());
    pthread_join(background->thread, nullptr);
    close_timers(background);
}

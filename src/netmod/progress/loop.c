/* Of several waiting threads, one sleeps on the descriptors and the others until it wakes. */
#include "loop.h"

#include <sched.h>

#include "freed_types.h"
#include "netmod/peer/foreign.h"
#include "periodic.h"
#include "progress/wait_policy.h"

enum {
    POLLS_PER_PERIODIC_WORK = 2048, /* while there is always something to do */
    BRIEF_POLLS = 4096
};

static struct progress {
    struct tryst_peers *peers;
    struct tryst_poller *poller;
    struct tryst_wait_policy policy;
    struct tryst_periodic periodic;
    struct tryst_freed_types freed_types;
    const struct tryst_goal *goal; /* other than a completion */
    unsigned goals_reached;
    unsigned suspended;     /* threads that wait without the lock */
    unsigned hooks_running; /* MPICH's, such as those of nonblocking collectives */
    bool polling, has_sleeper;
    unsigned waiting_for_sleeper;
    _Atomic int wakings;
} progress;

enum thoroughness { QUICK, WITHOUT_PERIODIC_WORK, THOROUGH, COMPLETE };

[[gnu::always_inline]] static inline bool poll_once(enum thoroughness thoroughness)
{
    struct tryst_peers *peers = progress.peers;
    TRYST_ASSERT(tryst_holds_lock());
    if (progress.polling)
        return false; /* a handler has asked for progress */
    progress.polling = true;
    if (tryst_poller_count(progress.poller) % POLLS_PER_PERIODIC_WORK == 0 && thoroughness == QUICK)
        thoroughness = THOROUGH;

    bool any = peers->streams.busy_count && tryst_streams_progress(&peers->streams);
    any |= tryst_poller_poll(progress.poller, thoroughness != QUICK);
    if (thoroughness >= THOROUGH)
        any |= tryst_periodic_work(&progress.periodic, peers, thoroughness == COMPLETE,
                                   (unsigned) tryst_completions() + progress.goals_reached,
                                   progress.goal);
    any |= tryst_lmt_progress(peers->lmt);
    any |= tryst_windows_progress(&peers->windows);
    if (any && peers->streams.busy_count)
        tryst_streams_progress(&peers->streams);
    if (!LIST_EMPTY(&peers->ending))
        any |= tryst_peers_end(peers);
    progress.polling = false;
    return any;
}

static inline bool is_nested(void)
{
    return progress.polling || progress.hooks_running;
}

bool tryst_progress_postpone_type_free(MPIR_Datatype *type)
{
    if (is_nested())
        tryst_freed_types_add(&progress.freed_types, type);
    return is_nested();
}

bool tryst_progress_is_crowded(void)
{
    return tryst_wait_policy_is_crowded(&progress.policy);
}

void tryst_progress_wake(void)
{
    tryst_asleep = false;
    tryst_doorbell_ring(&progress.poller->bell, &progress.poller->bell.name);
}

/* Returns how often it was held: never in MPI_Init and MPI_Finalize, which do without it. */
static unsigned let_go_of_lock(void)
{
    TRYST_ASSERT(!progress.polling);
    progress.suspended++;
    return tryst_lock_suspend(&tryst_global_lock);
}

static void take_lock_again(unsigned holds)
{
    tryst_lock_resume(&tryst_global_lock, holds);
    progress.suspended--;
}

static bool sleep_without_lock(void)
{
    struct tryst_sleep sleep =
        tryst_poller_prepare_sleep(progress.poller, progress.peers->directory->events);
    struct timespec longest = tryst_wait_policy_sleep_time(&progress.policy, sleep.restless);
    TRYST_ASSERT(!progress.has_sleeper);
    progress.has_sleeper = true;
    unsigned holds = let_go_of_lock();
    bool woken = tryst_sleep(&sleep, longest);
    take_lock_again(holds);
    progress.has_sleeper = false;
    atomic_fetch_add(&progress.wakings, 1);
    if (progress.waiting_for_sleeper)
        tryst_futex_wake(&progress.wakings);
    return woken;
}

static void wait_for_sleeper(void)
{
    int wakings = atomic_load(&progress.wakings);
    progress.waiting_for_sleeper++;
    unsigned holds = let_go_of_lock();
    tryst_futex_wait(&progress.wakings, wakings);
    take_lock_again(holds);
    progress.waiting_for_sleeper--;
}

/* Outside polls, since a step may run the program's function or make a first contact. */
static inline bool run_collectives(bool may_call_program)
{
    struct tryst_coll_engine *engine = &progress.peers->coll;
    if (!tryst_coll_has_work(engine) || progress.polling)
        return false;
    progress.hooks_running++;
    bool any = tryst_coll_progress(engine, may_call_program);
    progress.hooks_running--;
    return any;
}

/* Returns whether there was anything, or may be now. */
static bool sleep_unless_work(struct tryst_goal goal)
{
    tryst_poller_arm(progress.poller, TRYST_ARM_AT_ONCE);
    bool any =
        poll_once(COMPLETE) || run_collectives(false) || !tryst_poller_may_sleep(progress.poller);
    tryst_asleep = !any;
    any = any || goal.is_reached(goal.context) || sleep_without_lock();
    tryst_asleep = false;
    tryst_poller_disarm(progress.poller);
    return any;
}

/* Other threads may want the lock as much as other processes want the core. */
static void yield_without_lock(void)
{
    unsigned holds = let_go_of_lock();
    sched_yield();
    take_lock_again(holds);
}

static inline enum tryst_idleness idle(bool may_sleep)
{
    return tryst_wait_policy_wait(&progress.policy, tryst_poller_weight(progress.poller), may_sleep,
                                  yield_without_lock);
}

static inline bool run_hooks(void)
{
    int made_progress = FALSE;
    if (!tryst_progress_hooks_due)
        return false;
    tryst_progress_hooks_due = false;
    progress.hooks_running++;
    if (!progress.peers->finalizing)
        tryst_defer_error(TRYST_RUN_PROGRESS_HOOKS(&made_progress));
    progress.hooks_running--;
    if (made_progress)
        MPIDI_CH3_Progress_signal_completion();
    return made_progress;
}

static void test(void)
{
    bool any = poll_once(THOROUGH);
    any |= run_collectives(true);
    if (run_hooks() || any)
        tryst_wait_policy_restart(&progress.policy);
    else if (!is_nested())
        idle(false);
}

/* Finalize cannot give up halfway, so there an error waits. */
[[gnu::always_inline]] static inline void wait_for(struct tryst_goal goal, bool briefly)
{
    enum thoroughness thoroughness = QUICK;
    unsigned polls = 0;
    if (progress.polling)
        tryst_fatal("a callback of a reduction or a generalized request waits for communication. "
                    "MPI does not allow that.");
    tryst_wait_policy_restart(&progress.policy);
    do {
        if (briefly && (progress.has_sleeper || ++polls > BRIEF_POLLS))
            return;
        if (progress.has_sleeper) {
            wait_for_sleeper();
            continue;
        }
        bool any = poll_once(thoroughness);
        any |= run_collectives(true);
        any |= run_hooks();
        if (goal.is_reached(goal.context))
            return;
        if (any)
            tryst_wait_policy_restart(&progress.policy);
        if (tryst_lock_is_wanted(&tryst_global_lock)) {
            yield_without_lock();
            if (goal.is_reached(goal.context))
                return;
        }
        enum tryst_idleness idleness = any ? TRYST_SPINNING : idle(true);
        if (idleness == TRYST_SHOULD_SLEEP && briefly)
            return;
        if (idleness == TRYST_SHOULD_SLEEP && !progress.has_sleeper && sleep_unless_work(goal))
            tryst_wait_policy_restart(&progress.policy);
        thoroughness = idleness == TRYST_SPINNING ? QUICK : THOROUGH;
    } while (!goal.is_reached(goal.context) &&
             (!tryst_deferred_error || progress.peers->finalizing));
}

bool tryst_progress_has_waiter(void)
{
    return progress.suspended || is_nested();
}

static inline void end_burst(void)
{
    struct tryst_coalescing *coalescing = &progress.peers->streams.coalescing;
    if (!coalescing->has_sends)
        return;
    tryst_coalescing_end_round(coalescing);
    tryst_background_note_poll(progress.peers->background);
}

/* Only time inside MPI counts for the periodic work. */
bool tryst_progress_poll_for_program(void)
{
    end_burst();
    bool any = poll_once(WITHOUT_PERIODIC_WORK);
    /* A first send to another job opens a library, and so calls setenv behind the program's back.
     */
    bool may_open_library = !progress.poller->network && tryst_foreign_exist();
    if (may_open_library)
        return any;
    any |= run_collectives(false);
    return (!tryst_program_callbacks && run_hooks()) || any;
}

/* MPI_Init and MPI_Finalize come without the lock, which would tell of the program's return. */
static inline void enter(void)
{
    struct tryst_background *background = progress.peers->background;
    if (background && unlikely(background->has_taken_over))
        tryst_background_note_return(background);
    tryst_wake_sleeper();
    end_burst();
}

bool tryst_progress_poll(void)
{
    return poll_once(THOROUGH);
}

void tryst_progress_poll_quickly(void)
{
    poll_once(QUICK);
}

static bool has_completed_any(void *seen)
{
    return tryst_completions() != *(int *) seen;
}

static inline void finish_freed_types(void)
{
    if (progress.freed_types.first && !is_nested())
        tryst_freed_types_finish(&progress.freed_types);
}

static bool is_complete(void *request)
{
    return MPIR_cc_is_complete(&((MPIR_Request *) request)->cc);
}

void tryst_progress_briefly(const MPIR_Request *request)
{
    enter();
    wait_for((struct tryst_goal){is_complete, (void *) request, nullptr}, true);
    finish_freed_types();
}

int tryst_progress(int *completions_seen)
{
    enter();
    if (completions_seen) {
        wait_for((struct tryst_goal){has_completed_any, completions_seen, nullptr}, false);
        *completions_seen = tryst_completions();
    } else {
        test();
    }
    int mpi_errno = tryst_take_deferred_error();
    finish_freed_types();
    return mpi_errno;
}

int tryst_progress_toward(struct tryst_goal goal)
{
    enter();
    progress.goal = &goal;
    wait_for(goal, false);
    progress.goal = nullptr;
    return tryst_take_deferred_error();
}

void tryst_progress_note_wait_ended(void)
{
    progress.goals_reached++;
}

int tryst_progress_until(struct tryst_goal goal)
{
    int mpi_errno = tryst_progress_toward(goal);
    tryst_progress_note_wait_ended();
    return mpi_errno;
}

void tryst_progress_start(struct tryst_peers *peers)
{
    progress = (struct progress){
        .peers = peers,
        .poller = peers->poller,
        .policy = tryst_wait_policy_for((unsigned) MPIR_Process.local_size, peers->poller->crowd,
                                        MPIR_ThreadInfo.thread_provided == MPI_THREAD_MULTIPLE)};
}

void tryst_progress_stop(void)
{
    tryst_freed_types_finish(&progress.freed_types);
}

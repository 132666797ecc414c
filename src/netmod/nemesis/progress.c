/* The progress loop, in place of nemesis's, and the sleep at the bottom of it.
 *
 * Of several waiting threads, one sleeps on the descriptors and the others on a condition. */
#include <poll.h>
#include <sched.h>

#include "module.h"
#include "netmod/patience.h"

enum {
    POLLS_PER_CHORES = 2048, /* while there is always something to do */
    SOCKET_POLL_WEIGHT = 32
};

struct goal {
    bool (*is_reached)(void *context);
    void *context;
};

static struct {
    struct tryst_patience patience;
    unsigned polls;
    unsigned goals_reached; /* other than completions */
    bool polling, has_sleeper;
    MPID_Thread_cond_t sleeper_woke;
} progress;

static inline int completions(void)
{
    return MPL_atomic_relaxed_load_int(&MPIDI_CH3I_progress_completion_count);
}

enum thoroughness { QUICK, THOROUGH, COMPLETE };

/* A quick poll spares the fastboxes the wait for a network that has been silent. */
static inline bool poll_once(enum thoroughness thoroughness)
{
    if (progress.polling)
        return false; /* a handler has asked for progress */
    progress.polling = true;
    if (++progress.polls % POLLS_PER_CHORES == 0 && thoroughness == QUICK)
        thoroughness = THOROUGH;

    bool any = tryst.streams.busy_count && tryst_streams_progress(&tryst.streams);
    if (tryst.shm)
        any |= tryst_shm_poll(tryst.shm);
    if (tryst.network && (thoroughness != QUICK || !tryst.shm || tryst.eager_polls)) {
        tryst.eager_polls -= tryst.eager_polls > 0;
        if (tryst_network_poll(tryst.network)) {
            tryst_network_is_in_use();
            any = true;
        }
    }
    if (thoroughness != QUICK)
        any |= tryst_chores_do(thoroughness == COMPLETE,
                               (unsigned) completions() + progress.goals_reached);
    any |= tryst_lmt_progress(tryst.lmt);
    if (any && tryst.streams.busy_count)
        tryst_streams_progress(&tryst.streams);
    if (!LIST_EMPTY(&tryst.ending_peers))
        any |= tryst_peers_end();
    progress.polling = false;
    return any;
}

bool tryst_progress_is_crowded(void)
{
    return progress.patience.crowding;
}

void tryst_progress_wake(void)
{
    MPID_nem_netmod_asleep = FALSE;
    tryst_doorbell_ring(&tryst.bell, &tryst.bell.name);
}

static bool sleep_on_descriptors(void)
{
    struct pollfd watched[] = {{tryst.bell.fd, POLLIN, 0},
                               {tryst.directory.events, POLLIN, 0},
                               {tryst.network ? tryst.fabric->wait_fd : -1, POLLIN, 0}};
    struct timespec nap = tryst_patience_nap(
        &progress.patience, tryst.network && tryst_network_is_restless(tryst.network));
    int error;
    tryst_counters.sleeps++;
    progress.has_sleeper = true;
    MPID_THREAD_CS_EXIT(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    int ready = ppoll(watched, TRYST_COUNT_OF(watched), &nap, NULL);
    MPID_THREAD_CS_ENTER(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    progress.has_sleeper = false;
    MPID_Thread_cond_broadcast(&progress.sleeper_woke, &error);
    if (watched[0].revents)
        tryst_doorbell_silence(&tryst.bell);
    return ready > 0;
}

/* Returns whether there was anything, or may be now. */
static bool sleep_unless_work(struct goal goal)
{
    if (tryst.shm)
        tryst_shm_arm(tryst.shm);
    bool any = poll_once(COMPLETE) || (tryst.network && !tryst.fabric->arm(tryst.fabric));
    MPID_nem_netmod_asleep = !any;
    any = any || goal.is_reached(goal.context) || sleep_on_descriptors();
    MPID_nem_netmod_asleep = FALSE;
    if (tryst.shm)
        tryst_shm_disarm(tryst.shm);
    return any;
}

static unsigned poll_weight(void)
{
    return tryst.network && tryst.fabric->grade == TRYST_GRADE_SOFTWARE &&
                   (!tryst.shm || tryst.eager_polls)
               ? SOCKET_POLL_WEIGHT
               : 1;
}

/* Other threads may want the mutex as much as other processes want the core. */
static void step_aside(void)
{
    MPID_THREAD_CS_EXIT(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    sched_yield();
    MPID_THREAD_CS_ENTER(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
}

/* After a poll that found nothing. Returns how thorough the next should be. */
static inline enum thoroughness bide(struct goal goal)
{
    enum tryst_idleness idleness =
        tryst_patience_wait(&progress.patience, poll_weight(), step_aside);
    if (idleness == TRYST_DROWSY && !progress.has_sleeper && sleep_unless_work(goal))
        tryst_patience_restart(&progress.patience);
    return idleness == TRYST_SPINNING ? QUICK : THOROUGH;
}

static inline bool run_hooks(void)
{
    int made_progress = FALSE;
    if (!tryst.finalizing)
        tryst_defer_error(TRYST_RUN_PROGRESS_HOOKS(&made_progress));
    if (made_progress)
        MPIDI_CH3_Progress_signal_completion();
    return made_progress;
}

static void test(void)
{
    bool any = poll_once(THOROUGH);
    if (run_hooks() || any)
        tryst_patience_restart(&progress.patience);
    else
        tryst_patience_wait(&progress.patience, poll_weight(), NULL);
}

/* Finalize cannot give up halfway, so there an error waits. */
__attribute__((always_inline)) static inline void wait_for(struct goal goal)
{
    enum thoroughness thoroughness = QUICK;
    int error;
    if (progress.polling)
        tryst_fatal("a callback waits for communication while a freed request is completing. Wait "
                    "for a communicator's requests before you free it.");
    tryst_patience_restart(&progress.patience);
    do {
        if (progress.has_sleeper) {
            MPID_Thread_cond_wait(&progress.sleeper_woke, &MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX,
                                  &error);
            continue;
        }
        bool any = poll_once(thoroughness);
        any |= run_hooks();
        if (goal.is_reached(goal.context))
            return;
        if (any) {
            tryst_patience_restart(&progress.patience);
            MPID_THREAD_CS_YIELD(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
        }
        thoroughness = any ? QUICK : bide(goal);
    } while (!goal.is_reached(goal.context) && (!tryst.error || tryst.finalizing));
}

static inline void enter(void)
{
    tryst_progress_is_due();
    if (tryst.streams.habits.last_send)
        tryst_habits_end_round(&tryst.streams.habits, tryst_now());
}

static inline int take_error(void)
{
    int mpi_errno = tryst.error;
    tryst.error = MPI_SUCCESS;
    return mpi_errno;
}

bool tryst_progress_in_passing(void)
{
    return poll_once(THOROUGH);
}

static bool has_completed_any(void *state)
{
    return completions() != ((MPIDI_CH3I_Progress_state *) state)->completion_count;
}

static int make_progress(MPIDI_CH3I_Progress_state *blocking)
{
    enter();
    if (blocking) {
        wait_for((struct goal){has_completed_any, blocking});
        blocking->completion_count = completions();
    } else {
        test();
    }
    return take_error();
}

int tryst_progress_until(bool (*condition)(void *context), void *context)
{
    enter();
    wait_for((struct goal){condition, context});
    progress.goals_reached++;
    return take_error();
}

void tryst_progress_start(void)
{
    int error;
    progress.patience = tryst_patience_for((unsigned) MPIR_Process.local_size);
    MPID_Thread_cond_create(&progress.sleeper_woke, &error);
    MPID_nem_netmod_progress = make_progress;
    MPID_nem_netmod_wake = tryst_progress_wake;
}

void tryst_progress_stop(void)
{
    int error;
    MPID_nem_netmod_progress = NULL;
    tryst_absentees_forget();
    MPID_Thread_cond_destroy(&progress.sleeper_woke, &error);
}

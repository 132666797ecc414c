/* The progress loop, in place of nemesis's, and the sleep at the bottom of it.
 *
 * Of several waiting threads, one sleeps on the descriptors and the others on a condition. */
#include <poll.h>

#include "module.h"
#include "netmod/patience.h"

enum {
    POLLS_PER_CHORES = 2048, /* while there is always something to do */
    SOCKET_POLL_WEIGHT = 32
};

static struct {
    struct tryst_patience patience;
    unsigned polls;
    long directory_tick;
    bool polling, has_sleeper;
    MPID_Thread_cond_t sleeper_woke;
} progress;

static inline int completions(void)
{
    return MPL_atomic_relaxed_load_int(&MPIDI_CH3I_progress_completion_count);
}

/* Calls from other jobs are rare, and looking costs a system call: look once a clock tick. */
static bool poll_directory(bool at_once)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (!at_once && now.tv_nsec == progress.directory_tick && LIST_EMPTY(&tryst.directory.calls))
        return false;
    progress.directory_tick = now.tv_nsec;
    return tryst_directory_poll(&tryst.directory);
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
        any |= poll_directory(thoroughness == COMPLETE);
    any |= tryst_lmt_progress(tryst.lmt);
    if (any && tryst.streams.busy_count)
        tryst_streams_progress(&tryst.streams);
    if (!LIST_EMPTY(&tryst.ending_peers))
        any |= tryst_peers_end();
    progress.polling = false;
    return any;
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
static bool sleep_unless_work(int completions_seen)
{
    if (tryst.shm)
        tryst_shm_arm(tryst.shm);
    bool any = poll_once(COMPLETE) || (tryst.network && !tryst.fabric->arm(tryst.fabric));
    MPID_nem_netmod_asleep = !any;
    any = any || completions() != completions_seen || sleep_on_descriptors();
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

/* After a poll that found nothing. Returns how thorough the next should be. */
static inline enum thoroughness bide(int completions_seen)
{
    enum tryst_idleness idleness = tryst_patience_wait(&progress.patience, poll_weight(), true);
    if (idleness == TRYST_DROWSY && sleep_unless_work(completions_seen))
        tryst_patience_restart(&progress.patience);
    return idleness == TRYST_SPINNING ? QUICK : THOROUGH;
}

static inline bool run_hooks(void)
{
    int made_progress = FALSE;
    tryst_report(TRYST_RUN_PROGRESS_HOOKS(&made_progress));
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
        tryst_patience_wait(&progress.patience, poll_weight(), false);
}

static void wait_for_completion(int completions_seen)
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
        if (completions() != completions_seen)
            return;
        thoroughness = any ? QUICK : bide(completions_seen);
        if (any)
            tryst_patience_restart(&progress.patience);
        MPID_THREAD_CS_YIELD(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    } while (completions() == completions_seen && !tryst.error);
}

static int make_progress(MPIDI_CH3I_Progress_state *blocking)
{
    tryst_progress_is_due();
    if (tryst.streams.habits.last_send)
        tryst_habits_end_round(&tryst.streams.habits, tryst_now());
    if (blocking) {
        wait_for_completion(blocking->completion_count);
        blocking->completion_count = completions();
    } else {
        test();
    }
    int mpi_errno = tryst.error;
    tryst.error = MPI_SUCCESS;
    return mpi_errno;
}

void tryst_progress_until(bool (*condition)(void))
{
    for (tryst_patience_restart(&progress.patience); !condition();)
        if (poll_once(THOROUGH))
            tryst_patience_restart(&progress.patience);
        else
            bide(completions());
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
    MPID_Thread_cond_destroy(&progress.sleeper_woke, &error);
}

/* Passive-target synchronisation. A neighbour's lock is taken at once, in shared memory. Any other
 * is asked for with the first operation, which the target keeps until it grants the lock. */
#include <sched.h>

#include "completion.h"
#include "epoch.h"
#include "locks.h"
#include "origin.h"

static bool has_locked(void *context)
{
    struct tryst_member *member = context;
    if (member->lock != TRYST_LOCK_HELD &&
        tryst_epoch_lock_retry(member->control, member->is_exclusive))
        member->lock = TRYST_LOCK_HELD;
    return member->lock == TRYST_LOCK_HELD;
}

static bool try_lock(struct tryst_member *member)
{
    if (!tryst_epoch_lock_try(member->control, member->is_exclusive, 0))
        return false;
    member->lock = TRYST_LOCK_HELD;
    return true;
}

static int await_lock(struct tryst_member *member)
{
    return tryst_window_await(member->window, "another rank to unlock", has_locked, member);
}

/* Returns whether somebody waits for the lock. */
static bool release_lock(struct tryst_member *member)
{
    bool is_held = member->lock == TRYST_LOCK_HELD;
    member->lock = TRYST_UNLOCKED;
    return is_held && tryst_epoch_lock_release(member->control, member->is_exclusive);
}

/* Or a rank that polls a value under the lock would take it again before the waiter could. */
static int give_way(struct tryst_window *window)
{
    window->set->callbacks->wake_node();
    sched_yield();
    return window->set->callbacks->poll();
}

int tryst_window_lock(struct tryst_window *window, unsigned rank, bool is_exclusive,
                      bool is_unchecked)
{
    struct tryst_member *member = tryst_window_member(window, rank);
    int error =
        window->access == TRYST_LOCK_EPOCH && !member->lock ? 0 : tryst_window_begin_epoch(window);
    if (error)
        return error;
    window->access = TRYST_LOCK_EPOCH;
    window->locks++;
    member->is_exclusive = is_exclusive;
    member->lock = is_unchecked ? TRYST_LOCK_UNCHECKED : TRYST_LOCK_DUE;
    if (is_unchecked)
        atomic_thread_fence(memory_order_seq_cst);
    else if (member->control && !try_lock(member) && (error = await_lock(member)))
        tryst_window_unlock(window, rank);
    return error;
}

/* After reads alone, nothing depends on when the target unlocks. */
static int request_unlock(struct tryst_member *member)
{
    if (member->lock != TRYST_LOCK_REQUESTED)
        return tryst_member_request_flush(member);
    bool has_written = member->unconfirmed_writes;
    tryst_origin_confirm(member);
    return tryst_member_signal(member, TRYST_RMA_UNLOCK, 0, has_written);
}

int tryst_window_unlock(struct tryst_window *window, unsigned rank)
{
    struct tryst_member *member = window->members[rank];
    if (window->access != TRYST_LOCK_EPOCH || !member || !member->lock)
        return tryst_window_refuse(window, "that rank is not locked. Call MPI_Win_lock first");
    int error = 0;
    if (!member->is_mapped) {
        error = tryst_window_await_device(window, member);
        tryst_keep_first(&error, request_unlock(member));
        tryst_keep_first(&error, tryst_window_await_pending(window, member));
    } else if (member->lock == TRYST_LOCK_UNCHECKED) {
        atomic_thread_fence(memory_order_seq_cst);
    }
    bool is_wanted = release_lock(member);
    if (!--window->locks)
        window->access = TRYST_NO_EPOCH;
    tryst_keep_first(&error, is_wanted ? give_way(window) : tryst_window_poll_at_times(window));
    return tryst_window_outcome(window, error);
}

static bool release_all(struct tryst_window *window)
{
    struct tryst_member *member;
    bool is_wanted = false;
    LIST_FOREACH (member, &window->known, of_window)
        is_wanted |= release_lock(member);
    return is_wanted;
}

/* Returns the first that is not to be had. */
static struct tryst_member *try_all_neighbours(struct tryst_window *window)
{
    struct tryst_member *member;
    LIST_FOREACH (member, &window->known, of_window) {
        member->is_exclusive = false;
        if (member->control && !member->lock && !try_lock(member))
            break;
    }
    return member;
}

/* It holds no lock while it waits for one, whose holder may want the others too. */
int tryst_window_lock_all(struct tryst_window *window, bool is_unchecked)
{
    int error = tryst_window_begin_epoch(window);
    for (struct tryst_member *member;
         !error && !is_unchecked && (member = try_all_neighbours(window));) {
        if (release_all(window))
            window->set->callbacks->wake_node();
        if ((error = await_lock(member)))
            release_all(window);
    }
    if (error)
        return error;
    atomic_thread_fence(memory_order_seq_cst);
    window->access = TRYST_LOCK_ALL_EPOCH;
    window->admits_all = true;
    window->is_unchecked = is_unchecked;
    return 0;
}

int tryst_window_unlock_all(struct tryst_window *window)
{
    if (window->access != TRYST_LOCK_ALL_EPOCH)
        return tryst_window_refuse(window, "the window is not locked. Call MPI_Win_lock_all first");
    struct tryst_member *member;
    int error = tryst_window_await_device(window, nullptr);
    LIST_FOREACH (member, &window->known, of_window)
        tryst_keep_first(&error, request_unlock(member));
    tryst_keep_first(&error, tryst_window_await_pending(window, nullptr));
    window->access = TRYST_NO_EPOCH;
    window->admits_all = false;
    tryst_keep_first(&error, release_all(window) ? give_way(window) : tryst_window_sync(window));
    return tryst_window_outcome(window, error);
}

/* Programs flush to be sure that they hold a lock. */
static int request_flush_and_grant(struct tryst_member *member)
{
    int error = member->lock == TRYST_LOCK_DUE ? tryst_member_reach(member) : 0;
    if (member->lock == TRYST_LOCK_DUE && !error)
        tryst_origin_request_lock(member);
    if (member->grants_awaited && !member->unconfirmed_writes && TAILQ_EMPTY(&member->pending))
        return tryst_member_signal(member, TRYST_RMA_FLUSH, 0, true);
    return error ? error : tryst_member_request_flush(member);
}

static int finish_flush(struct tryst_window *window, struct tryst_member *member, int error)
{
    bool waits = !TAILQ_EMPTY(member ? &member->pending : &window->pending);
    if (!waits && member && member->peer && member->peer->late_since)
        tryst_keep_first(&error, window->set->callbacks->poll()); /* for the late reply */
    else if (!waits || !member)
        tryst_keep_first(&error, tryst_window_sync(window));
    if (waits)
        tryst_keep_first(&error, tryst_window_await_pending(window, member));
    return tryst_window_outcome(window, error);
}

static int refuse_flush(const struct tryst_window *window)
{
    return tryst_window_refuse(window, "a flush needs a lock. Call MPI_Win_lock or "
                                       "MPI_Win_lock_all first");
}

int tryst_window_flush(struct tryst_window *window, unsigned rank, bool is_local)
{
    struct tryst_member *member = tryst_window_member(window, rank);
    if (window->access < TRYST_LOCK_EPOCH)
        return refuse_flush(window);
    return finish_flush(window, member, is_local ? 0 : request_flush_and_grant(member));
}

int tryst_window_flush_all(struct tryst_window *window, bool is_local)
{
    if (window->access < TRYST_LOCK_EPOCH)
        return refuse_flush(window);
    return finish_flush(window, nullptr, is_local ? 0 : tryst_window_request_flushes(window));
}

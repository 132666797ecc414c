/* Active-target synchronisation, and the end of a window. */
#include <stdlib.h>

#include "completion.h"
#include "epoch.h"
#include "origin.h"

/* Inside a node a message costs less than a step, above all when ranks share cores. */
enum { NODE_RADIX = 16, NETWORK_RADIX = 2 };

static bool is_not_negative(void *balance)
{
    return *(const int *) balance >= 0;
}

/* By dissemination. A signal of the next barrier may stand in for one that is late: its sender has
 * left this barrier, so all have entered it. */
static int barrier(struct tryst_window *window)
{
    size_t ranks = window->ranks, radix = window->neighbours == ranks ? NODE_RADIX : NETWORK_RADIX;
    int error = 0;
    atomic_thread_fence(memory_order_seq_cst);
    for (size_t span = 1, round = 0; span < ranks && !error; span *= radix, round++) {
        for (size_t step = span; step < radix * span && step < ranks; step += span) {
            struct tryst_member *member =
                tryst_window_member(window, (unsigned) ((window->rank + step) % ranks));
            tryst_keep_first(
                &error, tryst_member_signal(member, TRYST_RMA_BARRIER, (uint32_t) round, false));
            window->arrivals[round]--;
        }
        if (!error)
            error = tryst_window_await(window, "the other ranks to synchronise", is_not_negative,
                                       &window->arrivals[round]);
    }
    atomic_thread_fence(memory_order_acquire);
    return error ? error : tryst_window_await_pending(window, nullptr);
}

static int check_unexposed(const struct tryst_window *window)
{
    return window->is_exposed ? tryst_window_refuse(window, "an epoch of MPI_Win_post is open. "
                                                            "Call MPI_Win_wait first")
                              : 0;
}

int tryst_window_fence(struct tryst_window *window, bool closes, bool opens)
{
    window->is_used = false;
    int error = check_unexposed(window);
    if (error || (error = tryst_window_begin_epoch(window)))
        return error;
    error = tryst_window_request_flushes(window);
    tryst_keep_first(&error, tryst_window_await_pending(window, nullptr));
    if (!error && (closes || opens))
        error = barrier(window);
    window->access = opens ? TRYST_FENCE_EPOCH : TRYST_NO_EPOCH;
    window->admits_all = opens;
    return tryst_window_outcome(window, error);
}

int tryst_window_post(struct tryst_window *window, const int *ranks, size_t count,
                      bool is_unchecked)
{
    int error = check_unexposed(window);
    if (error)
        return error;
    window->is_exposed = true;
    window->completes -= (int) count;
    atomic_thread_fence(memory_order_seq_cst);
    for (size_t i = 0; i < count && !is_unchecked; i++) {
        struct tryst_member *member = tryst_window_member(window, (unsigned) ranks[i]);
        if (member->rank == window->rank)
            member->posts++;
        else
            tryst_keep_first(&error, tryst_member_signal(member, TRYST_RMA_POST, 0, false));
    }
    return error;
}

static int await_post(struct tryst_member *member)
{
    return tryst_window_await(member->window, "a target to call MPI_Win_post", is_not_negative,
                              &member->posts);
}

/* Requests wait in their queue for the post. Loads and stores cannot. */
int tryst_window_start(struct tryst_window *window, const int *ranks, size_t count,
                       bool is_unchecked)
{
    int error = tryst_window_begin_epoch(window);
    if (error)
        return error;
    window->access = TRYST_START_EPOCH;
    window->started = tryst_alloc((count + 1) * sizeof(struct tryst_member *));
    window->started_count = count;
    for (size_t i = 0; i < count; i++) {
        struct tryst_member *member = tryst_window_member(window, (unsigned) ranks[i]);
        window->started[i] = member;
        member->is_started = true;
        member->posts -= !is_unchecked;
        if (member->is_mapped && member->rank != window->rank && !error)
            error = await_post(member);
    }
    atomic_thread_fence(memory_order_acquire);
    return error;
}

/* The target needs no flush, unless it may have a stray write to report. */
static int complete_member(struct tryst_member *member)
{
    struct tryst_window *window = member->window;
    member->is_started = false;
    if (member->rank == window->rank) {
        window->completes++;
        return 0;
    }
    int error = window->is_dynamic ? tryst_member_request_flush(member) : 0;
    tryst_origin_confirm(member);
    member->unconfirmed_bytes = 0;
    return error ? error : tryst_member_signal(member, TRYST_RMA_COMPLETE, 0, false);
}

int tryst_window_complete(struct tryst_window *window)
{
    if (window->access != TRYST_START_EPOCH)
        return tryst_window_refuse(window, "no epoch is open. Call MPI_Win_start first");
    int error = tryst_window_await_device(window, nullptr);
    atomic_thread_fence(memory_order_seq_cst);
    for (size_t i = 0; i < window->started_count; i++)
        tryst_keep_first(&error, complete_member(window->started[i]));
    tryst_keep_first(&error, tryst_window_await_pending(window, nullptr));
    free(window->started);
    window->started = nullptr;
    window->access = TRYST_NO_EPOCH;
    return tryst_window_outcome(window, error);
}

int tryst_window_end_exposure(struct tryst_window *window, bool *has_ended)
{
    if (!window->is_exposed)
        return tryst_window_refuse(window, "the window is not exposed. Call MPI_Win_post first");
    int error = has_ended ? window->set->callbacks->poll()
                          : tryst_window_await(window, "an origin to call MPI_Win_complete",
                                               is_not_negative, &window->completes);
    window->is_exposed = window->completes < 0;
    if (has_ended)
        *has_ended = !window->is_exposed;
    atomic_thread_fence(memory_order_acquire);
    return error;
}

static bool is_quiet(void *context)
{
    const struct tryst_window *window = context;
    return !window->messages;
}

static bool is_answered(void *context)
{
    const struct tryst_window *window = context;
    return !window->unanswered_count;
}

/* Once all have their replies, nothing more is on its way to any target. */
int tryst_window_close(struct tryst_window *window)
{
    int error = check_unexposed(window);
    if (!error)
        error = tryst_window_begin_epoch(window);
    if (!error)
        error = tryst_window_await(window, "a target to reply", is_answered, window);
    if (!error)
        error = barrier(window);
    return error ? error : tryst_window_await(window, "an origin to take data", is_quiet, window);
}

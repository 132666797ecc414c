#include "completion.h"

#include "direct.h"
#include "origin.h"

int tryst_window_refuse(const struct tryst_window *window, const char *reason)
{
    tryst_fail("%s", reason);
    return tryst_window_error(window, TRYST_RMA_SYNC);
}

int tryst_window_begin_epoch(struct tryst_window *window)
{
    static const char *const reasons[] = {
        [TRYST_FENCE_EPOCH] = "operations have followed the last fence. Call MPI_Win_fence first",
        [TRYST_START_EPOCH] = "an epoch of MPI_Win_start is open. Call MPI_Win_complete first",
        [TRYST_LOCK_EPOCH] = "the window is locked. Call MPI_Win_unlock first",
        [TRYST_LOCK_ALL_EPOCH] = "the window is locked. Call MPI_Win_unlock_all first"};
    if (window->access > TRYST_FENCE_EPOCH || (window->access && window->is_used))
        return tryst_window_refuse(window, reasons[window->access]);
    window->access = TRYST_NO_EPOCH;
    window->admits_all = false;
    return 0;
}

int tryst_member_signal(struct tryst_member *member, enum tryst_rma_verb verb, uint32_t detail,
                        bool awaits_reply)
{
    int error = tryst_member_reach(member);
    if (error)
        return error;
    struct tryst_rma_message *message = tryst_message_create(member, verb);
    message->head.detail = detail;
    message->must_leave = !awaits_reply;
    if (verb == TRYST_RMA_FLUSH || verb == TRYST_RMA_UNLOCK)
        message->holds = TRYST_HOLD_UNANSWERED;
    tryst_message_make_pending(message, awaits_reply ? TRYST_ALL_HOLDS
                                                     : TRYST_ALL_HOLDS & ~TRYST_HOLD_UNANSWERED);
    tryst_message_submit(message, false);
    member->window->set->callbacks->note_traffic(member->peer);
    return 0;
}

int tryst_member_request_flush(struct tryst_member *member)
{
    return member->unconfirmed_writes && tryst_origin_begin_flush(member)
               ? tryst_member_signal(member, TRYST_RMA_FLUSH, 0, true)
               : 0;
}

int tryst_window_request_flushes(struct tryst_window *window)
{
    int error = 0;
    while (!LIST_EMPTY(&window->unconfirmed))
        tryst_keep_first(&error, tryst_member_request_flush(LIST_FIRST(&window->unconfirmed)));
    return error;
}

struct pending_wait {
    const struct tryst_rma_pending *pending;
    uint64_t last;
    struct tryst_silence silence;
};

static bool is_none_pending(void *context)
{
    struct pending_wait *wait = context;
    const struct tryst_rma_message *oldest = TAILQ_FIRST(wait->pending);
    if (oldest && oldest->number <= wait->last) {
        tryst_direct_watch(&wait->silence, oldest);
        oldest = TAILQ_FIRST(wait->pending);
    }
    return !oldest || oldest->number > wait->last;
}

/* Whether a transport may still read or write the program's buffers for it. */
static bool is_moving_data(const struct tryst_member *member)
{
    const struct tryst_rma_message *message;
    TAILQ_FOREACH (message, &member->pending, of_member)
        if (message->holds & (TRYST_HOLD_RENDEZVOUS | TRYST_HOLD_DEVICE) ||
            (message->holds & TRYST_HOLD_LEAVING && message->payload.size))
            break;
    return message;
}

/* The program may now free its buffers, which a late target must not touch. Only the end of its
 * link stops what a transport has begun. */
static void give_up(struct tryst_member *member, int error)
{
    const struct tryst_rma_callbacks *callbacks = member->window->set->callbacks;
    if (member->peer && is_moving_data(member)) {
        tryst_fail("a window's synchronisation failed while data was under way");
        callbacks->cut_off(member->peer);
        while (member->peer)
            callbacks->poll();
    } else if (!TAILQ_EMPTY(&member->pending)) {
        tryst_member_fail(member, error);
    }
}

int tryst_window_await_pending(struct tryst_window *window, struct tryst_member *member)
{
    struct pending_wait wait = {
        member ? &member->pending : &window->pending, window->last_message, {0}};
    if (member && member->is_active) /* a request may be waiting in its frame */
        tryst_link_flush(member->peer->link);
    int error =
        tryst_window_await(window, "a target to complete operations", is_none_pending, &wait);
    struct tryst_member *target;
    if (error)
        LIST_FOREACH (target, &window->known, of_window)
            if (!member || target == member)
                give_up(target, error);
    return error;
}

static bool is_zero(void *count)
{
    return !*(const unsigned *) count;
}

int tryst_window_await_device(struct tryst_window *window, struct tryst_member *member)
{
    return tryst_window_await(window, "the network to complete operations", is_zero,
                              member ? &member->operations : &window->operations);
}

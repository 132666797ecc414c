#include "origin.h"

#include "datatype/blocks.h"
#include "datatype/encoding.h"
#include "direct.h"
#include "epoch.h"
#include "message.h"
#include "tryst/counters.h"

/* Beyond this many in a window, a call waits for half of them. */
enum { PENDING_MAX = 16384 };

static int refuse_unattached(const struct tryst_member *member)
{
    tryst_fail(
        "an access falls outside the memory that rank %u has attached to the window. Check the "
        "address, or for a library that does not attach set MPIR_CVAR_TRYST_UNATTACHED=1",
        member->rank);
    return tryst_window_error(member->window, TRYST_RMA_RANGE);
}

static int refuse_range(const struct tryst_member *member, const struct tryst_rma_call *call)
{
    tryst_fail("an access falls outside the window: rank %u has %llu bytes, in units of %u, and "
               "this is bytes %lld to %lld from displacement %td. Check the displacement and the "
               "count",
               member->rank, (unsigned long long) member->entry.size, member->entry.unit,
               (long long) call->bounds.low, (long long) call->bounds.high, call->displacement);
    return tryst_window_error(member->window, TRYST_RMA_RANGE);
}

void tryst_origin_request_lock(struct tryst_member *member)
{
    const struct tryst_window *window = member->window;
    bool by_lock_all = window->access == TRYST_LOCK_ALL_EPOCH && !window->is_unchecked;
    if (member->lock != TRYST_LOCK_DUE && (member->lock || !by_lock_all || member->control))
        return;
    member->is_exclusive &= !by_lock_all;
    member->lock = TRYST_LOCK_REQUESTED;
    member->grants_awaited++;
    struct tryst_rma_message *message = tryst_message_create(member, TRYST_RMA_LOCK);
    message->head.detail = member->is_exclusive;
    message->holds = TRYST_HOLD_UNANSWERED;
    tryst_message_submit(message, true);
}

/* A program that flushes after each write gets the reply without asking again. */
static void note_write(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    member->unconfirmed_bytes += message->head.size;
    if (member->unconfirmed_writes++)
        return;
    LIST_INSERT_HEAD(&member->window->unconfirmed, member, unconfirmed);
    member->has_confirming_write = member->flushes_each && message->unit;
    if (!member->has_confirming_write)
        return;
    member->confirming_write = message;
    message->head.flags |= TRYST_RMA_CONFIRM;
    message->holds = TRYST_HOLD_UNANSWERED;
    message->awaited &= (uint8_t) ~TRYST_HOLD_UNANSWERED;
}

void tryst_origin_confirm(struct tryst_member *member)
{
    if (member->unconfirmed_writes)
        LIST_REMOVE(member, unconfirmed);
    member->unconfirmed_writes = 0;
}

bool tryst_origin_begin_flush(struct tryst_member *member)
{
    struct tryst_rma_message *write = member->confirming_write;
    member->flushes_each = member->unconfirmed_writes == 1;
    tryst_origin_confirm(member);
    if (!member->flushes_each || !member->has_confirming_write || member->error)
        return true;
    if (write && write->awaited)
        write->awaited = TRYST_ALL_HOLDS;
    else if (write)
        tryst_message_make_pending(write, TRYST_ALL_HOLDS);
    return false;
}

static void send_layout(struct tryst_member *member, const struct tryst_rma_call *call)
{
    struct tryst_rma_message *message = tryst_message_create(member, TRYST_RMA_LAYOUT);
    size_t size = sizeof call->bounds + tryst_typemap_encoded_size(call->map);
    char *room = tryst_message_make_room(message, size);
    tryst_typemap_encode(call->map, mempcpy(room, &call->bounds, sizeof call->bounds));
    message->head.displacement = message->head.size = size;
    message->unit = 1;
    tryst_message_submit(message, true);
}

static void describe(struct tryst_rma_message *message, const struct tryst_rma_call *call,
                     uint64_t displacement)
{
    struct tryst_wire_rma *head = &message->head;
    head->flags = call->map ? TRYST_RMA_HAS_LAYOUT : 0;
    head->displacement = displacement;
    head->size = call->size;
    message->payload = call->origin;
    message->result = call->result;
    if (call->verb == TRYST_RMA_PUT)
        message->unit = 1;
    if (call->verb == TRYST_RMA_PUT || call->verb == TRYST_RMA_GET)
        return;
    head->effect = call->reduction.effect;
    head->operation = call->reduction.operation;
    head->detail = call->reduction.element;
    if (head->effect == TRYST_COMPARE_AND_SWAP) /* its two values are the caller's copy */
        memcpy(tryst_message_make_room(message, call->origin.size), call->origin.items.base,
               call->origin.size);
    else
        message->unit = call->reduction.element_size;
}

/* Returns whether it is pending. */
static bool send_request(struct tryst_rma_message *message, const struct tryst_rma_call *call)
{
    struct tryst_member *member = message->member;
    bool is_write = call->verb == TRYST_RMA_PUT || call->verb == TRYST_RMA_ACCUMULATE;
    /* Nobody waits for a short write before the next flush, and an unlock follows a new lock soon.
     */
    bool is_idle = call->size <= TRYST_RECORD_MIN &&
                   (is_write || (member->grants_awaited && !member->window->admits_all));
    const struct tryst_rma_callbacks *callbacks = member->window->set->callbacks;
    bool may_wait = member->peer->link->transport->costly_flush &&
                    callbacks->may_wait(member->peer, call->origin.size, is_idle);
    callbacks->note_traffic(member->peer);
    tryst_counters.window_requests++;
    if (call->map)
        send_layout(member, call);
    if (call->verb == TRYST_RMA_PUT && call->size >= member->peer->rendezvous_min)
        tryst_message_offer(message);
    if (is_write)
        note_write(message);
    else
        message->holds = TRYST_HOLD_UNANSWERED;
    return tryst_message_submit(message, may_wait);
}

static void keep(struct tryst_rma_message *message, void **request)
{
    const struct tryst_rma_callbacks *callbacks = message->member->window->set->callbacks;
    message->holds_types = true;
    if (message->payload.type)
        callbacks->hold_type(message->payload.type);
    if (message->result.type)
        callbacks->hold_type(message->result.type);
    if (request)
        *request = message->request = callbacks->create_request();
}

static bool has_room(void *context)
{
    const struct tryst_window *window = context;
    return window->pending_count <= PENDING_MAX / 2;
}

static int issue_to_peer(struct tryst_member *member, const struct tryst_rma_call *call,
                         uint64_t displacement, void **request)
{
    struct tryst_window *window = member->window;
    int error = window->pending_count < PENDING_MAX
                    ? 0
                    : tryst_window_await(window, "earlier operations to end", has_room, window);
    if (error || (error = tryst_member_reach(member)))
        return error;
    tryst_origin_request_lock(member);
    struct tryst_rma_message *message = tryst_message_create(member, call->verb);
    describe(message, call, displacement);
    tryst_message_make_pending(message, TRYST_ALL_HOLDS);
    if (tryst_direct_start(message) ? tryst_message_release(message, 0)
                                    : send_request(message, call))
        keep(message, request);
    return 0;
}

static int issue(struct tryst_window *window, const struct tryst_rma_call *call, void **request)
{
    struct tryst_member *member = tryst_window_member(window, call->rank);
    ptrdiff_t bytes = call->displacement;
    if (!tryst_member_admits(member)) {
        tryst_fail("no access epoch is open to rank %u. Call MPI_Win_fence, MPI_Win_start or "
                   "MPI_Win_lock first",
                   call->rank);
        return tryst_window_error(window, TRYST_RMA_SYNC);
    }
    if (!window->is_dynamic && !tryst_member_spans(member, call->displacement, call->bounds.low,
                                                   call->bounds.high, &bytes))
        return refuse_range(member, call);
    window->is_used = true;
    uint64_t displacement = (uint64_t) bytes + (call->map ? 0 : (uint64_t) call->bounds.low);
    if (!member->is_mapped)
        return issue_to_peer(member, call, displacement, request);
    struct tryst_data target = {
        {call->map, tryst_address((uintptr_t) member->base + displacement), call->bounds.stride},
        call->size,
        nullptr};
    if (window->is_dynamic && !tryst_window_holds(window, &target, call->bounds, 0, call->size))
        return refuse_unattached(member);
    return tryst_access_mapped(member, call, &target);
}

/* A program may spin on requests that are complete at once, and whose waits therefore never poll.
 */
int tryst_window_issue(struct tryst_window *window, const struct tryst_rma_call *call,
                       void **request)
{
    int error = issue(window, call, request);
    return error || !request || *request ? error : tryst_window_poll_at_times(window);
}

/* A get that was done directly meanwhile has no result any more. */
static bool take_data(struct tryst_rma_message *message, const struct tryst_wire_rma *head,
                      const char *data, size_t size)
{
    if (head->flags & TRYST_RMA_RENDEZVOUS)
        return head->size == message->head.size && tryst_message_accept(message, head, data, size);
    if (size != head->size)
        return false;
    if (message->result.size)
        tryst_data_unpack(&message->result, head->offset, data, size);
    return true;
}

static bool follows_on(const struct tryst_rma_message *message, const struct tryst_wire_rma *head)
{
    return (head->offset == message->received || message->head.flags & TRYST_RMA_CONFIRM) &&
           head->offset <= message->sent && head->size <= message->sent - head->offset &&
           !(message->holds & TRYST_HOLD_QUEUED && head->offset + head->size == message->head.size);
}

bool tryst_origin_take_reply(struct tryst_member *member, const struct tryst_wire_rma *head,
                             const char *data, size_t size)
{
    struct tryst_rma_message *message = STAILQ_FIRST(&member->unanswered);
    if (!message || !follows_on(message, head))
        return false;
    enum tryst_rma_verb verb = message->head.verb;
    if (head->flags & TRYST_RMA_OUTSIDE) {
        tryst_keep_first(message->awaited ? &message->error : &member->window->error,
                         refuse_unattached(member));
    } else if (verb == TRYST_RMA_GET || verb == TRYST_RMA_FETCH) {
        if (!take_data(message, head, data, size))
            return false;
    } else if (verb == TRYST_RMA_LOCK) {
        member->grants_awaited--;
        member->early_bytes = 0;
    } else if (verb == TRYST_RMA_REGION) {
        tryst_direct_learn(member, head, data, size);
    } else {
        member->unconfirmed_bytes = 0;
    }
    if (verb == TRYST_RMA_FETCH)
        member->fetching_bytes -= head->size;
    message->received = head->offset + head->size;
    if (message->received == message->head.size) {
        STAILQ_REMOVE_HEAD(&member->unanswered, next_unanswered);
        member->window->unanswered_count--;
        if (member->confirming_write == message)
            member->confirming_write = nullptr;
        tryst_message_release(message, TRYST_HOLD_UNANSWERED);
    }
    return true;
}

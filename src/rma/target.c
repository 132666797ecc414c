#include "target.h"

#include <stdlib.h>

#include "access.h"
#include "datatype/blocks.h"
#include "datatype/encoding.h"
#include "direct.h"
#include "locks.h"
#include "message.h"

enum outcome { DONE, BLOCKED, MALFORMED };

struct request {
    struct tryst_member *origin;
    const struct tryst_wire_rma *head;
    const char *data;
    size_t size;
};

static enum outcome send_reply(struct tryst_rma_message *reply)
{
    tryst_message_queue(reply);
    return DONE;
}

static struct tryst_rma_message *create_reply(struct request request)
{
    struct tryst_rma_message *reply = tryst_message_create(request.origin, TRYST_RMA_REPLY);
    reply->head.offset = request.head->offset;
    reply->head.size = request.head->size;
    return reply;
}

static enum outcome reply_briefly(struct request request, bool is_outside)
{
    struct tryst_rma_message *reply = create_reply(request);
    reply->head.flags = is_outside ? TRYST_RMA_OUTSIDE : 0;
    return send_reply(reply);
}

/* False if it falls outside the window. */
static bool locate(struct request request, struct tryst_data *target)
{
    const struct tryst_wire_rma *head = request.head;
    const struct tryst_window *window = request.origin->window;
    const struct tryst_target_layout *layout = &request.origin->layout;
    *target = (struct tryst_data){
        {head->flags & TRYST_RMA_HAS_LAYOUT ? layout->map : nullptr,
         tryst_address((uintptr_t) tryst_window_self(window)->base + head->displacement),
         layout->bounds.stride},
        head->offset + head->size,
        nullptr};
    return tryst_window_holds(window, target, layout->bounds, head->offset, head->size);
}

/* It goes on after its request, and so takes the layout with it. */
static void begin_access(struct tryst_rma_message *message, const struct tryst_data *target)
{
    struct tryst_member *origin = message->member;
    message->is_access = true;
    origin->accesses++;
    if (target->items.map) {
        message->map = origin->layout.map;
        origin->layout.map = nullptr;
    }
}

static enum outcome put(struct request request)
{
    struct tryst_data target;
    bool is_inside = locate(request, &target);
    request.origin->has_strayed |= !is_inside;
    if (request.head->flags & TRYST_RMA_RENDEZVOUS) {
        struct tryst_rma_message *message = tryst_message_create(request.origin, TRYST_RMA_REPLY);
        message->result = is_inside ? target : tryst_data_contiguous(nullptr, 0);
        begin_access(message, &target);
        bool is_sound = tryst_message_accept(message, request.head, request.data, request.size);
        tryst_message_release(message, 0);
        return is_sound ? DONE : MALFORMED;
    }
    if (request.size != request.head->size)
        return MALFORMED;
    if (is_inside)
        tryst_data_unpack(&target, request.head->offset, request.data, request.size);
    return DONE;
}

static enum outcome get(struct request request)
{
    struct tryst_data target;
    if (request.head->offset || !request.head->size)
        return MALFORMED;
    if (!locate(request, &target))
        return reply_briefly(request, true);
    struct tryst_rma_message *reply = create_reply(request);
    reply->payload = target;
    reply->unit = 1;
    begin_access(reply, &target);
    if (target.size >= request.origin->peer->rendezvous_min)
        tryst_message_offer(reply);
    return send_reply(reply);
}

static bool read_reduction(struct request request, struct tryst_reduction *reduction)
{
    const struct tryst_wire_rma *head = request.head;
    size_t operands = head->effect == TRYST_COMPARE_AND_SWAP ? 2 : head->effect != TRYST_NO_OP;
    *reduction = (struct tryst_reduction){
        .effect = head->effect, .operation = head->operation, .element = head->detail};
    return head->effect <= TRYST_COMPARE_AND_SWAP && head->size &&
           head->size <= request.origin->peer->link->record_max &&
           request.size == operands * head->size &&
           (head->effect != TRYST_COMBINE ||
            request.origin->window->set->callbacks->find_reduction(reduction));
}

static enum outcome accumulate(struct request request)
{
    const struct tryst_wire_rma *head = request.head;
    struct tryst_window_control *control = tryst_window_self(request.origin->window)->control;
    bool fetches = head->verb == TRYST_RMA_FETCH;
    struct tryst_reduction reduction;
    struct tryst_data target;
    if (!read_reduction(request, &reduction))
        return MALFORMED;
    if (!locate(request, &target)) {
        request.origin->has_strayed |= !fetches;
        return fetches ? reply_briefly(request, true) : DONE;
    }
    if (!tryst_accumulate_lock_try(control))
        return BLOCKED;
    struct tryst_rma_message *reply = fetches ? create_reply(request) : nullptr;
    tryst_accumulate(&target, head->offset, head->size, &reduction, request.data,
                     fetches ? tryst_message_make_room(reply, head->size) : nullptr);
    tryst_accumulate_lock_release(control);
    if (!fetches)
        return DONE;
    reply->unit = 1;
    return send_reply(reply);
}

static void forget_layout(struct tryst_target_layout *layout)
{
    tryst_typemap_free(layout->map);
    free(layout->bytes);
    *layout = (struct tryst_target_layout){.map = nullptr};
}

static enum outcome take_layout(struct request request)
{
    const struct tryst_wire_rma *head = request.head;
    struct tryst_target_layout *layout = &request.origin->layout;
    const char *bytes = request.data;
    if (!head->offset) {
        forget_layout(layout);
        layout->size = head->displacement;
    }
    if (head->offset != layout->arrived || request.size > layout->size - layout->arrived ||
        !request.size || layout->size < sizeof layout->bounds)
        return MALFORMED;
    layout->arrived += request.size;
    if (request.size < layout->size) {
        bytes = layout->bytes = layout->bytes ? layout->bytes : tryst_alloc(layout->size);
        memcpy(layout->bytes + head->offset, request.data, request.size);
    }
    if (layout->arrived < layout->size)
        return DONE;
    memcpy(&layout->bounds, bytes, sizeof layout->bounds);
    layout->map =
        tryst_typemap_decode(bytes + sizeof layout->bounds, layout->size - sizeof layout->bounds);
    return layout->map ? DONE : MALFORMED;
}

/* In the order of their requests, so that one which locks again at once lets the others in. */
static void grant_locks(struct tryst_window *window)
{
    struct tryst_window_control *control = tryst_window_self(window)->control;
    for (struct tryst_member *origin = TAILQ_FIRST(&window->lock_queue), *next; origin;
         origin = next) {
        next = TAILQ_NEXT(origin, lock_queue);
        if (tryst_epoch_lock_retry(control, origin->its_lock_is_exclusive)) {
            TAILQ_REMOVE(&window->lock_queue, origin, lock_queue);
            origin->its_lock = TRYST_LOCK_HELD;
            window->set->worked = true;
        }
    }
}

static enum outcome lock(struct request request)
{
    struct tryst_member *origin = request.origin;
    struct tryst_window *window = origin->window;
    bool is_new = origin->its_lock == TRYST_UNLOCKED;
    if (is_new) {
        origin->its_lock = TRYST_LOCK_REQUESTED;
        origin->its_lock_is_exclusive = request.head->detail;
        TAILQ_INSERT_TAIL(&window->lock_queue, origin, lock_queue);
    }
    if (is_new || TAILQ_FIRST(&window->lock_queue) == origin)
        grant_locks(window);
    return origin->its_lock == TRYST_LOCK_HELD ? reply_briefly(request, false) : BLOCKED;
}

static enum outcome confirm(struct request request)
{
    bool has_strayed = request.origin->has_strayed;
    request.origin->has_strayed = false;
    return reply_briefly(request, has_strayed);
}

static enum outcome end_write(struct request request, enum outcome outcome)
{
    return outcome == DONE && request.head->flags & TRYST_RMA_CONFIRM ? confirm(request) : outcome;
}

/* Flush, unlock and complete. */
static enum outcome synchronise(struct request request)
{
    struct tryst_member *origin = request.origin;
    struct tryst_window *window = origin->window;
    if (origin->accesses)
        return BLOCKED;
    if (request.head->verb == TRYST_RMA_COMPLETE) {
        window->completes++;
        return DONE;
    }
    if (request.head->verb == TRYST_RMA_UNLOCK) {
        if (origin->its_lock != TRYST_LOCK_HELD)
            return MALFORMED;
        origin->its_lock = TRYST_UNLOCKED;
        if (tryst_epoch_lock_release(tryst_window_self(window)->control,
                                     origin->its_lock_is_exclusive))
            window->set->callbacks->wake_node();
    }
    return confirm(request);
}

static enum outcome tell_region(struct request request)
{
    struct tryst_rma_message *reply = create_reply(request);
    tryst_direct_describe(reply);
    return send_reply(reply);
}

static enum outcome carry_out(struct request request)
{
    if (request.head->flags & TRYST_RMA_HAS_LAYOUT && !request.origin->layout.map)
        return MALFORMED;
    switch (request.head->verb) {
    case TRYST_RMA_PUT:
        return end_write(request, put(request));
    case TRYST_RMA_GET:
        return get(request);
    case TRYST_RMA_ACCUMULATE:
        return end_write(request, accumulate(request));
    case TRYST_RMA_FETCH:
        return accumulate(request);
    case TRYST_RMA_LAYOUT:
        return take_layout(request);
    case TRYST_RMA_LOCK:
        return lock(request);
    case TRYST_RMA_FLUSH:
    case TRYST_RMA_UNLOCK:
    case TRYST_RMA_COMPLETE:
        return synchronise(request);
    case TRYST_RMA_REGION:
        return tell_region(request);
    default:
        return MALFORMED;
    }
}

struct tryst_deferred_record *tryst_record_copy(const struct tryst_wire_rma *head, const char *data,
                                                size_t size)
{
    struct tryst_deferred_record *record = tryst_alloc(sizeof *record + size);
    *record = (struct tryst_deferred_record){.head = *head, .size = size};
    tryst_copy_small(record->data, data, size);
    return record;
}

bool tryst_target_take(struct tryst_member *member, const struct tryst_wire_rma *head,
                       const char *data, size_t size)
{
    enum outcome outcome = STAILQ_EMPTY(&member->deferred)
                               ? carry_out((struct request){member, head, data, size})
                               : BLOCKED;
    if (outcome == BLOCKED) {
        struct tryst_deferred_record *record = tryst_record_copy(head, data, size);
        STAILQ_INSERT_TAIL(&member->deferred, record, next);
        tryst_member_set_active(member, true);
    }
    return outcome != MALFORMED;
}

static void drop_first_record(struct tryst_member *member)
{
    struct tryst_deferred_record *record = STAILQ_FIRST(&member->deferred);
    STAILQ_REMOVE_HEAD(&member->deferred, next);
    free(record);
}

void tryst_target_resume(struct tryst_member *member)
{
    for (const struct tryst_deferred_record *record; (record = STAILQ_FIRST(&member->deferred));) {
        enum outcome outcome =
            carry_out((struct request){member, &record->head, record->data, record->size});
        if (outcome == BLOCKED)
            return;
        if (outcome == MALFORMED)
            tryst_member_reject(member);
        drop_first_record(member);
        member->window->set->worked = true;
    }
}

void tryst_target_forget(struct tryst_member *member)
{
    while (!STAILQ_EMPTY(&member->deferred))
        drop_first_record(member);
    forget_layout(&member->layout);
    if (member->its_lock == TRYST_LOCK_REQUESTED)
        TAILQ_REMOVE(&member->window->lock_queue, member, lock_queue);
    member->its_lock = TRYST_UNLOCKED;
}

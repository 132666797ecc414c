#include "access.h"

#include "locks.h"
#include "tryst/counters.h"

constexpr size_t STAGE_SIZE = 4 * TRYST_KIB;

static bool holds_range(const struct tryst_window *window, uintptr_t address, size_t size)
{
    const struct tryst_member *self = tryst_window_self(window);
    return window->is_dynamic ? tryst_attached_covers(&window->attached, address, size)
                              : size <= self->entry.size &&
                                    address - (uintptr_t) self->base <= self->entry.size - size;
}

bool tryst_window_holds(const struct tryst_window *window, const struct tryst_data *data,
                        struct tryst_wire_layout bounds, size_t offset, size_t size)
{
    uintptr_t base = (uintptr_t) data->items.base;
    if (!data->items.map)
        return holds_range(window, base + offset, size);
    if (holds_range(window, base + (uintptr_t) bounds.low,
                    (size_t) bounds.high - (size_t) bounds.low))
        return true;
    /* The gaps of a type need not be attached. */
    for (size_t done = 0, block; done < size; done += block) {
        char *address;
        block = tryst_min(tryst_items_locate(data->items, offset + done, &address), size - done);
        if (!holds_range(window, (uintptr_t) address, block))
            return false;
    }
    return true;
}

static size_t whole_elements(size_t size, const struct tryst_reduction *reduction)
{
    return size - size % reduction->element_size;
}

void tryst_combine_into_items(const struct tryst_data *target, size_t offset, size_t size,
                              const struct tryst_reduction *reduction, const char *operand)
{
    alignas(TRYST_LINE) char stage[STAGE_SIZE];
    const struct tryst_typemap *map = target->items.map;
    /* Finding a block costs about as much as copying a few lines twice. */
    bool in_place = reduction->is_scalar && map->size / map->blocks >= 8 * TRYST_LINE;
    for (size_t done = 0, piece; done < size; done += piece) {
        char *values = stage;
        piece = tryst_min(size - done,
                          in_place ? tryst_items_locate(target->items, offset + done, &values)
                                   : whole_elements(sizeof stage, reduction));
        if (!in_place)
            tryst_items_pack(target->items, offset + done, stage, piece);
        reduction->combine(reduction, operand + done, values, values, piece);
        if (!in_place)
            tryst_items_unpack(target->items, offset + done, stage, piece);
    }
}

struct accumulate_lock {
    struct tryst_window_control *control;
    bool is_held;
};

static bool has_taken(void *context)
{
    struct accumulate_lock *lock = context;
    return lock->is_held = lock->is_held || tryst_accumulate_lock_try(lock->control);
}

/* A fetch may read more than it updates. */
static int accumulate_in_pieces(const struct tryst_member *member,
                                const struct tryst_rma_call *call, const struct tryst_data *target)
{
    alignas(TRYST_LINE) char operands[STAGE_SIZE], olds[STAGE_SIZE];
    const struct tryst_data *origin = &call->origin, *result = &call->result;
    struct tryst_reduction reduction = call->reduction;
    size_t most = whole_elements(
        origin->items.map || result->items.map ? STAGE_SIZE : TRYST_ACCUMULATE_PIECE, &reduction);
    for (size_t done = 0, piece; done < call->size; done += piece) {
        const char *operand = operands;
        char *old = !result->size ? nullptr : result->items.map ? olds : result->items.base + done;
        piece = tryst_min(most, call->size - done);
        if (done >= origin->size) {
            reduction.effect = TRYST_NO_OP;
        } else {
            piece = tryst_min(piece, origin->size - done);
            if (origin->items.map)
                tryst_items_pack(origin->items, done, operands, piece);
            else
                operand = origin->items.base + done;
        }
        struct accumulate_lock lock = {member->control, false};
        int error = tryst_window_await(member->window, "another rank's accumulate to end",
                                       has_taken, &lock);
        if (lock.is_held) {
            tryst_accumulate(target, done, piece, &reduction, operand, old);
            tryst_accumulate_lock_release(member->control);
        }
        if (error)
            return error;
        if (old == olds)
            tryst_items_unpack(result->items, done, olds, piece);
    }
    return 0;
}

int tryst_access_mapped(const struct tryst_member *member, const struct tryst_rma_call *call,
                        const struct tryst_data *target)
{
    tryst_counters.mapped_operations++;
    if (call->verb == TRYST_RMA_PUT)
        tryst_data_copy(target, &call->origin, call->size);
    else if (call->verb == TRYST_RMA_GET)
        tryst_data_copy(&call->result, target, call->size);
    else
        return accumulate_in_pieces(member, call, target);
    return 0;
}

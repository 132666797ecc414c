#include "step.h"

enum { FIRST_ROOM = 8 };

struct tryst_scratch {
    struct tryst_scratch *next;
    void *block;
    size_t size;
};

void *tryst_plan_scratch(struct tryst_coll_call *call, size_t size)
{
    struct tryst_coll_memory *memory = &call->engine->memory;
    struct tryst_scratch *scratch = tryst_coll_memory_take(memory, sizeof *scratch);
    *scratch = (struct tryst_scratch){call->scratch, tryst_coll_memory_take(memory, size), size};
    call->scratch = scratch;
    call->scratch_size += size;
    return scratch->block;
}

static inline void *grow(struct tryst_coll_call *call, void *array, uint32_t *room, size_t unit)
{
    struct tryst_coll_memory *memory = &call->engine->memory;
    size_t size = *room * unit;
    *room = *room ? 2 * *room : FIRST_ROOM;
    void *larger = tryst_coll_memory_take(memory, *room * unit);
    if (array) {
        memcpy(larger, array, size);
        tryst_coll_memory_give(memory, array, size);
    }
    return larger;
}

static inline struct tryst_step *add_step(struct tryst_coll_call *call, enum tryst_step_kind kind,
                                          struct tryst_data data, tryst_step_id after)
{
    if (call->step_count == call->step_room)
        call->steps = grow(call, call->steps, &call->step_room, sizeof *call->steps);
    struct tryst_step *step = &call->steps[call->step_count++];
    step->kind = kind;
    step->side = TRYST_ALONE;
    step->begins_round = call->ends_round;
    step->after = after;
    step->data = data;
    step->call = call;
    call->ends_round = false;
    return step;
}

static inline struct tryst_edge_count *edges_with(struct tryst_coll_call *call, unsigned member)
{
    struct tryst_edge_count *count = &call->engine->edge_counts[member];
    TRYST_ASSERT(member < call->group->size && member != call->group->rank);
    if (count->plan != call->engine->plans)
        *count = (struct tryst_edge_count){.plan = call->engine->plans};
    return count;
}

void tryst_plan_add_target(struct tryst_coll_call *call, unsigned member)
{
    struct tryst_step *step = &call->steps[call->step_count - 1];
    TRYST_ASSERT(step->kind == TRYST_STEP_SEND && step->send.target_count < TRYST_COLL_READERS_MAX);
    if (call->target_count == call->target_room)
        call->targets = grow(call, call->targets, &call->target_room, sizeof *call->targets);
    call->targets[call->target_count++] =
        (struct tryst_edge){member, edges_with(call, member)->sends++};
    step->send.target_count++;
}

tryst_step_id tryst_plan_send(struct tryst_coll_call *call, unsigned member, struct tryst_data data,
                              tryst_step_id after)
{
    struct tryst_step *step = add_step(call, TRYST_STEP_SEND, data, after);
    step->send.first_target = call->target_count;
    step->send.target_count = 0;
    tryst_plan_add_target(call, member);
    return call->step_count;
}

tryst_step_id tryst_plan_receive(struct tryst_coll_call *call, unsigned member,
                                 struct tryst_data data, tryst_step_id after)
{
    struct tryst_step *step = add_step(call, TRYST_STEP_RECEIVE, data, after);
    step->source = (struct tryst_edge){member, edges_with(call, member)->receives++};
    step->stage = nullptr;
    return call->step_count;
}

tryst_step_id tryst_plan_receive_operand(struct tryst_coll_call *call, unsigned member,
                                         enum tryst_side side, const char *other, char *result,
                                         size_t size, tryst_step_id after)
{
    tryst_step_id id = tryst_plan_receive(call, member, tryst_data_contiguous(result, size), after);
    call->steps[id - 1].side = size ? side : TRYST_ALONE;
    call->steps[id - 1].operand = other;
    return id;
}

tryst_step_id tryst_plan_combine(struct tryst_coll_call *call, const char *left, const char *right,
                                 char *result, size_t size, tryst_step_id after)
{
    if (!size)
        return after;
    struct tryst_step *step =
        add_step(call, TRYST_STEP_COMBINE, tryst_data_contiguous(result, size), after);
    step->side = TRYST_ON_THE_LEFT;
    step->incoming = left;
    step->operand = right;
    return call->step_count;
}

tryst_step_id tryst_plan_copy(struct tryst_coll_call *call, struct tryst_data to,
                              struct tryst_data from, tryst_step_id after)
{
    if (to.size != from.size)
        call->error = TRYST_COLL_DISAGREEMENT;
    if (!to.size)
        return after;
    add_step(call, TRYST_STEP_COPY, to, after)->original = from;
    return call->step_count;
}

void tryst_plan_free(struct tryst_coll_call *call)
{
    struct tryst_coll_memory *memory = &call->engine->memory;
    for (struct tryst_scratch *scratch; (scratch = call->scratch);) {
        call->scratch = scratch->next;
        tryst_coll_memory_give(memory, scratch->block, scratch->size);
        tryst_coll_memory_give(memory, scratch, sizeof *scratch);
    }
    if (call->steps)
        tryst_coll_memory_give(memory, call->steps, call->step_room * sizeof *call->steps);
    if (call->targets)
        tryst_coll_memory_give(memory, call->targets, call->target_room * sizeof *call->targets);
}

#include <stdlib.h>

#include "step.h"
#include "tryst/counters.h"

void tryst_coll_open(struct tryst_coll_engine *engine, const struct tryst_coll_callbacks *callbacks,
                     struct tryst_coll_buffer *own_buffer)
{
    *engine = (struct tryst_coll_engine){.callbacks = callbacks,
                                         .ready = TAILQ_HEAD_INITIALIZER(engine->ready),
                                         .groups = TRYST_MATCH_QUEUE_EMPTY(engine->groups),
                                         .calls = TRYST_MATCH_QUEUE_EMPTY(engine->calls),
                                         .receives = TRYST_MATCH_QUEUE_EMPTY(engine->receives),
                                         .early = TRYST_MATCH_QUEUE_EMPTY(engine->early),
                                         .cells.buffer = own_buffer};
}

static void drop_context(struct tryst_coll_engine *engine, uint32_t context)
{
    tryst_coll_drop_early(engine,
                          (struct tryst_envelope){TRYST_ANY_TAG, TRYST_ANY_SOURCE, context});
}

void tryst_coll_close(struct tryst_coll_engine *engine)
{
    struct tryst_match_entry *entry;
    while ((entry = TAILQ_FIRST(&engine->early.entries)))
        drop_context(engine, entry->envelope.context);
    TAILQ_FOREACH (entry, &engine->calls.entries, order) /* the program has not freed them */
        TRYST_CONTAINER(entry, struct tryst_coll_call, entry)->is_registered = false;
    tryst_match_clear(&engine->groups);
    tryst_match_clear(&engine->calls);
    tryst_match_clear(&engine->receives);
    tryst_match_clear(&engine->early);
    tryst_coll_memory_clear(&engine->memory);
    free(engine->edge_counts);
}

void tryst_coll_remove_peer(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer)
{
    tryst_coll_disown_early(engine, peer);
    tryst_coll_tick(engine);
}

struct tryst_coll_group *tryst_coll_add_group(struct tryst_coll_engine *engine, void *owner,
                                              uint32_t context, unsigned size, unsigned rank)
{
    struct tryst_coll_group *group = tryst_alloc(sizeof *group);
    *group =
        (struct tryst_coll_group){.engine = engine, .owner = owner, .size = size, .rank = rank};
    tryst_match_add(&engine->groups, &group->entry, (struct tryst_envelope){0, 0, context});
    if (size > engine->edge_counts_size) {
        free(engine->edge_counts);
        engine->edge_counts = tryst_alloc_zeroed(size * sizeof *engine->edge_counts);
        engine->edge_counts_size = size;
    }
    return group;
}

void tryst_coll_remove_group(struct tryst_coll_group *group)
{
    drop_context(group->engine, group->entry.envelope.context);
    tryst_match_remove(&group->engine->groups, &group->entry);
    for (unsigned order = 0; order < TRYST_ORDERS; order++)
        tryst_hierarchy_free(group->hierarchies[order]);
    free(group);
}

void tryst_coll_revoke(struct tryst_coll_group *group)
{
    struct tryst_match_entry *entry;
    group->is_revoked = true;
    TAILQ_FOREACH (entry, &group->engine->calls.entries, order)
        if (entry->envelope.context == group->entry.envelope.context)
            tryst_coll_fail(TRYST_CONTAINER(entry, struct tryst_coll_call, entry),
                            TRYST_COLL_REVOKED);
    drop_context(group->engine, group->entry.envelope.context);
}

static inline void give_number(struct tryst_coll_call *call)
{
    struct tryst_coll_group *group = call->group;
    uint32_t number = group->calls[call->is_persistent]++ & TRYST_NUMBER_MASK;
    call->is_registered = true;
    call->starts = 0;
    call->error = group->is_revoked ? TRYST_COLL_REVOKED : TRYST_COLL_SUCCESS;
    tryst_match_add(
        &call->engine->calls, &call->entry,
        (struct tryst_envelope){(int32_t) number | (call->is_persistent ? TRYST_PERSISTENT_TAG : 0),
                                0, group->entry.envelope.context});
}

void tryst_coll_call_init(struct tryst_coll_call *call, struct tryst_coll_group *group,
                          bool is_persistent)
{
    /* In parts: for the whole, compilers pick a string instruction that is slow to start. */
    memset(&call->commutes, 0,
           offsetof(struct tryst_coll_call, readiness) -
               offsetof(struct tryst_coll_call, commutes));
    call->engine = group->engine;
    call->group = group;
    call->is_persistent = is_persistent;
    call->engine->plans++;
    give_number(call);
}

static inline bool drop_leftovers(struct tryst_coll_call *call)
{
    struct tryst_envelope pattern = call->entry.envelope;
    pattern.source = TRYST_ANY_SOURCE;
    return call->engine->early.count && tryst_coll_drop_early(call->engine, pattern);
}

static inline void unregister(struct tryst_coll_call *call)
{
    tryst_match_remove(&call->engine->calls, &call->entry);
    call->is_registered = false;
    if (drop_leftovers(call) && !call->error)
        call->error = TRYST_COLL_DISAGREEMENT;
}

void tryst_coll_call_free(struct tryst_coll_call *call)
{
    if (call->is_registered)
        unregister(call);
    tryst_plan_free(call);
}

void tryst_coll_fail(struct tryst_coll_call *call, enum tryst_coll_error error)
{
    if (!call->error)
        call->error = error;
    tryst_coll_make_ready(call);
}

void tryst_coll_transfer_ended(struct tryst_step *step, bool succeeded)
{
    step->state.transfers--;
    step->call->transfers--;
    tryst_coll_make_ready(step->call);
    if (!succeeded) {
        tryst_coll_fail(step->call, TRYST_COLL_DEAD_MEMBER);
    } else if (step->kind == TRYST_STEP_RECEIVE) {
        step->state.moved = step->data.size;
        if (!step->state.is_staged)
            step->state.done = step->data.size;
    }
}

static inline void begin_round(struct tryst_coll_call *call)
{
    struct tryst_step *steps = call->steps;
    uint32_t end = call->round_end, count = call->step_count;
    do
        steps[end++].state = (struct tryst_step_state){};
    while (end < count && !steps[end].begins_round);
    call->round_end = end;
    call->cells_per_send = 0;
    tryst_counters.collective_rounds++;
}

static inline void run_step(struct tryst_step *step, struct tryst_pass *pass)
{
    switch ((enum tryst_step_kind) step->kind) {
    case TRYST_STEP_SEND:
        tryst_step_send(step, pass);
        break;
    case TRYST_STEP_RECEIVE:
        tryst_step_receive(step, pass);
        break;
    case TRYST_STEP_COMBINE:
        tryst_step_combine(step, pass);
        break;
    case TRYST_STEP_COPY:
        step->state.is_finished = tryst_step_allowance(step) == SIZE_MAX;
        if (step->state.is_finished)
            tryst_data_copy(&step->data, &step->original, step->data.size);
    }
    pass->has_moved |= step->state.is_finished;
}

/* Returns whether all rounds are over. */
static inline bool run_rounds(struct tryst_coll_call *call, struct tryst_pass *pass)
{
    while (!call->error) {
        if (call->first_unfinished == call->round_end) {
            if (call->round_end == call->step_count)
                return true;
            begin_round(call);
        }
        struct tryst_step *first = &call->steps[call->first_unfinished],
                          *end = &call->steps[call->round_end];
        for (struct tryst_step *step = first; step < end; step++) {
            if (!step->state.is_finished)
                run_step(step, pass);
            if (step == first && step->state.is_finished) {
                first++;
                call->first_unfinished++;
            }
        }
        if (call->first_unfinished < call->round_end)
            break;
    }
    return false;
}

/* For a call that has failed. Returns whether its buffers are free. */
[[gnu::noinline]] static bool wind_down(struct tryst_coll_call *call, struct tryst_pass *pass)
{
    if (!call->has_given_notice && call->error != TRYST_COLL_REVOKED)
        tryst_coll_give_notice(call);
    call->has_given_notice = true;
    drop_leftovers(call);
    for (uint32_t index = call->first_unfinished; index < call->round_end; index++) {
        struct tryst_step *step = &call->steps[index];
        if (step->kind == TRYST_STEP_RECEIVE)
            tryst_step_unpost(step);
        if (step->kind == TRYST_STEP_RECEIVE && !step->state.transfers)
            tryst_step_free_stage(step);
        if (step->kind != TRYST_STEP_SEND)
            continue;
        tryst_step_stop_sending(step);
        pass->is_blocked |= tryst_step_is_leaving(step);
    }
    return !pass->is_blocked && !call->transfers;
}

static inline void leave_ready(struct tryst_coll_call *call)
{
    TAILQ_REMOVE(&call->engine->ready, call, readiness);
    call->engine->ready_count--;
    call->is_ready = false;
}

static inline void end(struct tryst_coll_call *call)
{
    if (call->is_ready)
        leave_ready(call);
    call->is_active = false;
    call->engine->active_count--;
    if (!call->is_persistent)
        unregister(call);
    tryst_counters.board_collectives += call->used_cells;
    tryst_counters.past_cache_collectives += call->went_past_cache;
}

/* Returns whether it has ended. */
[[gnu::always_inline]] static inline bool advance(struct tryst_coll_call *call,
                                                  struct tryst_pass *pass)
{
    call->is_advancing = true; /* the program's function runs without the lock */
    bool has_ended = run_rounds(call, pass);
    call->is_advancing = false;
    if (pass->unflushed)
        tryst_pass_flush(call->engine, pass);
    if (call->error) {
        pass->is_blocked = false;
        has_ended = wind_down(call, pass);
    }
    if (has_ended)
        end(call);
    else if (pass->is_blocked)
        tryst_coll_make_ready(call);
    return has_ended;
}

bool tryst_coll_start(struct tryst_coll_call *call)
{
    if (!call->is_registered)
        give_number(call);
    call->is_active = true;
    call->used_cells = call->went_past_cache = false;
    call->first_unfinished = call->round_end = 0;
    call->checks = 0;
    call->starts++;
    call->engine->active_count++;
    tryst_counters.collectives++;
    return advance(call, &(struct tryst_pass){.may_call_program = true});
}

bool tryst_coll_progress(struct tryst_coll_engine *engine, bool may_call_program)
{
    bool any = false;
    if (engine->is_check_due) {
        engine->is_check_due = false;
        tryst_coll_check_members(engine);
    }
    for (size_t left = engine->ready_count; left && engine->ready_count; left--) {
        struct tryst_coll_call *call = TAILQ_FIRST(&engine->ready);
        struct tryst_pass pass = {.may_call_program = may_call_program};
        leave_ready(call);
        if (call->is_advancing) {
            tryst_coll_make_ready(call);
        } else if (advance(call, &pass)) {
            engine->callbacks->ended(call);
            any = true;
        }
        any |= pass.has_moved;
    }
    return any;
}

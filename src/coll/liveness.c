/* Ends the calls that would wait for ever: for a member that has died, that has given the call up,
 * or that is in another. A call that waits asks its members, at longer and longer intervals. Links
 * keep their order, so the answer "over" comes after any data. */
#include "step.h"

static void send_header(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer,
                        const struct tryst_wire_coll *header)
{
    /* Without room it is left out: the next query makes up for it. */
    peer->link->transport->write(peer->link, TRYST_RECORD_COLLECTIVE, header, sizeof *header,
                                 nullptr, 0);
    engine->callbacks->note_traffic(peer);
}

static struct tryst_coll_call *call_at(struct tryst_match_entry *entry)
{
    return entry ? TRYST_CONTAINER(entry, struct tryst_coll_call, entry) : nullptr;
}

static struct tryst_coll_call *find_call(struct tryst_coll_engine *engine,
                                         struct tryst_envelope envelope)
{
    envelope.source = 0;
    return call_at(tryst_match_find_message(&engine->calls, envelope));
}

bool tryst_coll_is_over(struct tryst_coll_engine *engine, const struct tryst_wire_coll *header)
{
    struct tryst_envelope envelope = header->envelope;
    struct tryst_coll_call *call = find_call(engine, envelope);
    if (call) {
        if (call->signature != header->signature)
            tryst_coll_fail(call, TRYST_COLL_DISAGREEMENT);
        return call->error;
    }
    struct tryst_match_entry *entry =
        tryst_match_find_message(&engine->groups, (struct tryst_envelope){0, 0, envelope.context});
    if (!entry) /* an answer may come after its group has gone */
        return header->verb == TRYST_COLL_OVER;
    const struct tryst_coll_group *group = TRYST_CONTAINER(entry, struct tryst_coll_group, entry);
    uint32_t made = group->calls[(envelope.tag & TRYST_PERSISTENT_TAG) != 0];
    return group->is_revoked ||
           ((made - 1 - (uint32_t) envelope.tag) & TRYST_NUMBER_MASK) < TRYST_NUMBER_MASK / 2;
}

void tryst_coll_answer(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer,
                       struct tryst_wire_coll query)
{
    const struct tryst_coll_call *call = find_call(engine, query.envelope);
    bool is_over = tryst_coll_is_over(engine, &query) ||
                   (call && call->starts - call->is_active >= query.offset);
    query.verb = TRYST_COLL_OVER;
    if (is_over)
        send_header(engine, peer, &query);
}

static struct tryst_wire_coll header_of(const struct tryst_coll_call *call,
                                        struct tryst_edge sender, enum tryst_coll_verb verb)
{
    return (struct tryst_wire_coll){.envelope = tryst_coll_envelope(call, sender),
                                    .signature = call->signature,
                                    .offset = call->starts,
                                    .verb = verb};
}

void tryst_coll_give_notice(struct tryst_coll_call *call)
{
    for (uint32_t index = call->first_unfinished; index < call->step_count; index++) {
        const struct tryst_step *step = &call->steps[index];
        if (step->kind != TRYST_STEP_SEND || (index < call->round_end && step->state.is_finished))
            continue;
        for (unsigned i = 0; i < step->send.target_count; i++) {
            struct tryst_edge target = call->targets[step->send.first_target + i];
            struct tryst_coll_peer *peer =
                call->engine->callbacks->reach(call->group, target.member);
            struct tryst_wire_coll notice = header_of(
                call, (struct tryst_edge){call->group->rank, target.lane}, TRYST_COLL_OVER);
            if (peer)
                send_header(call->engine, peer, &notice);
        }
    }
}

/* Calls `visit` for each member that the steps of this round wait for. */
static void visit_awaited(struct tryst_coll_call *call,
                          void (*visit)(struct tryst_coll_call *, struct tryst_edge, void *),
                          void *context)
{
    for (uint32_t index = call->first_unfinished; index < call->round_end; index++) {
        const struct tryst_step *step = &call->steps[index];
        if (step->kind == TRYST_STEP_RECEIVE && step->state.is_posted && step->state.is_up_to_date)
            visit(call, step->source, context);
        if (step->kind != TRYST_STEP_SEND || step->state.is_finished || !step->state.has_begun)
            continue;
        for (unsigned i = 0; i < step->send.target_count; i++)
            visit(call, call->targets[step->send.first_target + i], context);
    }
}

static void ask(struct tryst_coll_call *call, struct tryst_edge awaited, void *unused)
{
    (void) unused;
    struct tryst_coll_peer *peer = call->engine->callbacks->reach(call->group, awaited.member);
    struct tryst_wire_coll query = header_of(call, awaited, TRYST_COLL_QUERY);
    if (!peer)
        tryst_coll_fail(call, TRYST_COLL_DEAD_MEMBER);
    else if (!(call->checks & (call->checks - 1)))
        send_header(call->engine, peer, &query);
}

void tryst_coll_check_members(struct tryst_coll_engine *engine)
{
    struct tryst_match_entry *entry;
    TAILQ_FOREACH (entry, &engine->calls.entries, order) {
        struct tryst_coll_call *call = call_at(entry);
        if (call->is_active && !call->error && ++call->checks > 1)
            visit_awaited(call, ask, nullptr);
    }
}

struct description {
    FILE *out;
    size_t lines_left;
};

static void describe(struct tryst_coll_call *call, struct tryst_edge awaited, void *context)
{
    (void) call;
    struct description *description = context;
    if (!description->lines_left)
        return;
    description->lines_left--;
    fprintf(description->out, "  rank %u to join a collective\n", awaited.member);
}

void tryst_coll_describe(const struct tryst_coll_engine *engine, FILE *out, size_t lines_max)
{
    struct description description = {out, lines_max};
    struct tryst_match_entry *entry;
    TAILQ_FOREACH (entry, &engine->calls.entries, order)
        if (call_at(entry)->is_active)
            visit_awaited(call_at(entry), describe, &description);
}

/* The steps of a plan, as the engine's parts share them. */
#ifndef TRYST_COLL_STEP_H
#define TRYST_COLL_STEP_H

#include "plan.h"

/* One end of a stream of records. Lane k joins the kth send from A to B with B's kth receive. */
struct tryst_edge {
    uint32_t member, lane;
};

enum tryst_step_kind { TRYST_STEP_SEND, TRYST_STEP_RECEIVE, TRYST_STEP_COMBINE, TRYST_STEP_COPY };

/* All zero at each start. */
struct tryst_step_state {
    size_t moved; /* bytes that have been sent, or have arrived */
    size_t done;  /* bytes that a later step may rely on */
    bool has_begun, is_finished;
    bool is_posted, is_up_to_date; /* of a receive; the latter if no early record waits */
    bool is_by_rendezvous;
    bool is_staged;      /* a send has a piece ready; a receive keeps its data aside */
    uint8_t next_target; /* of a send, for the piece that it is at */
    uint8_t transfers;
};

struct tryst_step {
    uint8_t kind, side;
    bool begins_round;
    tryst_step_id after;
    struct tryst_step_state state;
    struct tryst_data data; /* what it sends, or where its result goes */
    struct tryst_coll_call *call;
    union {
        struct {
            uint32_t first_target, target_count;
            uint64_t cells;   /* that it holds */
            uint64_t leaving; /* over a network, the link's count to wait for */
            size_t piece_size;
            int cell;
        } send;
        struct {
            const char *operand;
            /* Where data waits that cannot be combined as it arrives; in a step that only
             * combines, its left operand. */
            const char *incoming;
            char *stage;
            size_t stage_size;
            struct tryst_edge source;
            struct tryst_match_entry entry;
        };
        struct tryst_data original; /* of a copy */
    };
};

/* How many of its bytes the step that it follows has done; SIZE_MAX once that has finished. */
static inline size_t tryst_step_allowance(const struct tryst_step *step)
{
    if (!step->after)
        return SIZE_MAX;
    const struct tryst_step_state *state = &step->call->steps[step->after - 1].state;
    return state->is_finished ? SIZE_MAX : state->done;
}

static inline bool tryst_step_has_more(const struct tryst_step *step)
{
    return !step->state.is_by_rendezvous &&
           (!step->state.has_begun || step->state.moved < step->data.size);
}

/* Of the records that a member sends in that lane. */
static inline struct tryst_envelope tryst_coll_envelope(const struct tryst_coll_call *call,
                                                        struct tryst_edge sender)
{
    return (struct tryst_envelope) {call->entry.envelope.tag,
                                    (int32_t) (sender.member + sender.lane * call->group->size),
                                    call->entry.envelope.context};
}

static inline void tryst_coll_make_ready(struct tryst_coll_call *call)
{
    if (call->is_ready || !call->is_active)
        return;
    call->is_ready = true;
    TAILQ_INSERT_TAIL(&call->engine->ready, call, readiness);
    call->engine->ready_count++;
}

static inline void tryst_step_unpost(struct tryst_step *step)
{
    if (step->state.is_posted)
        tryst_match_remove(&step->call->engine->receives, &step->entry);
    step->state.is_posted = false;
}

/* One pass over the steps of a round. */
struct tryst_pass {
    bool may_call_program;
    bool has_moved;
    bool is_blocked; /* by something that no record will announce */
    struct tryst_coll_peer *unflushed;
};

/* send.c */
void tryst_step_send(struct tryst_step *step, struct tryst_pass *pass);
void tryst_step_stop_sending(struct tryst_step *step);
/* Whether the network library may still read its data. */
bool tryst_step_is_leaving(const struct tryst_step *step);
void tryst_pass_flush(struct tryst_coll_engine *engine, struct tryst_pass *pass);

/* receive.c */
void tryst_step_receive(struct tryst_step *step, struct tryst_pass *pass);
void tryst_step_combine(struct tryst_step *step, struct tryst_pass *pass);
void tryst_step_free_stage(struct tryst_step *step);
/* Drops the early records that match. Returns whether any had data. */
bool tryst_coll_drop_early(struct tryst_coll_engine *engine, struct tryst_envelope pattern);
void tryst_coll_disown_early(struct tryst_coll_engine *engine, const struct tryst_coll_peer *peer);

/* liveness.c */
/* Whether no step will ever take a record with this header. It fails a call that differs. */
bool tryst_coll_is_over(struct tryst_coll_engine *engine, const struct tryst_wire_coll *header);
void tryst_coll_answer(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer,
                       struct tryst_wire_coll query);
void tryst_coll_give_notice(struct tryst_coll_call *call);
void tryst_coll_check_members(struct tryst_coll_engine *engine);

enum { TRYST_PERSISTENT_TAG = 1 << 30, TRYST_NUMBER_MASK = TRYST_PERSISTENT_TAG - 1 };

#endif

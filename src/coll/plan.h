/* Writes a call's plan: rounds of steps.
 *
 * The steps of a round run at once, and the next round begins when all have finished. A step may
 * follow an earlier one of its size, byte by byte: that is what pipelines a call. */
#ifndef TRYST_COLL_PLAN_H
#define TRYST_COLL_PLAN_H

#include "engine.h"

typedef uint32_t tryst_step_id;

constexpr tryst_step_id TRYST_AT_ONCE = 0;

/* Which operand is the one that arrives. The left one is that of the lower ranks. */
enum tryst_side { TRYST_ALONE, TRYST_ON_THE_LEFT, TRYST_ON_THE_RIGHT };

static inline void tryst_plan_end_round(struct tryst_coll_call *call)
{
    call->ends_round = true;
}

/* It lasts as long as the plan. */
void *tryst_plan_scratch(struct tryst_coll_call *call, size_t size);

tryst_step_id tryst_plan_send(struct tryst_coll_call *call, unsigned member, struct tryst_data data,
                              tryst_step_id after);
/* For the last step, a send within the node: up to TRYST_COLL_READERS_MAX read one copy. */
void tryst_plan_add_target(struct tryst_coll_call *call, unsigned member);
tryst_step_id tryst_plan_receive(struct tryst_coll_call *call, unsigned member,
                                 struct tryst_data data, tryst_step_id after);
/* The result may be in the place of an operand, in these two. */
tryst_step_id tryst_plan_receive_operand(struct tryst_coll_call *call, unsigned member,
                                         enum tryst_side side, const char *other, char *result,
                                         size_t size, tryst_step_id after);
tryst_step_id tryst_plan_combine(struct tryst_coll_call *call, const char *left, const char *right,
                                 char *result, size_t size, tryst_step_id after);
/* The call fails if the sizes differ. It waits for all of the step that it follows. */
tryst_step_id tryst_plan_copy(struct tryst_coll_call *call, struct tryst_data to,
                              struct tryst_data from, tryst_step_id after);
void tryst_plan_free(struct tryst_coll_call *call);

#endif

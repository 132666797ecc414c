/* What reductions and scans share. They work on packed data. */
#ifndef TRYST_COLL_OPERANDS_H
#define TRYST_COLL_OPERANDS_H

#include "team.h"

/* Up to this much in all, each member of a team had better read all operands than wait twice. */
constexpr size_t TRYST_READ_BY_ALL_MAX = 16 * TRYST_KIB;

static inline bool tryst_is_read_by_all(const struct tryst_team *team, size_t size)
{
    return team->count == 2 || size * (team->count - 1) <= TRYST_READ_BY_ALL_MAX;
}

/* A vector, and the step that brings it. */
struct tryst_operand {
    const char *at;
    tryst_step_id ready;
};

/* A copy in scratch, in a round that it ends. */
char *tryst_plan_stage(struct tryst_coll_call *call, struct tryst_data data, tryst_step_id after);

static inline const char *tryst_plan_input(struct tryst_coll_call *call, struct tryst_data from)
{
    return from.items.map ? tryst_plan_stage(call, from, TRYST_AT_ONCE) : from.items.base;
}

static inline char *tryst_plan_output(struct tryst_coll_call *call, struct tryst_data to)
{
    return to.items.map ? tryst_plan_scratch(call, to.size) : to.items.base;
}

/* Ends the plan with a copy of the result, unless it is in its place. */
void tryst_plan_deliver(struct tryst_coll_call *call, struct tryst_data to, const char *result);

/* Combines the operands of the team's first `count` members, from left to right, as they are
 * multicast. The result takes the place of this member's own only if that is among the first two.
 */
tryst_step_id tryst_team_fold(const struct tryst_team *team, unsigned count,
                              struct tryst_operand own, char *result, size_t size);

#endif

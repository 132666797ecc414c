#include "operands.h"

char *tryst_plan_stage(struct tryst_coll_call *call, struct tryst_data data, tryst_step_id after)
{
    char *copy = tryst_plan_scratch(call, data.size);
    tryst_plan_copy(call, tryst_data_contiguous(copy, data.size), data, after);
    tryst_plan_end_round(call);
    return copy;
}

void tryst_plan_deliver(struct tryst_coll_call *call, struct tryst_data to, const char *result)
{
    if (!to.items.map && result == to.items.base)
        return;
    tryst_plan_end_round(call);
    tryst_plan_copy(call, to, tryst_data_contiguous(result, to.size), TRYST_AT_ONCE);
}

tryst_step_id tryst_team_fold(const struct tryst_team *team, unsigned count,
                              struct tryst_operand own, char *result, size_t size)
{
    struct tryst_coll_call *call = team->call;
    tryst_step_id last = own.ready;
    unsigned member = 2;
    if (team->own < 2 && count >= 2) {
        last = tryst_plan_receive_operand(call, tryst_team_rank(team, !team->own),
                                          team->own ? TRYST_ON_THE_LEFT : TRYST_ON_THE_RIGHT,
                                          own.at, result, size, last);
    } else if (team->own) {
        last = tryst_plan_receive(call, tryst_team_rank(team, 0),
                                  tryst_data_contiguous(result, size), last);
        member = 1;
    } else if (count) {
        return tryst_plan_copy(call, tryst_data_contiguous(result, size),
                               tryst_data_contiguous(own.at, size), last);
    }
    for (; member < count; member++)
        last = member == team->own
                   ? tryst_plan_combine(call, result, own.at, result, size, last)
                   : tryst_plan_receive_operand(call, tryst_team_rank(team, member),
                                                TRYST_ON_THE_RIGHT, result, result, size, last);
    return last;
}

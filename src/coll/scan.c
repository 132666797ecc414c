/* Scan and exscan. Each team finds the prefixes of its members' totals and passes its own total
 * up. Then what lies before each team comes down. */
#include "operands.h"

struct prefix {
    const struct tryst_team *team;
    const char *own;
    char *result; /* not in the place of `own`; left alone if nothing comes before */
    size_t size;
    bool is_inclusive;
};

static struct tryst_data vector(const struct prefix *prefix, const char *at)
{
    return tryst_data_contiguous(at, prefix->size);
}

/* The members work at once, each some pieces behind the last. */
static void scan_along_chain(const struct prefix *prefix)
{
    const struct tryst_team *team = prefix->team;
    struct tryst_coll_call *call = team->call;
    struct tryst_operand sum = {prefix->own, TRYST_AT_ONCE};
    bool is_last = team->own + 1 == team->count;
    if (team->own && prefix->is_inclusive) {
        sum.ready = tryst_plan_receive_operand(call, tryst_team_rank(team, team->own - 1),
                                               TRYST_ON_THE_LEFT, prefix->own, prefix->result,
                                               prefix->size, TRYST_AT_ONCE);
        sum.at = prefix->result;
    } else if (team->own) {
        sum.ready = tryst_plan_receive(call, tryst_team_rank(team, team->own - 1),
                                       vector(prefix, prefix->result), TRYST_AT_ONCE);
        if (is_last)
            return;
        char *total = tryst_plan_scratch(call, prefix->size);
        sum = (struct tryst_operand){total, tryst_plan_combine(call, prefix->result, prefix->own,
                                                               total, prefix->size, sum.ready)};
    }
    if (!is_last)
        tryst_plan_send(call, tryst_team_rank(team, team->own + 1), vector(prefix, sum.at),
                        sum.ready);
}

/* A member's sum covers twice as many members after each round. */
static void scan_by_doubling(const struct prefix *prefix)
{
    const struct tryst_team *team = prefix->team;
    struct tryst_coll_call *call = team->call;
    const char *sum = prefix->own;
    char *result = prefix->result, *spare = nullptr;
    size_t size = prefix->size;
    for (unsigned distance = 1; distance < team->count; distance *= 2) {
        tryst_step_id send = TRYST_AT_ONCE;
        tryst_plan_end_round(call);
        if (team->own + distance < team->count)
            send = tryst_plan_send(call, tryst_team_rank(team, team->own + distance),
                                   vector(prefix, sum), TRYST_AT_ONCE);
        if (team->own < distance)
            continue;
        unsigned source = tryst_team_rank(team, team->own - distance);
        if (distance == 1 && !prefix->is_inclusive)
            tryst_plan_receive(call, source, vector(prefix, result), TRYST_AT_ONCE);
        else
            tryst_plan_receive_operand(call, source, TRYST_ON_THE_LEFT,
                                       distance == 1 ? sum : result, result, size,
                                       sum == result ? send : TRYST_AT_ONCE);
        if (prefix->is_inclusive) {
            sum = result;
        } else if (team->own + 2 * distance < team->count) {
            sum = spare = spare ? spare : tryst_plan_scratch(call, size);
            tryst_plan_end_round(call);
            tryst_plan_combine(call, result, prefix->own, spare, size, TRYST_AT_ONCE);
        }
    }
}

static void scan_in_team(const struct prefix *prefix)
{
    const struct tryst_team *team = prefix->team;
    if (team->spans_nodes) {
        scan_by_doubling(prefix);
    } else if (!tryst_is_read_by_all(team, prefix->size)) {
        scan_along_chain(prefix);
    } else {
        tryst_team_multicast(team, team->own + 1, vector(prefix, prefix->own), TRYST_AT_ONCE);
        if (team->own)
            tryst_team_fold(team, team->own + prefix->is_inclusive,
                            (struct tryst_operand){prefix->own, TRYST_AT_ONCE}, prefix->result,
                            prefix->size);
    }
    if (!team->own && prefix->is_inclusive)
        tryst_plan_copy(team->call, vector(prefix, prefix->result), vector(prefix, prefix->own),
                        TRYST_AT_ONCE);
    tryst_plan_end_round(team->call);
}

/* The last member has what the total needs. Returns it in the first. */
static const char *pass_total_to_head(const struct prefix *prefix)
{
    const struct tryst_team *team = prefix->team;
    struct tryst_coll_call *call = team->call;
    unsigned last = team->count - 1;
    if (team->own && team->own != last)
        return nullptr;
    char *total = tryst_plan_scratch(call, prefix->size);
    if (team->own)
        tryst_plan_send(call, team->head_rank, vector(prefix, total),
                        tryst_plan_combine(call, prefix->result, prefix->own, total, prefix->size,
                                           TRYST_AT_ONCE));
    else
        tryst_plan_receive(call, tryst_team_rank(team, last), vector(prefix, total), TRYST_AT_ONCE);
    tryst_plan_end_round(call);
    return total;
}

/* Returns the sum of all lower ranks' operands; NULL in the first. */
static char *scan_through_teams(const struct tryst_teams *teams, const char *own, size_t size)
{
    struct tryst_coll_call *call = teams->at[0].call;
    char *in_team = nullptr, *before = nullptr;
    for (unsigned i = 0; i < teams->count; i++) {
        in_team = teams->at[i].own ? tryst_plan_scratch(call, size) : nullptr;
        struct prefix prefix = {&teams->at[i], own, in_team, size, false};
        scan_in_team(&prefix);
        if (i < teams->below_top)
            own = pass_total_to_head(&prefix);
    }
    for (unsigned i = teams->count; i-- > 0;) {
        const struct tryst_team *team = &teams->at[i];
        bool follows_others = team->starts[0] > 0;
        if (follows_others && !before)
            before = tryst_plan_scratch(call, size);
        if (follows_others)
            tryst_team_broadcast(team, tryst_data_contiguous(before, size), TRYST_AT_ONCE);
        tryst_plan_end_round(call);
        if (team->own && follows_others)
            tryst_plan_combine(call, before, in_team, before, size, TRYST_AT_ONCE);
        else if (team->own)
            before = in_team;
        tryst_plan_end_round(call);
    }
    return before;
}

void tryst_plan_scan(struct tryst_coll_call *call, struct tryst_data from, struct tryst_data to,
                     bool is_inclusive)
{
    struct tryst_teams teams;
    tryst_plan_sign_call(call, is_inclusive ? TRYST_SCAN : TRYST_EXSCAN, 0, from.size);
    tryst_teams_find(&teams, call, TRYST_BY_RANK, TRYST_NOBODY);
    const char *own = from.items.base == to.items.base ? tryst_plan_stage(call, from, TRYST_AT_ONCE)
                                                       : tryst_plan_input(call, from);
    char *result;
    if (teams.hierarchy->is_flat) {
        result = tryst_plan_output(call, to);
        scan_in_team(&(struct prefix){teams.at, own, result, from.size, is_inclusive});
    } else {
        result = scan_through_teams(&teams, own, from.size);
        if (result && is_inclusive)
            tryst_plan_combine(call, result, own, result, from.size, TRYST_AT_ONCE);
    }
    if (is_inclusive || call->group->rank)
        tryst_plan_deliver(call, to, result ? result : own);
}

/* Reduce, allreduce, reduce-scatter, and the barrier, which is an allreduce of nothing. */
#include "operands.h"
#include "packed.h"

/* From here on, each member of a team reduces a slice. */
constexpr size_t SLICED_IN_NODE_MIN = 64 * TRYST_KIB;
constexpr size_t SLICED_BETWEEN_NODES_MIN = 32 * TRYST_KIB;
/* Two nodes move the same bytes either way, and spare only half of the combining. */
constexpr size_t HALVED_BETWEEN_TWO_MIN = 512 * TRYST_KIB;

struct reduction {
    struct tryst_coll_call *call;
    size_t size;
    struct tryst_operand value; /* of all that this rank stands for so far */
    char *work;                 /* where it may write; made when first needed */
};

static char *work_of(struct reduction *reduction)
{
    if (!reduction->work)
        reduction->work = tryst_plan_scratch(reduction->call, reduction->size);
    return reduction->work;
}

static enum tryst_order order_for(const struct tryst_coll_call *call, enum tryst_order best)
{
    return call->commutes ? best : TRYST_BY_RANK;
}

static struct tryst_data data_of(const struct reduction *reduction)
{
    return tryst_data_contiguous(reduction->value.at, reduction->size);
}

/* Each child's ranks border on those that have been combined, so the order of ranks is kept. */
static struct tryst_operand combine_children(const struct tryst_team *team,
                                             const struct tryst_tree *tree,
                                             struct tryst_operand value, char *result, size_t size)
{
    for (unsigned i = 0; i < tree->count; i++) {
        unsigned child = tree->children[i].root;
        value.ready =
            tryst_plan_receive_operand(team->call, tryst_team_rank(team, child),
                                       child < team->own ? TRYST_ON_THE_LEFT : TRYST_ON_THE_RIGHT,
                                       value.at, result, size, value.ready);
        value.at = result;
    }
    return value;
}

static void reduce_by_tree(const struct tryst_team *team, struct reduction *reduction)
{
    struct tryst_tree tree;
    tryst_team_tree(team, &tree);
    if (tree.count)
        reduction->value =
            combine_children(team, &tree, reduction->value, work_of(reduction), reduction->size);
    if (tree.parent != TRYST_NOBODY)
        tryst_plan_send(team->call, tryst_team_rank(team, tree.parent), data_of(reduction),
                        reduction->value.ready);
}

/* The reverse of an allgather by doubling. It needs an operation that commutes. */
static void reduce_scatter_by_halving(const struct tryst_team *team, struct reduction *reduction,
                                      const size_t *bounds, char *result)
{
    struct tryst_coll_call *call = team->call;
    unsigned own = team->own, count = team->count;
    const char *from = reduction->value.at;
    for (unsigned kept = 1U << (31 - __builtin_clz(count - 1)); kept; kept /= 2) {
        unsigned given = (unsigned) tryst_min(kept, count - kept);
        struct tryst_arc out = tryst_team_arc(team, bounds, own + kept, given),
                         in = tryst_team_arc(team, bounds, own, given),
                         rest = tryst_team_arc(team, bounds, own + given, kept - given);
        char *work = kept > 1 ? work_of(reduction) : nullptr;
        for (unsigned i = 0; i < out.count; i++)
            tryst_plan_send(call, tryst_team_rank(team, (own + kept) % count),
                            tryst_data_contiguous(from + out.ranges[i].offset, out.ranges[i].size),
                            TRYST_AT_ONCE);
        for (unsigned i = 0; i < in.count; i++)
            tryst_plan_receive_operand(call, tryst_team_rank(team, (own + count - kept) % count),
                                       TRYST_ON_THE_LEFT, from + in.ranges[i].offset,
                                       work ? work + in.ranges[i].offset : result,
                                       in.ranges[i].size, TRYST_AT_ONCE);
        for (unsigned i = 0; work && from != work && i < rest.count; i++)
            tryst_plan_copy(
                call, tryst_data_contiguous(work + rest.ranges[i].offset, rest.ranges[i].size),
                tryst_data_contiguous(from + rest.ranges[i].offset, rest.ranges[i].size),
                TRYST_AT_ONCE);
        tryst_plan_end_round(call);
        from = work ? work : from;
    }
}

/* Returns the step that brings this member's slice of the result. */
static tryst_step_id reduce_scatter(const struct tryst_team *team, struct reduction *reduction,
                                    const size_t *bounds, char *result)
{
    if (reduction->value.ready)
        tryst_plan_end_round(team->call);
    if (team->spans_nodes) {
        reduce_scatter_by_halving(team, reduction, bounds, result);
        return TRYST_AT_ONCE;
    }
    struct tryst_team around_own = *team;
    struct tryst_tree tree;
    struct tryst_data own = tryst_slice(reduction->value.at, bounds, team->own);
    around_own.head = team->own;
    tryst_team_tree(&around_own, &tree);
    for (unsigned i = 1; i < team->count; i++) {
        unsigned member = (team->own + i) % team->count;
        tryst_plan_send(team->call, tryst_team_rank(team, member),
                        tryst_slice(reduction->value.at, bounds, member), TRYST_AT_ONCE);
    }
    return combine_children(team, &tree, (struct tryst_operand){own.items.base, TRYST_AT_ONCE},
                            result, own.size)
        .ready;
}

/* Afterwards this member's slice is in the work area. */
static const size_t *reduce_in_slices(const struct tryst_team *team, struct reduction *reduction)
{
    const size_t *bounds =
        tryst_team_even_bounds(team, reduction->size, team->call->reduction.element_size);
    char *work = work_of(reduction);
    reduction->value = (struct tryst_operand){
        work, reduce_scatter(team, reduction, bounds, work + bounds[team->own])};
    return bounds;
}

static bool is_sliced(const struct tryst_team *team, size_t size)
{
    return team->count > 2 &&
           (team->spans_nodes ? team->call->commutes && size >= SLICED_BETWEEN_NODES_MIN
                              : size >= SLICED_IN_NODE_MIN);
}

static void reduce_to_head(const struct tryst_team *team, struct reduction *reduction)
{
    if (!is_sliced(team, reduction->size)) {
        reduce_by_tree(team, reduction);
        return;
    }
    const size_t *bounds = reduce_in_slices(team, reduction);
    if (team->own != team->head)
        tryst_plan_send(team->call, team->head_rank,
                        tryst_slice(reduction->work, bounds, team->own), reduction->value.ready);
    for (unsigned member = 0; team->own == team->head && member < team->count; member++)
        if (member != team->own)
            tryst_plan_receive(team->call, tryst_team_rank(team, member),
                               tryst_slice(reduction->work, bounds, member), TRYST_AT_ONCE);
    tryst_plan_end_round(team->call);
    reduction->value.ready = TRYST_AT_ONCE;
}

static void reduce_upwards(const struct tryst_teams *teams, unsigned count,
                           struct reduction *reduction)
{
    for (unsigned i = 0; i < count; i++)
        reduce_to_head(&teams->at[i], reduction);
}

void tryst_plan_reduce(struct tryst_coll_call *call, struct tryst_data from, struct tryst_data to,
                       unsigned root)
{
    struct tryst_teams teams;
    bool is_root = call->group->rank == root;
    struct reduction reduction = {call,
                                  from.size,
                                  {tryst_plan_input(call, from), TRYST_AT_ONCE},
                                  is_root ? tryst_plan_output(call, to) : nullptr};
    tryst_plan_sign_call(call, TRYST_REDUCE, root, from.size);
    tryst_teams_find(&teams, call, order_for(call, TRYST_BY_DOMAIN), root);
    reduce_upwards(&teams, teams.count, &reduction);
    if (is_root)
        tryst_plan_deliver(call, to, reduction.work);
}

/* Both compute the same. In place, the receive follows the send. */
static void swap_and_combine(const struct tryst_team *team, struct reduction *reduction,
                             unsigned partner)
{
    struct tryst_operand *value = &reduction->value;
    unsigned rank = tryst_team_rank(team, partner);
    tryst_step_id send = tryst_plan_send(team->call, rank, data_of(reduction), value->ready);
    tryst_plan_receive_operand(
        team->call, rank, partner < team->own ? TRYST_ON_THE_LEFT : TRYST_ON_THE_RIGHT, value->at,
        reduction->work, reduction->size, value->at == reduction->work ? send : value->ready);
    tryst_plan_end_round(team->call);
    *value = (struct tryst_operand){reduction->work, TRYST_AT_ONCE};
}

/* Above a power of two, the first members go in pairs, of which one takes part. */
static void allreduce_by_doubling(const struct tryst_team *team, struct reduction *reduction)
{
    struct tryst_coll_call *call = team->call;
    struct tryst_operand *value = &reduction->value;
    struct tryst_data result = tryst_data_contiguous(reduction->work, reduction->size);
    unsigned power = 1U << (31 - __builtin_clz(team->count)), pairs = team->count - power;
    bool is_paired = team->own < 2 * pairs;
    unsigned twin = is_paired ? tryst_team_rank(team, team->own ^ 1) : TRYST_NOBODY;
    if (is_paired && team->own % 2) {
        tryst_plan_send(call, twin, data_of(reduction), value->ready);
        *value = (struct tryst_operand){reduction->work,
                                        tryst_plan_receive(call, twin, result, TRYST_AT_ONCE)};
        return;
    }
    if (is_paired)
        *value = (struct tryst_operand){reduction->work,
                                        tryst_plan_receive_operand(call, twin, TRYST_ON_THE_RIGHT,
                                                                   value->at, reduction->work,
                                                                   result.size, value->ready)};
    unsigned own = is_paired ? team->own / 2 : team->own - pairs;
    for (unsigned bit = 1; bit < power; bit *= 2)
        swap_and_combine(team, reduction, (own ^ bit) + (unsigned) tryst_min(own ^ bit, pairs));
    if (is_paired)
        tryst_plan_send(call, twin, result, TRYST_AT_ONCE);
}

static void allreduce_in_one_step(const struct tryst_team *team, struct reduction *reduction)
{
    struct tryst_operand own = reduction->value;
    bool is_in_place = reduction->size && own.at == reduction->work;
    if (is_in_place && team->own >= 2)
        own = (struct tryst_operand){tryst_plan_stage(team->call, data_of(reduction), own.ready),
                                     TRYST_AT_ONCE};
    tryst_step_id send =
        tryst_team_multicast(team, 0, tryst_data_contiguous(own.at, reduction->size), own.ready);
    if (is_in_place && team->own < 2)
        own.ready = send;
    reduction->value = (struct tryst_operand){
        reduction->work, tryst_team_fold(team, team->count, own, reduction->work, reduction->size)};
}

static void allreduce_in_team(const struct tryst_team *team, struct reduction *reduction)
{
    bool is_halved = is_sliced(team, reduction->size) ||
                     (team->call->commutes && reduction->size >= HALVED_BETWEEN_TWO_MIN);
    if (team->spans_nodes && !is_halved) {
        allreduce_by_doubling(team, reduction);
    } else if (!team->spans_nodes && tryst_is_read_by_all(team, reduction->size)) {
        allreduce_in_one_step(team, reduction);
    } else {
        const size_t *bounds = reduce_in_slices(team, reduction);
        tryst_team_allgather(team, reduction->work, bounds, reduction->value.ready);
        reduction->value.ready = TRYST_AT_ONCE;
    }
}

static void allreduce(struct reduction *reduction)
{
    struct tryst_coll_call *call = reduction->call;
    struct tryst_teams teams;
    tryst_teams_find(&teams, call, order_for(call, TRYST_BY_DOMAIN), TRYST_NOBODY);
    reduce_upwards(&teams, teams.below_top, reduction);
    if (teams.below_top < teams.count)
        allreduce_in_team(&teams.at[teams.below_top], reduction);
    tryst_teams_broadcast(&teams, teams.below_top,
                          tryst_data_contiguous(reduction->work, reduction->size),
                          reduction->value.ready);
}

void tryst_plan_allreduce(struct tryst_coll_call *call, struct tryst_data from,
                          struct tryst_data to)
{
    struct reduction reduction = {call,
                                  from.size,
                                  {tryst_plan_input(call, from), TRYST_AT_ONCE},
                                  tryst_plan_output(call, to)};
    tryst_plan_sign_call(call, TRYST_ALLREDUCE, 0, from.size);
    allreduce(&reduction);
    tryst_plan_deliver(call, to, reduction.work);
}

void tryst_plan_barrier(struct tryst_coll_call *call)
{
    static char nothing[2];
    call->commutes = true;
    tryst_plan_sign_call(call, TRYST_BARRIER, 0, 0);
    allreduce(&(struct reduction){call, 0, {&nothing[0], TRYST_AT_ONCE}, &nothing[1]});
}

/* From the order of ranks to that of the hierarchy. */
static char *rearrange(struct tryst_coll_call *call, const struct tryst_hierarchy *hierarchy,
                       struct tryst_packed packed, const char *from)
{
    unsigned size = call->group->size;
    packed.base = tryst_plan_scratch(call, tryst_packed_offset(&packed, size));
    for (unsigned member = 0; member < size; member++) {
        unsigned position = hierarchy->positions[member];
        struct tryst_data share = tryst_packed_range(&packed, position, position + 1);
        tryst_plan_copy(call, share, tryst_data_contiguous(from, share.size), TRYST_AT_ONCE);
        from += share.size;
    }
    tryst_plan_end_round(call);
    return packed.base;
}

void tryst_plan_reduce_scatter(struct tryst_coll_call *call, struct tryst_data from,
                               struct tryst_data to, const struct tryst_blocks *shares)
{
    struct tryst_teams teams;
    tryst_plan_sign_call(call, TRYST_REDUCE_SCATTER, 0, from.size);
    tryst_teams_find(&teams, call, order_for(call, TRYST_BY_NODE), TRYST_NOBODY);
    const struct tryst_hierarchy *hierarchy = teams.hierarchy;
    const struct tryst_team *top = &teams.at[teams.count - 1];
    struct tryst_packed packed = tryst_packed_lay_out(call, hierarchy, shares);
    struct reduction reduction = {
        call, from.size, {tryst_plan_input(call, from), TRYST_AT_ONCE}, nullptr};
    if (!hierarchy->is_by_rank)
        reduction.value.at = reduction.work =
            rearrange(call, hierarchy, packed, reduction.value.at);
    bool slices_top = teams.below_top < teams.count && (call->commutes || !top->spans_nodes);
    unsigned others = teams.count - slices_top;
    reduce_upwards(&teams, others, &reduction);
    if (slices_top && !others && !to.items.map && to.items.base != from.items.base) {
        reduce_scatter(top, &reduction, tryst_packed_bounds(top, &packed), to.items.base);
        return;
    }
    packed.base = work_of(&reduction);
    if (slices_top) {
        const size_t *bounds = tryst_packed_bounds(top, &packed);
        reduce_scatter(top, &reduction, bounds, packed.base + bounds[top->own]);
    }
    tryst_plan_end_round(call);
    tryst_teams_scatter(&teams, others, &packed);
    tryst_plan_deliver(call, to,
                       packed.base +
                           tryst_packed_offset(&packed, hierarchy->positions[call->group->rank]));
}

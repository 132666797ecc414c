#include "team.h"

/* Between nodes, a smaller slice is not worth a message of its own. */
constexpr size_t SCATTERED_SLICE_MIN = 16 * TRYST_KIB;

const struct tryst_hierarchy *tryst_hierarchy_for(const struct tryst_coll_call *call,
                                                  enum tryst_order order)
{
    struct tryst_coll_group *group = call->group;
    if (!group->hierarchies[order])
        group->hierarchies[order] = tryst_hierarchy_create(order, group->size, group->rank,
                                                           call->engine->callbacks->locate, group);
    return group->hierarchies[order];
}

void tryst_teams_find(struct tryst_teams *teams, struct tryst_coll_call *call,
                      enum tryst_order order, unsigned root)
{
    const struct tryst_hierarchy *hierarchy = tryst_hierarchy_for(call, order);
    unsigned count = 0, depth = hierarchy->level_count;
    for (bool leads = true; leads && depth;) {
        const struct tryst_level *level = &hierarchy->levels[--depth];
        unsigned head = root == TRYST_NOBODY ? level->count
                                             : tryst_level_find(level, hierarchy->positions[root]);
        bool has_root = head < level->count;
        teams->at[count++] =
            (struct tryst_team){.call = call,
                                .order = hierarchy->order,
                                .starts = level->starts,
                                .count = level->count,
                                .own = level->own,
                                .head = has_root ? head : 0,
                                .head_rank = has_root ? root : hierarchy->order[level->starts[0]],
                                .left_out = TRYST_NOBODY,
                                .spans_nodes = level->spans_nodes};
        leads = level->own == (has_root ? head : 0);
    }
    teams->hierarchy = hierarchy;
    teams->count = count;
    teams->below_top = count - (depth == 0);
}

static void make_flat_tree(const struct tryst_team *team, struct tryst_tree *tree)
{
    if (team->own != team->head) {
        tree->parent = team->head;
        tree->first = team->own;
        tree->end = team->own + 1;
        return;
    }
    for (unsigned member = team->own; member-- > 0;)
        tree->children[tree->count++] = (struct tryst_subtree){member, member, member + 1};
    for (unsigned member = team->own + 1; member < team->count; member++)
        tree->children[tree->count++] = (struct tryst_subtree){member, member, member + 1};
}

/* The head of a range hands the half that it is not in to that half's first member. */
static void make_binomial_tree(const struct tryst_team *team, struct tryst_tree *tree)
{
    struct tryst_subtree range = {team->head, 0, team->count};
    while (range.end - range.first > 1) {
        unsigned middle = (range.first + range.end) / 2;
        struct tryst_subtree low = {range.first, range.first, middle},
                             high = {middle, middle, range.end};
        struct tryst_subtree *kept = range.root < middle ? &low : &high,
                             *given = range.root < middle ? &high : &low;
        kept->root = range.root;
        if (team->own == range.root) {
            memmove(tree->children + 1, tree->children, tree->count++ * sizeof *tree->children);
            tree->children[0] = *given;
        } else if (team->own == given->root) {
            tree->parent = range.root;
            tree->first = given->first;
            tree->end = given->end;
        }
        range = team->own < middle ? low : high;
    }
}

void tryst_team_tree(const struct tryst_team *team, struct tryst_tree *tree)
{
    tree->parent = TRYST_NOBODY;
    tree->first = tree->count = 0;
    tree->end = team->count;
    if (team->spans_nodes)
        make_binomial_tree(team, tree);
    else
        make_flat_tree(team, tree);
}

tryst_step_id tryst_team_multicast(const struct tryst_team *team, unsigned first,
                                   struct tryst_data data, tryst_step_id after)
{
    tryst_step_id send = TRYST_AT_ONCE;
    for (unsigned member = first; member < team->count; member++)
        if (member != team->own && send)
            tryst_plan_add_target(team->call, tryst_team_rank(team, member));
        else if (member != team->own)
            send = tryst_plan_send(team->call, tryst_team_rank(team, member), data, after);
    return send ? send : after;
}

const size_t *tryst_team_even_bounds(const struct tryst_team *team, size_t size, size_t unit)
{
    size_t *bounds = tryst_plan_scratch(team->call, (team->count + 1) * sizeof *bounds);
    if (TRYST_LINE % unit == 0)
        unit = TRYST_LINE;
    size_t slice = (size + unit * team->count - 1) / (unit * team->count) * unit;
    for (unsigned member = 0; member <= team->count; member++)
        bounds[member] = tryst_min(member * slice, size);
    return bounds;
}

struct tryst_arc tryst_team_arc(const struct tryst_team *team, const size_t *bounds, unsigned first,
                                unsigned count)
{
    first %= team->count;
    unsigned end = (unsigned) tryst_min(first + count, team->count), wrapped = first + count - end;
    return (struct tryst_arc){
        wrapped ? 2 : 1,
        {{bounds[first], bounds[end] - bounds[first]}, {bounds[0], bounds[wrapped] - bounds[0]}}};
}

/* What a member holds doubles in each round, for any number of members. */
static void allgather_by_doubling(const struct tryst_team *team, char *base, const size_t *bounds)
{
    struct tryst_coll_call *call = team->call;
    unsigned own = team->own, count = team->count;
    for (unsigned held = 1; held < count; held *= 2) {
        unsigned more = (unsigned) tryst_min(held, count - held);
        struct tryst_arc out = tryst_team_arc(team, bounds, own, more),
                         in = tryst_team_arc(team, bounds, own + held, more);
        tryst_plan_end_round(call);
        for (unsigned i = 0; i < out.count; i++)
            tryst_plan_send(call, tryst_team_rank(team, (own + count - held) % count),
                            tryst_data_contiguous(base + out.ranges[i].offset, out.ranges[i].size),
                            TRYST_AT_ONCE);
        for (unsigned i = 0; i < in.count; i++)
            tryst_plan_receive(call, tryst_team_rank(team, (own + held) % count),
                               tryst_data_contiguous(base + in.ranges[i].offset, in.ranges[i].size),
                               TRYST_AT_ONCE);
    }
}

void tryst_team_allgather(const struct tryst_team *team, char *base, const size_t *bounds,
                          tryst_step_id after)
{
    if (team->spans_nodes) {
        allgather_by_doubling(team, base, bounds);
    } else {
        tryst_team_multicast(team, 0, tryst_slice(base, bounds, team->own), after);
        for (unsigned member = 0; member < team->count; member++)
            if (member != team->own)
                tryst_plan_receive(team->call, tryst_team_rank(team, member),
                                   tryst_slice(base, bounds, member), TRYST_AT_ONCE);
    }
    tryst_plan_end_round(team->call);
}

/* The head gives each other member a slice, and they share them: no member sends or receives the
 * data more than once. */
static void scatter_and_share(const struct tryst_team *team, struct tryst_data data)
{
    struct tryst_coll_call *call = team->call;
    struct tryst_team others = *team;
    struct tryst_data packed =
        data.items.map ? tryst_data_contiguous(tryst_plan_scratch(call, data.size), data.size)
                       : data;
    others.count--;
    others.left_out = team->head;
    others.own -= team->own > team->head;
    const size_t *bounds = tryst_team_even_bounds(&others, data.size, 1);
    tryst_plan_end_round(call);
    if (team->own == team->head) {
        if (data.items.map)
            tryst_plan_copy(call, packed, data, TRYST_AT_ONCE);
        tryst_plan_end_round(call);
        for (unsigned member = 0; member < others.count; member++)
            tryst_plan_send(call, tryst_team_rank(&others, member),
                            tryst_slice(packed.items.base, bounds, member), TRYST_AT_ONCE);
        return;
    }
    tryst_plan_receive(call, team->head_rank, tryst_slice(packed.items.base, bounds, others.own),
                       TRYST_AT_ONCE);
    tryst_team_allgather(&others, packed.items.base, bounds, TRYST_AT_ONCE);
    if (data.items.map)
        tryst_plan_copy(call, data, packed, TRYST_AT_ONCE);
    tryst_plan_end_round(call);
}

tryst_step_id tryst_team_broadcast(const struct tryst_team *team, struct tryst_data data,
                                   tryst_step_id after)
{
    if (!team->spans_nodes && team->own == team->head) {
        tryst_team_multicast(team, 0, data, after);
        return after;
    }
    if (!team->spans_nodes)
        return tryst_plan_receive(team->call, team->head_rank, data, TRYST_AT_ONCE);
    if (team->count > 2 && data.size / (team->count - 1) >= SCATTERED_SLICE_MIN) {
        scatter_and_share(team, data);
        return TRYST_AT_ONCE;
    }
    struct tryst_tree tree;
    tryst_team_tree(team, &tree);
    if (tree.parent != TRYST_NOBODY)
        after =
            tryst_plan_receive(team->call, tryst_team_rank(team, tree.parent), data, TRYST_AT_ONCE);
    while (tree.count--)
        tryst_plan_send(team->call, tryst_team_rank(team, tree.children[tree.count].root), data,
                        after);
    return after;
}

void tryst_teams_broadcast(const struct tryst_teams *teams, unsigned count, struct tryst_data data,
                           tryst_step_id after)
{
    while (count--)
        after = tryst_team_broadcast(&teams->at[count], data, after);
}

void tryst_plan_broadcast(struct tryst_coll_call *call, struct tryst_data data, unsigned root)
{
    struct tryst_teams teams;
    tryst_plan_sign_call(call, TRYST_BROADCAST, root, data.size);
    tryst_teams_find(&teams, call, TRYST_BY_DOMAIN, root);
    tryst_teams_broadcast(&teams, teams.count, data, TRYST_AT_ONCE);
}

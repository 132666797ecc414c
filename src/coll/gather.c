/* Gather, scatter and allgather. */
#include "packed.h"

enum { BLOCKS_PER_ROUND = 32, FEW_NODES = 4 };

/* A larger block goes straight to its place, which moves the fewest bytes. */
constexpr size_t FORWARDED_MAX = 2 * TRYST_KIB;

static bool is_one_small_team(const struct tryst_hierarchy *hierarchy, unsigned nodes_max)
{
    const struct tryst_level *top = hierarchy->levels;
    return hierarchy->is_flat && (!top->spans_nodes || top->count <= nodes_max);
}

struct rooted {
    struct tryst_coll_call *call;
    const struct tryst_data *own;
    const struct tryst_blocks *blocks;
    unsigned root;
    bool gathers;
};

/* Between this rank's own data and its place among the others. */
static void copy_own(const struct rooted *rooted, struct tryst_data place)
{
    if (rooted->own)
        tryst_plan_copy(rooted->call, rooted->gathers ? place : *rooted->own,
                        rooted->gathers ? *rooted->own : place, TRYST_AT_ONCE);
}

static void move(struct tryst_coll_call *call, bool sends, unsigned member, struct tryst_data data)
{
    (sends ? tryst_plan_send : tryst_plan_receive)(call, member, data, TRYST_AT_ONCE);
}

static void move_directly(const struct rooted *rooted)
{
    struct tryst_coll_call *call = rooted->call;
    unsigned size = call->group->size, root = rooted->root;
    if (call->group->rank != root) {
        move(call, rooted->gathers, root, *rooted->own);
        return;
    }
    for (unsigned distance = 1; distance < size; distance++) {
        unsigned member = root + distance - (root + distance >= size ? size : 0);
        if (distance % BLOCKS_PER_ROUND == 0)
            tryst_plan_end_round(call);
        move(call, !rooted->gathers, member, rooted->blocks->at(rooted->blocks, member));
    }
    copy_own(rooted, rooted->blocks->at(rooted->blocks, root));
}

/* For the ranks that this one leads, which are not all. */
static struct tryst_packed room_for_subtree(const struct tryst_teams *teams,
                                            const struct tryst_data *own)
{
    const struct tryst_team *last = &teams->at[teams->count - 1];
    struct tryst_tree tree;
    tryst_team_tree(last, &tree);
    unsigned first = last->starts[tree.first], count = last->starts[tree.end] - first;
    return (struct tryst_packed){
        .base = count > 1 ? tryst_plan_scratch(last->call, count * own->size) : nullptr,
        .first = first,
        .block_size = own->size,
        .own = count > 1 ? nullptr : own};
}

static void move_through_leaders(const struct rooted *rooted)
{
    struct tryst_coll_call *call = rooted->call;
    struct tryst_teams teams;
    tryst_teams_find(&teams, call, TRYST_BY_NODE, rooted->root);
    bool is_root = call->group->rank == rooted->root;
    struct tryst_packed packed = is_root ? tryst_packed_for(call, teams.hierarchy, rooted->blocks)
                                         : room_for_subtree(&teams, rooted->own);
    unsigned position = teams.hierarchy->positions[call->group->rank];
    if (!rooted->gathers) {
        tryst_packed_copy(call, teams.hierarchy, &packed, rooted->blocks, TRYST_PACK, rooted->root);
        tryst_teams_scatter(&teams, teams.count, &packed);
    }
    if (!packed.own)
        copy_own(rooted, is_root ? rooted->blocks->at(rooted->blocks, rooted->root)
                                 : tryst_packed_range(&packed, position, position + 1));
    if (rooted->gathers) {
        tryst_teams_gather(&teams, teams.count, &packed);
        tryst_packed_copy(call, teams.hierarchy, &packed, rooted->blocks, TRYST_UNPACK,
                          rooted->root);
    }
}

/* Only the root knows sizes that vary. */
static void plan_rooted(const struct rooted *rooted)
{
    struct tryst_coll_call *call = rooted->call;
    const struct tryst_blocks *blocks = rooted->blocks;
    size_t size = blocks->vary                        ? SIZE_MAX
                  : call->group->rank == rooted->root ? blocks->at(blocks, 0).size
                                                      : rooted->own->size;
    tryst_plan_sign_call(call, rooted->gathers ? TRYST_GATHER : TRYST_SCATTER, rooted->root, size);
    if (size > FORWARDED_MAX ||
        is_one_small_team(tryst_hierarchy_for(call, TRYST_BY_NODE), FEW_NODES))
        move_directly(rooted);
    else
        move_through_leaders(rooted);
}

void tryst_plan_gather(struct tryst_coll_call *call, const struct tryst_data *own,
                       const struct tryst_blocks *to, unsigned root)
{
    plan_rooted(&(struct rooted){call, own, to, root, true});
}

void tryst_plan_scatter(struct tryst_coll_call *call, const struct tryst_blocks *from,
                        const struct tryst_data *own, unsigned root)
{
    plan_rooted(&(struct rooted){call, own, from, root, false});
}

static void allgather_directly(const struct tryst_team *team, const struct tryst_data *own,
                               const struct tryst_blocks *to)
{
    struct tryst_coll_call *call = team->call;
    struct tryst_data place = to->at(to, call->group->rank);
    tryst_team_multicast(team, 0, own ? *own : place, TRYST_AT_ONCE);
    for (unsigned member = 0; member < call->group->size; member++)
        if (member != call->group->rank)
            tryst_plan_receive(call, member, to->at(to, member), TRYST_AT_ONCE);
    if (own)
        tryst_plan_copy(call, place, *own, TRYST_AT_ONCE);
}

void tryst_plan_allgather(struct tryst_coll_call *call, const struct tryst_data *own,
                          const struct tryst_blocks *to)
{
    unsigned rank = call->group->rank, size = call->group->size;
    struct tryst_teams teams;
    tryst_teams_find(&teams, call, TRYST_BY_NODE, TRYST_NOBODY);
    tryst_plan_sign_call(call, TRYST_ALLGATHER, 0, to->vary ? SIZE_MAX : to->at(to, 0).size);
    if (is_one_small_team(teams.hierarchy, 2)) {
        allgather_directly(teams.at, own, to);
        return;
    }
    struct tryst_packed packed = tryst_packed_for(call, teams.hierarchy, to);
    unsigned position = teams.hierarchy->positions[rank];
    if (to->vary) /* no leader would see every size */
        tryst_plan_sign_call(call, TRYST_ALLGATHER, 0, tryst_packed_offset(&packed, size));
    if (own || packed.is_scratch)
        tryst_plan_copy(call, tryst_packed_range(&packed, position, position + 1),
                        own ? *own : to->at(to, rank), TRYST_AT_ONCE);
    tryst_teams_gather(&teams, teams.below_top, &packed);
    if (teams.below_top < teams.count) {
        const struct tryst_team *top = &teams.at[teams.below_top];
        tryst_plan_end_round(call);
        tryst_team_allgather(top, packed.base, tryst_packed_bounds(top, &packed), TRYST_AT_ONCE);
    }
    tryst_teams_broadcast(&teams, teams.below_top, tryst_packed_range(&packed, 0, size),
                          TRYST_AT_ONCE);
    tryst_packed_copy(call, teams.hierarchy, &packed, to, TRYST_UNPACK, own ? TRYST_NOBODY : rank);
}

#include "packed.h"

struct tryst_packed tryst_packed_lay_out(struct tryst_coll_call *call,
                                         const struct tryst_hierarchy *hierarchy,
                                         const struct tryst_blocks *blocks)
{
    unsigned size = call->group->size;
    if (!blocks->vary)
        return (struct tryst_packed){.block_size = blocks->at(blocks, 0).size};
    size_t *offsets = tryst_plan_scratch(call, (size + 1) * sizeof *offsets);
    offsets[0] = 0;
    for (unsigned position = 0; position < size; position++)
        offsets[position + 1] =
            offsets[position] + blocks->at(blocks, hierarchy->order[position]).size;
    return (struct tryst_packed){.offsets = offsets};
}

struct tryst_packed tryst_packed_for(struct tryst_coll_call *call,
                                     const struct tryst_hierarchy *hierarchy,
                                     const struct tryst_blocks *blocks)
{
    struct tryst_packed packed = tryst_packed_lay_out(call, hierarchy, blocks);
    unsigned size = call->group->size;
    for (unsigned position = 0; position < size && !packed.is_scratch; position++) {
        struct tryst_data block = blocks->at(blocks, hierarchy->order[position]);
        size_t offset = tryst_packed_offset(&packed, position);
        if (block.size && !offset)
            packed.base = block.items.base;
        packed.is_scratch = block.size && (block.items.map || (uintptr_t) block.items.base !=
                                                                  (uintptr_t) packed.base + offset);
    }
    packed.is_scratch |= !packed.base;
    if (packed.is_scratch)
        packed.base = tryst_plan_scratch(call, tryst_packed_offset(&packed, size));
    return packed;
}

void tryst_packed_copy(struct tryst_coll_call *call, const struct tryst_hierarchy *hierarchy,
                       const struct tryst_packed *packed, const struct tryst_blocks *blocks,
                       enum tryst_direction direction, unsigned except)
{
    if (!packed->is_scratch)
        return;
    tryst_plan_end_round(call);
    for (unsigned position = 0; position < call->group->size; position++) {
        if (hierarchy->order[position] == except)
            continue;
        struct tryst_data block = blocks->at(blocks, hierarchy->order[position]),
                          place = tryst_packed_range(packed, position, position + 1);
        tryst_plan_copy(call, direction == TRYST_PACK ? place : block,
                        direction == TRYST_PACK ? block : place, TRYST_AT_ONCE);
    }
    tryst_plan_end_round(call);
}

const size_t *tryst_packed_bounds(const struct tryst_team *team, const struct tryst_packed *packed)
{
    size_t *bounds = tryst_plan_scratch(team->call, (team->count + 1) * sizeof *bounds);
    for (unsigned member = 0; member <= team->count; member++)
        bounds[member] = tryst_packed_offset(packed, team->starts[member]);
    return bounds;
}

static struct tryst_data range_of(const struct tryst_team *team, const struct tryst_packed *packed,
                                  unsigned first, unsigned end)
{
    return tryst_packed_range(packed, team->starts[first], team->starts[end]);
}

void tryst_teams_gather(const struct tryst_teams *teams, unsigned count,
                        const struct tryst_packed *packed)
{
    for (const struct tryst_team *team = teams->at; team < teams->at + count; team++) {
        struct tryst_tree tree;
        tryst_team_tree(team, &tree);
        for (const struct tryst_subtree *child = tree.children; child < tree.children + tree.count;
             child++)
            tryst_plan_receive(team->call, tryst_team_rank(team, child->root),
                               range_of(team, packed, child->first, child->end), TRYST_AT_ONCE);
        if (tree.parent == TRYST_NOBODY)
            continue;
        tryst_plan_end_round(team->call);
        tryst_plan_send(team->call, tryst_team_rank(team, tree.parent),
                        range_of(team, packed, tree.first, tree.end), TRYST_AT_ONCE);
    }
}

void tryst_teams_scatter(const struct tryst_teams *teams, unsigned count,
                         const struct tryst_packed *packed)
{
    while (count--) {
        const struct tryst_team *team = &teams->at[count];
        struct tryst_tree tree;
        tryst_team_tree(team, &tree);
        if (tree.parent != TRYST_NOBODY) {
            tryst_plan_receive(team->call, tryst_team_rank(team, tree.parent),
                               range_of(team, packed, tree.first, tree.end), TRYST_AT_ONCE);
            tryst_plan_end_round(team->call);
        }
        while (tree.count--) {
            const struct tryst_subtree *child = &tree.children[tree.count];
            tryst_plan_send(team->call, tryst_team_rank(team, child->root),
                            range_of(team, packed, child->first, child->end), TRYST_AT_ONCE);
        }
    }
}

/* Alltoall, and the exchange among neighbours. */
#include "packed.h"

enum { PARTNERS_PER_ROUND = 32, SWAPS_PER_ROUND = 4, FEW_NODES = 8 };

/* Blocks up to these sizes go through leaders, which spares messages and costs copies. */
constexpr size_t BUNDLED_BETWEEN_NODES_MAX = TRYST_KIB;
constexpr size_t BUNDLED_IN_NODE_MAX = 128;
constexpr size_t HELD_BY_LEADER_MAX = 4 * TRYST_MIB;

/* In place, each pair swaps its blocks in one round, and a receive follows the send. One by
 * rendezvous is staged meanwhile, so beyond one team of a node such rounds are short. There an
 * empty block is left out, as it would open a link. */
static void exchange_directly(struct tryst_coll_call *call, const struct tryst_blocks *from,
                              const struct tryst_blocks *to, bool is_wide)
{
    unsigned rank = call->group->rank, size = call->group->size;
    unsigned target = from ? rank : (size - rank) % size, source = target;
    unsigned per_round = !from && is_wide ? SWAPS_PER_ROUND : PARTNERS_PER_ROUND;
    for (unsigned first = 0; first < size; first += per_round) {
        unsigned count = (unsigned) tryst_min(per_round, size - first);
        tryst_plan_end_round(call);
        for (unsigned i = 0; i < count; i++, target = target + 1 < size ? target + 1 : 0) {
            if (target == rank)
                continue;
            struct tryst_data block = from ? from->at(from, target) : to->at(to, target);
            if (!block.size && is_wide)
                continue;
            tryst_step_id send = tryst_plan_send(call, target, block, TRYST_AT_ONCE);
            if (!from)
                tryst_plan_receive(call, target, block, send);
        }
        for (unsigned i = 0; from && i < count; i++, source = (source ? source : size) - 1) {
            struct tryst_data block = to->at(to, source);
            if (source == rank)
                tryst_plan_copy(call, block, from->at(from, rank), TRYST_AT_ONCE);
            else if (block.size || !is_wide)
                tryst_plan_receive(call, source, block, TRYST_AT_ONCE);
        }
    }
}

/* `count` runs of `width` bytes. */
static struct tryst_data strided(struct tryst_coll_call *call, char *base, size_t width,
                                 size_t stride, size_t count)
{
    struct tryst_typemap *map = tryst_plan_scratch(call, sizeof *map);
    *map = (struct tryst_typemap){.kind = TRYST_TYPEMAP_BLOCK, .size = width, .blocks = 1};
    return (struct tryst_data){{map, base, (ptrdiff_t) stride}, width * count, nullptr};
}

static size_t ranks_of(const struct tryst_team *top, unsigned member)
{
    member %= top->count;
    return top->starts[member + 1] - top->starts[member];
}

/* A bundle holds the blocks from all of one leader's ranks to all of another's. Bundle d has d
 * members to go round the team, and takes a hop for each bit of d. */
static void forward_bundles(const struct tryst_team *top, struct tryst_data *bundles,
                            size_t block_size, unsigned hop)
{
    struct tryst_coll_call *call = top->call;
    unsigned count = top->count, own = top->own;
    size_t sent = 0, received = 0;
    for (unsigned d = hop; d < count; d = (d + 1) | hop) {
        unsigned origin = own + count - (d & (2 * hop - 1));
        sent += bundles[d].size;
        received += ranks_of(top, origin) * ranks_of(top, origin + d) * block_size;
    }
    char *out = tryst_plan_scratch(call, sent), *in = tryst_plan_scratch(call, received);
    tryst_step_id packing = TRYST_AT_ONCE;
    tryst_plan_end_round(call);
    for (size_t d = hop, from = 0, to = 0; d < count; d = (d + 1) | hop) {
        unsigned origin = own + count - ((unsigned) d & (2 * hop - 1));
        size_t size = ranks_of(top, origin) * ranks_of(top, origin + (unsigned) d) * block_size;
        packing = tryst_plan_copy(call, tryst_data_contiguous(out + from, bundles[d].size),
                                  bundles[d], packing);
        from += bundles[d].size;
        bundles[d] = tryst_data_contiguous(in + to, size);
        to += size;
    }
    tryst_plan_send(call, tryst_team_rank(top, (own + hop) % count),
                    tryst_data_contiguous(out, sent), packing);
    tryst_plan_receive(call, tryst_team_rank(top, (own + count - hop) % count),
                       tryst_data_contiguous(in, received), TRYST_AT_ONCE);
}

/* `rows` has each of its ranks' blocks for all. The result has all ranks' blocks for its own. */
static char *transpose_among_leaders(const struct tryst_team *top, char *rows, size_t block_size)
{
    struct tryst_coll_call *call = top->call;
    unsigned count = top->count, own = top->own;
    size_t row_size = call->group->size * block_size, own_ranks = ranks_of(top, own);
    struct tryst_data *bundles = tryst_plan_scratch(call, count * sizeof *bundles);
    char *result = tryst_plan_scratch(call, own_ranks * row_size);
    for (unsigned d = 0; d < count; d++)
        bundles[d] = strided(call, rows + top->starts[(own + d) % count] * block_size,
                             ranks_of(top, own + d) * block_size, row_size, own_ranks);
    for (unsigned hop = 1; hop < count; hop *= 2)
        forward_bundles(top, bundles, block_size, hop);
    tryst_plan_end_round(call);
    for (unsigned d = 0; d < count; d++) {
        size_t offset = top->starts[(own + count - d) % count] * own_ranks * block_size;
        tryst_plan_copy(call, tryst_data_contiguous(result + offset, bundles[d].size), bundles[d],
                        TRYST_AT_ONCE);
    }
    tryst_plan_end_round(call);
    return result;
}

static void lead_exchange(const struct tryst_team *top, struct tryst_data out, struct tryst_data in)
{
    struct tryst_coll_call *call = top->call;
    const unsigned *ranks = top->order + top->starts[top->own];
    size_t count = ranks_of(top, top->own), block_size = out.size / call->group->size;
    char *rows = tryst_plan_scratch(call, count * out.size);
    tryst_plan_copy(call, tryst_data_contiguous(rows, out.size), out, TRYST_AT_ONCE);
    for (size_t i = 1; i < count; i++)
        tryst_plan_receive(call, ranks[i], tryst_data_contiguous(rows + i * out.size, out.size),
                           TRYST_AT_ONCE);
    char *result = transpose_among_leaders(top, rows, block_size);
    for (size_t i = count; i-- > 0;) {
        struct tryst_data column = strided(call, result + i * block_size, block_size,
                                           count * block_size, call->group->size);
        if (i)
            tryst_plan_send(call, ranks[i], column, TRYST_AT_ONCE);
        else
            tryst_plan_copy(call, in, column, TRYST_AT_ONCE);
    }
}

static void exchange_through_leaders(struct tryst_coll_call *call, const struct tryst_blocks *from,
                                     const struct tryst_blocks *to)
{
    struct tryst_teams teams;
    tryst_teams_find(&teams, call, TRYST_BY_NODE, TRYST_NOBODY);
    const struct tryst_hierarchy *hierarchy = teams.hierarchy;
    struct tryst_packed out = tryst_packed_for(call, hierarchy, from),
                        in = tryst_packed_for(call, hierarchy, to);
    struct tryst_data row = tryst_packed_range(&out, 0, call->group->size),
                      column = tryst_packed_range(&in, 0, call->group->size);
    tryst_packed_copy(call, hierarchy, &out, from, TRYST_PACK, TRYST_NOBODY);
    if (teams.below_top < teams.count) {
        lead_exchange(&teams.at[teams.below_top], row, column);
    } else {
        unsigned leader = hierarchy->order[hierarchy->levels->starts[hierarchy->levels->own]];
        tryst_plan_send(call, leader, row, TRYST_AT_ONCE);
        tryst_plan_receive(call, leader, column, TRYST_AT_ONCE);
    }
    tryst_packed_copy(call, hierarchy, &in, to, TRYST_UNPACK, TRYST_NOBODY);
}

static bool is_worth_bundling(const struct tryst_hierarchy *hierarchy, size_t block_size)
{
    const struct tryst_level *top = hierarchy->levels;
    size_t largest = hierarchy->largest_part;
    return (!hierarchy->is_flat || (top->spans_nodes && top->count > FEW_NODES)) && block_size &&
           block_size <= (top->spans_nodes ? BUNDLED_BETWEEN_NODES_MAX : BUNDLED_IN_NODE_MAX) &&
           largest * largest * top->count * block_size <= HELD_BY_LEADER_MAX;
}

void tryst_plan_alltoall(struct tryst_coll_call *call, const struct tryst_blocks *from,
                         const struct tryst_blocks *to)
{
    const struct tryst_hierarchy *hierarchy = tryst_hierarchy_for(call, TRYST_BY_NODE);
    size_t size = to->vary ? SIZE_MAX : to->at(to, 0).size;
    tryst_plan_sign_call(call, TRYST_ALLTOALL, 0, size);
    if (is_worth_bundling(hierarchy, size))
        exchange_through_leaders(call, from ? from : to, to);
    else
        exchange_directly(call, from, to, !hierarchy->is_flat || hierarchy->levels->spans_nodes);
}

void tryst_plan_neighbor_exchange(struct tryst_coll_call *call,
                                  const struct tryst_neighbors *neighbors,
                                  const struct tryst_blocks *from, const struct tryst_blocks *to)
{
    int rank = (int) call->group->rank;
    tryst_plan_sign_call(call, TRYST_NEIGHBOR_EXCHANGE, 0, 0);
    for (unsigned i = 0; i < neighbors->destination_count; i++)
        if (neighbors->destinations[i] >= 0 && neighbors->destinations[i] != rank)
            tryst_plan_send(call, (unsigned) neighbors->destinations[i], from->at(from, i),
                            TRYST_AT_ONCE);
    for (unsigned k = 0, loop = 0; k < neighbors->source_count; k++) {
        unsigned i = k ^ neighbors->is_grid;
        int source = neighbors->sources[i];
        if (source >= 0 && source != rank)
            tryst_plan_receive(call, (unsigned) source, to->at(to, i), TRYST_AT_ONCE);
        if (source != rank)
            continue;
        while (loop < neighbors->destination_count && neighbors->destinations[loop] != rank)
            loop++;
        if (loop < neighbors->destination_count)
            tryst_plan_copy(call, to->at(to, i), from->at(from, loop++), TRYST_AT_ONCE);
        else
            tryst_coll_fail(call, TRYST_COLL_DISAGREEMENT);
    }
}

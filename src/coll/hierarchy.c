#include "hierarchy.h"

#include <stdlib.h>

enum key { NODE, MEMORY, CACHE, MEMBER, KEYS };

struct entry {
    uint32_t keys[KEYS];
};

static int compare(const void *a, const void *b, void *order)
{
    const uint32_t *first = ((const struct entry *) a)->keys,
                   *second = ((const struct entry *) b)->keys;
    for (unsigned key = NODE; key < KEYS; key++)
        if (first[key] != second[key] &&
            (key == NODE || key == MEMBER || *(enum tryst_order *) order == TRYST_BY_DOMAIN))
            return first[key] < second[key] ? -1 : 1;
    return 0;
}

/* Domains are numbered so that the node's lowest rank comes first, as other nodes take it to. */
static struct entry *sorted_entries(enum tryst_order order, unsigned size, unsigned rank,
                                    struct tryst_place (*locate)(const void *, unsigned),
                                    const void *group)
{
    struct entry *entries = tryst_alloc(size * sizeof *entries);
    uint32_t own_node = locate(group, rank).node;
    struct tryst_domain first = {};
    bool has_first = false;
    for (unsigned member = 0; member < size; member++) {
        struct tryst_place place = locate(group, member);
        if (!has_first && place.node == own_node)
            first = place.domain;
        has_first |= place.node == own_node;
        entries[member] = (struct entry){{[NODE] = place.node, [MEMBER] = member}};
        if (place.node == own_node) {
            entries[member].keys[MEMORY] = place.domain.memory ^ first.memory;
            entries[member].keys[CACHE] = place.domain.cache ^ first.cache;
        }
    }
    if (order != TRYST_BY_RANK)
        qsort_r(entries, size, sizeof *entries, compare, &order);
    return entries;
}

/* Lists where each run of one value begins, and the end. Returns the number of runs. */
static unsigned find_runs(const struct entry *entries, enum key key, unsigned first, unsigned end,
                          unsigned *starts)
{
    unsigned count = 0;
    for (unsigned position = first; position < end; position++)
        if (position == first || entries[position].keys[key] != entries[position - 1].keys[key])
            starts[count++] = position;
    starts[count] = end;
    return count;
}

/* At the widest gap in the hardware; runs are joined where there are too many. */
static unsigned split_node(const struct entry *entries, unsigned first, unsigned end,
                           unsigned *starts)
{
    unsigned runs = 1, size = end - first;
    enum key key = size <= TRYST_TEAM_MAX ? MEMBER : MEMORY;
    while ((runs = find_runs(entries, key, first, end, starts)) == 1)
        key++;
    if (runs <= TRYST_TEAM_MAX)
        return runs;
    unsigned count =
        (unsigned) tryst_min(TRYST_TEAM_MAX, (runs + TRYST_TEAM_MAX - 1) / TRYST_TEAM_MAX);
    for (size_t i = 1; i <= count; i++)
        starts[i] = starts[i * runs / count];
    return count;
}

unsigned tryst_level_find(const struct tryst_level *level, unsigned position)
{
    unsigned low = 0, high = level->count;
    if (position < level->starts[low] || position >= level->starts[high])
        return level->count;
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        *(position < level->starts[middle] ? &high : &low) = middle;
    }
    return low;
}

static void add_levels(struct tryst_hierarchy *hierarchy, const struct entry *entries,
                       unsigned size, unsigned position)
{
    unsigned *starts = tryst_alloc((size + 1) * sizeof *starts);
    for (unsigned first = 0, end = size; end - first > 1;) {
        unsigned nodes = find_runs(entries, NODE, first, end, starts);
        unsigned count = nodes > 1 ? nodes : split_node(entries, first, end, starts);
        size_t bytes = (count + 1) * sizeof *starts;
        TRYST_ASSERT(hierarchy->level_count < TRYST_LEVELS_MAX);
        struct tryst_level *level = &hierarchy->levels[hierarchy->level_count++];
        *level =
            (struct tryst_level){count, 0, nodes > 1, memcpy(tryst_alloc(bytes), starts, bytes)};
        level->own = tryst_level_find(level, position);
        first = starts[level->own];
        end = starts[level->own + 1];
    }
    free(starts);
}

struct tryst_hierarchy *tryst_hierarchy_create(enum tryst_order order, unsigned size, unsigned rank,
                                               struct tryst_place (*locate)(const void *group,
                                                                            unsigned member),
                                               const void *group)
{
    struct entry *entries = sorted_entries(order, size, rank, locate, group);
    struct tryst_hierarchy *hierarchy = tryst_alloc_zeroed(sizeof *hierarchy);
    hierarchy->order = tryst_alloc(2 * sizeof *hierarchy->order * size);
    hierarchy->positions = hierarchy->order + size;
    hierarchy->is_by_rank = true;
    for (unsigned position = 0; position < size; position++) {
        unsigned member = entries[position].keys[MEMBER];
        hierarchy->order[position] = member;
        hierarchy->positions[member] = position;
        hierarchy->is_by_rank &= member == position;
    }
    add_levels(hierarchy, entries, size, hierarchy->positions[rank]);
    free(entries);
    const struct tryst_level *top = hierarchy->levels;
    for (unsigned i = 0; i < top->count; i++)
        hierarchy->largest_part =
            (unsigned) tryst_max(hierarchy->largest_part, top->starts[i + 1] - top->starts[i]);
    hierarchy->is_flat = top->count == size;
    return hierarchy;
}

void tryst_hierarchy_free(struct tryst_hierarchy *hierarchy)
{
    if (!hierarchy)
        return;
    for (unsigned level = 0; level < hierarchy->level_count; level++)
        free(hierarchy->levels[level].starts);
    free(hierarchy->order);
    free(hierarchy);
}

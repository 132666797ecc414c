/* The blocks of a range of members side by side, in the order of a hierarchy: the form in which
 * leaders pass them on. */
#ifndef TRYST_COLL_PACKED_H
#define TRYST_COLL_PACKED_H

#include "team.h"

struct tryst_packed {
    char *base;
    unsigned first;        /* the position at the base */
    const size_t *offsets; /* by position; NULL if all have `block_size` */
    size_t block_size;
    bool is_scratch;
    const struct tryst_data *own; /* stands in for the base, in a rank that leads no others */
};

static inline size_t tryst_packed_offset(const struct tryst_packed *packed, unsigned position)
{
    return packed->offsets ? packed->offsets[position] - packed->offsets[packed->first]
                           : (position - packed->first) * packed->block_size;
}

static inline struct tryst_data tryst_packed_range(const struct tryst_packed *packed,
                                                   unsigned first, unsigned end)
{
    size_t offset = tryst_packed_offset(packed, first);
    return packed->own ? *packed->own
                       : tryst_data_contiguous(packed->base + offset,
                                               tryst_packed_offset(packed, end) - offset);
}

/* For all members' blocks, with no base yet. */
struct tryst_packed tryst_packed_lay_out(struct tryst_coll_call *call,
                                         const struct tryst_hierarchy *hierarchy,
                                         const struct tryst_blocks *blocks);
/* In the blocks' own memory if they lie that way, and else in scratch. */
struct tryst_packed tryst_packed_for(struct tryst_coll_call *call,
                                     const struct tryst_hierarchy *hierarchy,
                                     const struct tryst_blocks *blocks);

enum tryst_direction { TRYST_PACK, TRYST_UNPACK };

/* If it is scratch, copies all blocks but one member's, in a round of their own. */
void tryst_packed_copy(struct tryst_coll_call *call, const struct tryst_hierarchy *hierarchy,
                       const struct tryst_packed *packed, const struct tryst_blocks *blocks,
                       enum tryst_direction direction, unsigned except);

/* The bounds of a team's ranges, from position 0. */
const size_t *tryst_packed_bounds(const struct tryst_team *team, const struct tryst_packed *packed);
/* Up through the first `count` teams, and down. */
void tryst_teams_gather(const struct tryst_teams *teams, unsigned count,
                        const struct tryst_packed *packed);
void tryst_teams_scatter(const struct tryst_teams *teams, unsigned count,
                         const struct tryst_packed *packed);

#endif

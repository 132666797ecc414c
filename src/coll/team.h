/* The teams of a hierarchy in one call, and the moves within a team that algorithms share. Each
 * range is led by the call's root if it lies there, and else by its first rank. */
#ifndef TRYST_COLL_TEAM_H
#define TRYST_COLL_TEAM_H

#include "algorithms.h"
#include "plan.h"

constexpr unsigned TRYST_NOBODY = UINT32_MAX;

/* Its members are numbered from 0. The head is the one that is in the team above too. */
struct tryst_team {
    struct tryst_coll_call *call;
    const unsigned *order, *starts;
    unsigned count, own, head;
    unsigned head_rank;
    unsigned left_out; /* a member that the numbers skip */
    bool spans_nodes;
};

/* Those that this rank is in, from the bottom. It is the head of all but the last. */
struct tryst_teams {
    const struct tryst_hierarchy *hierarchy;
    unsigned count;
    unsigned below_top; /* how many of them */
    struct tryst_team at[TRYST_LEVELS_MAX];
};

const struct tryst_hierarchy *tryst_hierarchy_for(const struct tryst_coll_call *call,
                                                  enum tryst_order order);
/* The root may be TRYST_NOBODY. */
void tryst_teams_find(struct tryst_teams *teams, struct tryst_coll_call *call,
                      enum tryst_order order, unsigned root);

static inline unsigned tryst_team_rank(const struct tryst_team *team, unsigned member)
{
    member += member >= team->left_out;
    return member == team->head ? team->head_rank : team->order[team->starts[member]];
}

/* Rooted at the head: flat within a node, and else binomial. Each subtree is a range of members,
 * and each child's borders on those before it. */
struct tryst_tree {
    unsigned parent; /* TRYST_NOBODY in the head */
    unsigned first, end;
    unsigned count;
    struct tryst_subtree {
        unsigned root, first, end;
    } children[32];
};

void tryst_team_tree(const struct tryst_team *team, struct tryst_tree *tree);

/* To the members from `first` on, within a node. Returns `after` if there are none. */
tryst_step_id tryst_team_multicast(const struct tryst_team *team, unsigned first,
                                   struct tryst_data data, tryst_step_id after);
/* Returns the step that brings the data. */
tryst_step_id tryst_team_broadcast(const struct tryst_team *team, struct tryst_data data,
                                   tryst_step_id after);
/* From the head of the `count`th team, to all below. */
void tryst_teams_broadcast(const struct tryst_teams *teams, unsigned count, struct tryst_data data,
                           tryst_step_id after);

/* Bounds say where each member's slice begins, and where the last ends. */

const size_t *tryst_team_even_bounds(const struct tryst_team *team, size_t size, size_t unit);
/* `after` is the step that brings this member's slice. It ends the round. */
void tryst_team_allgather(const struct tryst_team *team, char *base, const size_t *bounds,
                          tryst_step_id after);

/* The slices of `count` members from `first` on, round the end: one range of bytes, or two. */
struct tryst_arc {
    unsigned count;
    struct {
        size_t offset, size;
    } ranges[2];
};

struct tryst_arc tryst_team_arc(const struct tryst_team *team, const size_t *bounds, unsigned first,
                                unsigned count);

static inline struct tryst_data tryst_slice(const char *base, const size_t *bounds, unsigned member)
{
    return tryst_data_contiguous(base + bounds[member], bounds[member + 1] - bounds[member]);
}

#endif

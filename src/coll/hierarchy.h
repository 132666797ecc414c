/* Arranges the members of a group in teams. The top team has one member for each node, or is all of
 * one node. Within a node, a team is at most TRYST_TEAM_MAX members that are near each other, each
 * of which may lead a team below it.
 *
 * The members are put in an order in which each team's ranks, with all below them, are a range. */
#ifndef TRYST_COLL_HIERARCHY_H
#define TRYST_COLL_HIERARCHY_H

#include "tryst/shm_layout.h"

enum { TRYST_TEAM_MAX = TRYST_COLL_READERS_MAX, TRYST_LEVELS_MAX = 16 };

enum tryst_order {
    TRYST_BY_DOMAIN, /* the best grouping; but only a node's own ranks know their order in it */
    TRYST_BY_NODE,   /* and by rank within each */
    TRYST_BY_RANK,   /* a node whose ranks are not consecutive counts as several */
    TRYST_ORDERS
};

struct tryst_place {
    uint32_t node;
    struct tryst_domain domain; /* 0 unless it shares the node */
};

/* A member's view: the teams that it is in or below. */
struct tryst_hierarchy {
    unsigned *order, *positions; /* the member at each position, and the reverse */
    bool is_by_rank;
    bool is_flat;          /* all are in the top team */
    unsigned largest_part; /* the most ranks that one member of the top team stands for */
    unsigned level_count;
    struct tryst_level {
        unsigned count, own;
        bool spans_nodes;
        unsigned *starts;       /* of each member's range, and the end */
    } levels[TRYST_LEVELS_MAX]; /* from the top */
};

/* For two members or more. */
struct tryst_hierarchy *tryst_hierarchy_create(enum tryst_order order, unsigned size, unsigned rank,
                                               struct tryst_place (*locate)(const void *group,
                                                                            unsigned member),
                                               const void *group);
void tryst_hierarchy_free(struct tryst_hierarchy *hierarchy);

/* The member of the team whose range holds the position; `count` if none does. */
unsigned tryst_level_find(const struct tryst_level *level, unsigned position);

#endif

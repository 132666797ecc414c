/* Simulated ranks for the collective engine. Links hold few records, and a seed picks what happens
 * next. */
#ifndef TRYST_TEST_CLUSTER_H
#define TRYST_TEST_CLUSTER_H

#include "coll/algorithms.h"

struct rank {
    struct tryst_coll_engine engine;
    struct tryst_coll_group *group;
    struct tryst_place place;
    struct simulated_link **links; /* by destination */
    unsigned sources;              /* ranks that it has heard from */
    bool is_dead;
};

extern struct cluster {
    unsigned size;
    struct rank *ranks;
    uint64_t random;
    size_t eager_max, record_max;
} cluster;

void cluster_open(unsigned size, const struct tryst_place *places);
void cluster_close(void);
/* One rank takes in some records and goes on. Returns whether anything happened. */
bool cluster_step(unsigned rank);
/* Until nothing happens any more. */
void cluster_settle(void);

#endif

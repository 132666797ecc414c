/* Picks the fastest of a few methods by timing real transfers. It uses the cheapest, and now and
 * then gives another a trial. Zeros are a valid start. A set of methods has one bit for each. */
#ifndef TRYST_CHOOSER_H
#define TRYST_CHOOSER_H

#include "tryst/util.h"

enum { TRYST_METHODS_MAX = 7, TRYST_TRIAL_SAMPLES = 4, TRYST_SAMPLES_KEPT = 7 };

struct tryst_chooser {
    /* Nanoseconds per byte: the last samples, newest first, and their median or 0. */
    float recent[TRYST_METHODS_MAX][TRYST_SAMPLES_KEPT], cost[TRYST_METHODS_MAX];
    unsigned samples[TRYST_METHODS_MAX]; /* those since its last trial began */
    unsigned pause[TRYST_METHODS_MAX];   /* transfers since it was last used */
    float usual_cost;                    /* the best one, when the last trial ended */
    unsigned method, run_length;         /* the last choice, and how often in a row it was made */
    unsigned trial_length;               /* of the last */
    bool on_trial;
};

/* For a transfer that will be timed. */
unsigned tryst_chooser_pick(struct tryst_chooser *chooser, unsigned set);
/* The first of the set if none has been timed. */
unsigned tryst_chooser_best(const struct tryst_chooser *chooser, unsigned set);
/* So many more transfers go by this method, and are not timed. */
void tryst_chooser_count(struct tryst_chooser *chooser, unsigned method, unsigned transfers);
/* The weight is the number of transfers that the sample stands for. */
void tryst_chooser_learn(struct tryst_chooser *chooser, unsigned method, uint64_t time,
                         uint64_t bytes, unsigned weight);

#endif

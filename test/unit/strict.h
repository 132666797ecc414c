/* A fabric inside one process that forgives nothing. It delays and reorders frames, operations and
 * completions, refuses work, has tiny limits, and checks every key, right and bound. */
#ifndef TRYST_TEST_STRICT_H
#define TRYST_TEST_STRICT_H

#include "tryst/fabric.h"

enum { STRICT_NODES = 3 };

struct strict_rules {
    uint64_t seed;
    enum tryst_rma_style style;
    size_t rma_max, segment_min, key_size;
    bool gathers;
    unsigned busy_percent;    /* calls that must be tried again */
    unsigned refusal_percent; /* registrations and operations that fail */
};

void strict_begin(struct strict_rules rules);
struct tryst_fabric *strict_open(unsigned node);
/* Nothing is under way. */
bool strict_is_quiet(void);
unsigned strict_open_regions(void);
/* The most bytes that were ever on their way to one node from another. */
size_t strict_peak_bytes(void);

#endif

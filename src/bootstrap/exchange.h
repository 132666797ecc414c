/* The ranks of a job before any link exists: the process manager's store. False with tryst_error().
 */
#ifndef TRYST_EXCHANGE_H
#define TRYST_EXCHANGE_H

#include <stddef.h>

struct tryst_exchange {
    int rank, size, nodes;
    const int *node_roots; /* the first rank of each node */
    int node;              /* whose first rank this is; else -1 */
    bool (*put)(const char *topic, const void *bytes, size_t size);
    bool (*barrier)(void);
    /* *size is the room at first, and then the size. */
    bool (*get)(int rank, const char *topic, void *bytes, size_t *size);
};

enum tryst_contributors { TRYST_EACH_RANK, TRYST_EACH_NODE };

/* All ranks call this. Rank 0 gets all values merged. They go up a tree, so that no rank reads more
 * than 16 however large the job. */
bool tryst_exchange_merge(const struct tryst_exchange *exchange, enum tryst_contributors who,
                          const char *topic, void *value, size_t size,
                          void (*merge)(void *value, const void *other));
/* All ranks call this, and get rank 0's value. */
bool tryst_exchange_share(const struct tryst_exchange *exchange, const char *topic, void *value,
                          size_t size);

#endif

/* Picks the network library, the same on all ranks, and opens it. */
#ifndef TRYST_LIBRARIES_H
#define TRYST_LIBRARIES_H

#include "fabrics.h"

/* The ranks of a job before any link exists: the process manager's store. False with tryst_error().
 */
struct tryst_exchange {
    int rank, size, nodes;
    const int *node_roots; /* the first rank of each node */
    bool is_node_root;
    bool (*put)(const char *topic, const void *bytes, size_t size);
    bool (*barrier)(void);
    /* *size is the room at first, and then the size. */
    bool (*get)(int rank, const char *topic, void *bytes, size_t *size);
};

struct tryst_libraries {
    /* Set by the caller; the rest is zero at first. */
    enum tryst_library allowed;
    struct tryst_job job;
    int rank; /* for messages */
    /* If set, each allowed library is tried, and shown. The fabric is NULL with tryst_error(). */
    void (*tried)(enum tryst_library library, const struct tryst_fabric *fabric,
                  struct tryst_survey *survey);

    struct tryst_fabric *fabric; /* the caller's to close */
    enum tryst_library current;
    enum tryst_preference preference;
    bool none_works; /* a failure that all ranks saw alike */
};

/* For a job on several nodes: all ranks call this, and open the same library. */
bool tryst_libraries_agree(struct tryst_libraries *libraries,
                           const struct tryst_exchange *exchange);
/* Opens this library, or the best, unless one is open. */
bool tryst_libraries_open(struct tryst_libraries *libraries, enum tryst_library wanted);

#endif

/* Picks the network library, the same on all ranks, and opens it. */
#ifndef TRYST_LIBRARIES_H
#define TRYST_LIBRARIES_H

#include "exchange.h"
#include "fabrics.h"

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
    char device_fault[240]; /* why a library could not use the RDMA device that it found */
    bool none_works;        /* a failure that all ranks saw alike */
};

/* For a job on several nodes: all ranks call this, and open the same library. */
bool tryst_libraries_agree(struct tryst_libraries *libraries,
                           const struct tryst_exchange *exchange);
/* Opens this library, or the best, unless one is open. */
bool tryst_libraries_open(struct tryst_libraries *libraries, enum tryst_library wanted);

#endif

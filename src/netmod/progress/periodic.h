/* What a rank sees to now and then while it polls: calls from other jobs, peers that do not answer,
 * and a wait that does not end. */
#ifndef TRYST_NETMOD_PERIODIC_H
#define TRYST_NETMOD_PERIODIC_H

#include "stuck.h"

/* Zero at first. */
struct tryst_periodic {
    uint64_t last_tick, last_round;
    unsigned waits_ended; /* by then */
    uint64_t waited;      /* inside MPI, since one last ended */
};

/* `waits_ended` changes whenever one does. Returns whether anything happened. */
bool tryst_periodic_work(struct tryst_periodic *periodic, struct tryst_peers *peers, bool at_once,
                         unsigned waits_ended, const struct tryst_goal *goal);

#endif

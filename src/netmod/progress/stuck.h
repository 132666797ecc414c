/* MPIR_CVAR_TRYST_STUCK: says what a rank waits for. */
#ifndef TRYST_NETMOD_STUCK_H
#define TRYST_NETMOD_STUCK_H

#include "netmod/peer/peer.h"

/* The end of a wait. Whatever brings it about from outside a poll must wake this rank. */
struct tryst_goal {
    bool (*is_reached)(void *context);
    void *context;
    void (*describe)(void *context, FILE *out); /* a line for each thing missing; may be NULL */
};

/* The goal may be NULL. */
void tryst_stuck_print(const struct tryst_peers *peers, const struct tryst_goal *goal,
                       uint64_t waited);

#endif

/* Polls the transports, and sleeps until one of them has work. */
#ifndef TRYST_POLLER_H
#define TRYST_POLLER_H

#include <poll.h>
#include <stdatomic.h>

#include "transport/net/network.h"
#include "transport/shm/shm.h"

struct tryst_poller {
    struct tryst_shm *shm;         /* NULL if this rank is alone on its node */
    struct tryst_network *network; /* NULL until a library is open */
    struct tryst_fabric *fabric;   /* the network's */
    unsigned eager_polls;          /* the network is polled this many more times without pause */
    _Atomic unsigned polls;        /* the progress thread reads it without the lock */
    unsigned quiet_sleeps;         /* since the network last had work */
    struct tryst_doorbell bell;
    struct tryst_crowd crowd;
};

static inline unsigned tryst_poller_count(const struct tryst_poller *poller)
{
    return atomic_load_explicit(&poller->polls, memory_order_relaxed);
}

/* An answer may follow. */
static inline void tryst_poller_expect_network(struct tryst_poller *poller)
{
    poller->eager_polls = 256;
}

static inline bool tryst_poller_favours_network(const struct tryst_poller *poller)
{
    return !poller->shm || poller->eager_polls;
}

/* Unless thorough, it spares the fastboxes the wait for a network that has been silent. Returns
 * whether anything happened. */
static inline bool tryst_poller_poll(struct tryst_poller *poller, bool thorough)
{
    atomic_store_explicit(&poller->polls, tryst_poller_count(poller) + 1, memory_order_relaxed);
    bool any = poller->shm && tryst_shm_poll(poller->shm);
    if (poller->network && (thorough || tryst_poller_favours_network(poller))) {
        poller->eager_polls -= poller->eager_polls > 0;
        if (tryst_network_poll(poller->network)) {
            tryst_poller_expect_network(poller);
            poller->quiet_sleeps = 0;
            any = true;
        }
    }
    return any;
}

/* What a poll costs, in polls of shared memory. */
static inline unsigned tryst_poller_weight(const struct tryst_poller *poller)
{
    enum { SYSTEM_CALL = 32 };
    return poller->network && poller->fabric->grade == TRYST_GRADE_SOFTWARE &&
                   tryst_poller_favours_network(poller)
               ? SYSTEM_CALL
               : 1;
}

/* To sleep: arm, poll once more, ask tryst_poller_may_sleep, sleep, and disarm. */
void tryst_poller_arm(struct tryst_poller *poller, enum tryst_arming arming);
bool tryst_poller_may_sleep(struct tryst_poller *poller);
void tryst_poller_disarm(struct tryst_poller *poller);

/* Once for each sleep: the descriptor that tells of work on the network, or -1. */
int tryst_poller_network_fd(struct tryst_poller *poller);
/* Whether something may need a poll without waking a sleep on that. */
bool tryst_poller_is_restless(const struct tryst_poller *poller, int network_fd);

/* What to sleep on. It needs no lock. */
struct tryst_sleep {
    const struct tryst_doorbell *bell;
    struct pollfd watched[3];
    bool restless; /* something may need a poll without waking it */
};

struct tryst_sleep tryst_poller_prepare_sleep(struct tryst_poller *poller, int other_fd);
/* Returns whether it was woken. */
bool tryst_sleep(struct tryst_sleep *sleep, struct timespec longest);

#endif

#include "poller.h"

#include "tryst/counters.h"

void tryst_poller_arm(struct tryst_poller *poller, enum tryst_arming arming)
{
    if (poller->shm)
        tryst_shm_arm(poller->shm, arming);
}

bool tryst_poller_may_sleep(struct tryst_poller *poller)
{
    return !poller->network || poller->fabric->arm(poller->fabric);
}

void tryst_poller_disarm(struct tryst_poller *poller)
{
    if (poller->shm)
        tryst_shm_disarm(poller->shm);
}

struct tryst_sleep tryst_poller_prepare_sleep(const struct tryst_poller *poller, int other_fd)
{
    tryst_counters.sleeps++;
    return (struct tryst_sleep){
        .bell = &poller->bell,
        .watched = {{poller->bell.fd, POLLIN, 0},
                    {other_fd, POLLIN, 0},
                    {poller->network ? poller->fabric->wait_fd : -1, POLLIN, 0}},
        .restless = poller->network && tryst_network_is_restless(poller->network)};
}

bool tryst_sleep(struct tryst_sleep *sleep, struct timespec longest)
{
    int ready = ppoll(sleep->watched, TRYST_COUNT_OF(sleep->watched), &longest, nullptr);
    if (sleep->watched[0].revents)
        tryst_doorbell_silence(sleep->bell);
    return ready > 0;
}

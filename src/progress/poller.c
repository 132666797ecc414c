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

/* UCX's descriptor is ready all the time while a peer has yet to accept its connection. */
int tryst_poller_network_fd(struct tryst_poller *poller)
{
    struct pollfd work = {poller->network ? poller->fabric->wait_fd : -1, POLLIN, 0};
    if (poller->quiet_sleeps < 2) {
        poller->quiet_sleeps++;
        return work.fd;
    }
    return work.fd >= 0 && poll(&work, 1, 0) == 1 ? -1 : work.fd;
}

bool tryst_poller_is_restless(const struct tryst_poller *poller, int network_fd)
{
    return poller->network && (network_fd < 0 || tryst_network_is_restless(poller->network));
}

struct tryst_sleep tryst_poller_prepare_sleep(struct tryst_poller *poller, int other_fd)
{
    int network_fd = tryst_poller_network_fd(poller);
    tryst_counters.sleeps++;
    return (struct tryst_sleep){
        .bell = &poller->bell,
        .watched = {{poller->bell.fd, POLLIN, 0}, {other_fd, POLLIN, 0}, {network_fd, POLLIN, 0}},
        .restless = tryst_poller_is_restless(poller, network_fd)};
}

bool tryst_sleep(struct tryst_sleep *sleep, struct timespec longest)
{
    int ready = ppoll(sleep->watched, TRYST_COUNT_OF(sleep->watched), &longest, nullptr);
    if (sleep->watched[0].revents)
        tryst_doorbell_silence(sleep->bell);
    return ready > 0;
}

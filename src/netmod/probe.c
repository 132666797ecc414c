#include "probe.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static void end_attempt(int *fd)
{
    const struct linger reset = {.l_onoff = 1}; /* leaves nothing behind on either host */
    if (*fd < 0)
        return;
    setsockopt(*fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(*fd);
    *fd = -1;
}

bool tryst_probe_start(struct tryst_probe *probe, const struct tryst_wire_place *place)
{
    *probe = (struct tryst_probe){0};
    for (; probe->count < place->count; probe->count++) {
        struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_port = htons(place->port),
                                      .sin_addr.s_addr = place->addresses[probe->count]};
        int *fd = &probe->sockets[probe->count];
        *fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (*fd < 0) {
            tryst_probe_end(probe);
            return false;
        }
        if (connect(*fd, (struct sockaddr *) &address, sizeof address) && errno != EINPROGRESS) {
            probe->refusals += errno == ECONNREFUSED;
            end_attempt(fd);
        }
    }
    return true;
}

enum tryst_finding tryst_probe_look(struct tryst_probe *probe)
{
    for (unsigned i = 0; i < probe->count; i++) {
        struct pollfd attempt = {probe->sockets[i], POLLOUT, 0};
        int error;
        socklen_t size = sizeof error;
        if (poll(&attempt, 1, 0) != 1 ||
            getsockopt(attempt.fd, SOL_SOCKET, SO_ERROR, &error, &size))
            continue;
        /* A call that says nothing is taken in the end, and may be hung up on. */
        if (!error || error == ECONNRESET || error == EPIPE)
            return TRYST_PRESENT;
        probe->refusals += error == ECONNREFUSED;
        end_attempt(&probe->sockets[i]);
    }
    return probe->refusals == probe->count ? TRYST_GONE : TRYST_NO_ANSWER;
}

void tryst_probe_end(struct tryst_probe *probe)
{
    while (probe->count)
        end_attempt(&probe->sockets[--probe->count]);
}

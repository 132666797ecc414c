#include "keepalive.h"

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

bool tryst_keepalive_start(struct tryst_keepalive *keepalive, const struct tryst_wire_place *place)
{
    *keepalive = (struct tryst_keepalive){};
    for (; keepalive->count < place->count; keepalive->count++) {
        struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_port = htons(place->port),
                                      .sin_addr.s_addr = place->addresses[keepalive->count]};
        int *fd = &keepalive->sockets[keepalive->count];
        *fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (*fd < 0) {
            tryst_keepalive_end(keepalive);
            return false;
        }
        if (connect(*fd, (struct sockaddr *) &address, sizeof address) && errno != EINPROGRESS) {
            keepalive->refusals += errno == ECONNREFUSED;
            end_attempt(fd);
        }
    }
    return true;
}

enum tryst_finding tryst_keepalive_check(struct tryst_keepalive *keepalive)
{
    for (unsigned i = 0; i < keepalive->count; i++) {
        struct pollfd attempt = {keepalive->sockets[i], POLLOUT, 0};
        int error;
        socklen_t size = sizeof error;
        if (poll(&attempt, 1, 0) != 1 ||
            getsockopt(attempt.fd, SOL_SOCKET, SO_ERROR, &error, &size))
            continue;
        /* A call that says nothing is taken in the end, and may be hung up on. */
        if (!error || error == ECONNRESET || error == EPIPE)
            return TRYST_PRESENT;
        keepalive->refusals += error == ECONNREFUSED;
        end_attempt(&keepalive->sockets[i]);
    }
    return keepalive->refusals == keepalive->count ? TRYST_GONE : TRYST_NO_ANSWER;
}

void tryst_keepalive_end(struct tryst_keepalive *keepalive)
{
    while (keepalive->count)
        end_attempt(&keepalive->sockets[--keepalive->count]);
}

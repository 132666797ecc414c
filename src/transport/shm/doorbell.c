#include "doorbell.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool tryst_doorbell_open(struct tryst_doorbell *bell)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    bell->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bell->fd < 0)
        return tryst_fail("cannot open a socket: %s. Raise `ulimit -n`.", strerror(errno));
    if (bind(bell->fd, (struct sockaddr *) &address, sizeof address.sun_family) ||
        getsockname(bell->fd, (struct sockaddr *) &address, &size)) {
        tryst_fail("cannot name a Unix socket: %s", strerror(errno));
        close(bell->fd);
        return false;
    }
    memcpy(bell->name.path, address.sun_path, sizeof bell->name.path);
    return true;
}

void tryst_doorbell_close(struct tryst_doorbell *bell)
{
    close(bell->fd);
}

void tryst_doorbell_ring(const struct tryst_doorbell *own, const struct tryst_doorbell_name *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int saved_errno = errno;
    memcpy(address.sun_path, name->path, sizeof name->path);
    /* If this fails, the sleeper's time-out wakes it. */
    sendto(own->fd, "", 1, MSG_NOSIGNAL, (struct sockaddr *) &address,
           offsetof(struct sockaddr_un, sun_path) + sizeof name->path);
    errno = saved_errno;
}

void tryst_doorbell_silence(const struct tryst_doorbell *bell)
{
    char ring;
    while (recv(bell->fd, &ring, sizeof ring, 0) >= 0)
        continue;
}

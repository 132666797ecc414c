/* Wakes a process of this machine that sleeps in poll(). A doorbell is a datagram socket with an
 * abstract name, so it can be waited on beside the network, and leaves no file behind. */
#ifndef TRYST_DOORBELL_H
#define TRYST_DOORBELL_H

#include "tryst/shm_layout.h"

struct tryst_doorbell {
    int fd;
    struct tryst_doorbell_name name;
};

bool tryst_doorbell_open(struct tryst_doorbell *bell);
void tryst_doorbell_close(struct tryst_doorbell *bell);
/* Safe in a signal handler. */
void tryst_doorbell_ring(const struct tryst_doorbell *own, const struct tryst_doorbell_name *name);
void tryst_doorbell_silence(const struct tryst_doorbell *bell);

#endif

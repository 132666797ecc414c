/* Asks a peer's kernel whether the peer is still there, by connecting to its directory's port.
 * The kernel answers whatever the process is doing, and the process never sees the call. */
#ifndef TRYST_PROBE_H
#define TRYST_PROBE_H

#include "tryst/support.h"
#include "wire.h"

struct tryst_probe {
    int sockets[TRYST_WIRE_ADDRESSES]; /* -1 where the attempt is over */
    unsigned count, refusals;
};

enum tryst_finding {
    TRYST_NO_ANSWER, /* so far */
    TRYST_PRESENT,
    TRYST_GONE /* its host answers, but nothing listens */
};

/* False if there is no descriptor for it. */
bool tryst_probe_start(struct tryst_probe *probe, const struct tryst_wire_place *place);
enum tryst_finding tryst_probe_look(struct tryst_probe *probe);
void tryst_probe_end(struct tryst_probe *probe);

#endif

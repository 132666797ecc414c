/* Asks a peer's kernel whether the peer is still there, by connecting to its directory's port.
 * The kernel answers whatever the process is doing, and the process never sees the call. */
#ifndef TRYST_KEEPALIVE_H
#define TRYST_KEEPALIVE_H

#include "tryst/util.h"
#include "tryst/wire.h"

struct tryst_keepalive {
    int sockets[TRYST_WIRE_ADDRESSES]; /* -1 where the attempt is over */
    unsigned count, refusals;
};

enum tryst_finding {
    TRYST_NO_ANSWER, /* so far */
    TRYST_PRESENT,
    TRYST_GONE /* its host answers, but nothing listens */
};

/* False if there is no descriptor for it. */
bool tryst_keepalive_start(struct tryst_keepalive *keepalive, const struct tryst_wire_place *place);
enum tryst_finding tryst_keepalive_check(struct tryst_keepalive *keepalive);
void tryst_keepalive_end(struct tryst_keepalive *keepalive);

#endif

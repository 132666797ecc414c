/* First contact: opens the network, finds a peer's address, and finds the VC of a peer that calls.
 */
#ifndef TRYST_NETMOD_CONTACT_H
#define TRYST_NETMOD_CONTACT_H

#include "bootstrap/libraries.h"
#include "peer.h"

extern const struct tryst_directory_callbacks tryst_contact_directory_callbacks;

/* The listener gets the records of all links. */
void tryst_contact_start(struct tryst_peers *peers, struct tryst_libraries *libraries,
                         const struct tryst_listener *listener);
/* Closes the network, after its peers have been freed. */
void tryst_contact_stop(void);
/* Opens this library, or the best, unless one is open; and the network over it. */
bool tryst_contact_open_network(enum tryst_library wanted);

/* Makes the peer of a VC that has none. NULL with tryst_error(). */
struct tryst_peer *tryst_contact(MPIDI_VC_t *vc);
int tryst_connect_to_root(const char *port_name, MPIDI_VC_t *vc);
int tryst_get_business_card(int rank, char **card, int *room);

static inline struct tryst_peer *tryst_peer_of(MPIDI_VC_t *vc)
{
    struct tryst_peer *peer = tryst_vc_of(vc)->peer;
    return peer ? peer : tryst_contact(vc);
}

#endif

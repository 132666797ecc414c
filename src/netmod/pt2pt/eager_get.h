/* Moves a large one-sided payload by rendezvous, although ch3 sent it as an ordinary packet.
 *
 * The packet's header goes first, alone, so that its handler names the destination. An RTS for the
 * payload follows, and the sender's stream waits until the transfer ends. On each side the transfer
 * belongs to a request of its own, the carrier. */
#ifndef TRYST_NETMOD_EAGER_GET_H
#define TRYST_NETMOD_EAGER_GET_H

#include "netmod/peer/peer.h"

/* Ends in the `done` of the request's send. */
void tryst_eager_get_send(struct tryst_peer *peer, MPIR_Request *request);
/* With no request to serve, the data is declined and the sender released. */
bool tryst_eager_get_receive(struct tryst_peer *peer, MPIR_Request *served,
                             const MPID_nem_pkt_lmt_rts_t *rts, const void *cookie);

#endif

/* Sends that wait for a packet from the peer: the acknowledgement of a synchronous one, or the
 * reply to a cancel. ch3 keeps no list of them, so they would wait for ever for a peer that has
 * died. */
#ifndef TRYST_NETMOD_PENDING_ACKS_H
#define TRYST_NETMOD_PENDING_ACKS_H

#include "netmod/mpich/request.h"

/* One peer's; zero at first. */
LIST_HEAD(tryst_acks, tryst_request);

void tryst_ack_expect(struct tryst_acks *acks, struct tryst_peer *peer, MPIR_Request *request);
/* NULL unless that request waits for this peer. */
MPIR_Request *tryst_ack_take(const struct tryst_peer *peer, MPI_Request handle);
void tryst_acks_fail(struct tryst_acks *acks, int error);

#endif

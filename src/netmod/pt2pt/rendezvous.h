/* Joins nemesis's LMT hooks and packets to the engine in src/lmt. A transfer's owner is its
 * request. */
#ifndef TRYST_NETMOD_RENDEZVOUS_H
#define TRYST_NETMOD_RENDEZVOUS_H

#include "netmod/peer/peer.h"

extern const struct tryst_lmt_callbacks tryst_lmt_callbacks;

void tryst_rendezvous_install(MPIDI_VC_t *vc);
/* These two move the data of a one-sided call, on behalf of a request that they make: the carrier.
 * With no message and an empty buffer, the data is declined and its sender released. */
uint32_t tryst_carrier_send(struct tryst_rma_peer *peer, struct tryst_rma_message *message,
                            struct tryst_buffer buffer, void *cookie, size_t *cookie_size);
bool tryst_carrier_receive(struct tryst_rma_peer *peer, struct tryst_rma_message *message,
                           struct tryst_buffer buffer, uint32_t sender, const void *cookie,
                           size_t cookie_size);
/* Takes a CTS, COOKIE or DONE. False if it is malformed, or names no transfer with this peer. */
bool tryst_rendezvous_take_step(struct tryst_peer *peer, const MPIDI_CH3_nem_pkt_t *packet,
                                const struct tryst_record *record);
/* Does nothing unless the request is a rendezvous with this peer. */
void tryst_rendezvous_cancel(struct tryst_peer *peer, MPIR_Request *request);

#endif

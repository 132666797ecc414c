/* Joins nemesis's LMT hooks and packets to the engine in src/lmt. A transfer's owner is its
 * request. */
#ifndef TRYST_NETMOD_RENDEZVOUS_H
#define TRYST_NETMOD_RENDEZVOUS_H

#include "netmod/peer/peer.h"

extern const struct tryst_lmt_callbacks tryst_lmt_callbacks;

void tryst_rendezvous_install(MPIDI_VC_t *vc);
/* These two start a transfer for the request's body, which ends in its `transfer_ended`. */
void tryst_rendezvous_send(struct tryst_peer *peer, MPIR_Request *request,
                           enum tryst_record_kind kind, MPID_nem_pkt_lmt_rts_t *rts);
bool tryst_rendezvous_receive(struct tryst_peer *peer, MPIR_Request *request, size_t size,
                              const void *cookie, size_t cookie_size);
/* Takes a CTS, COOKIE or DONE. False if it is malformed, or names no transfer with this peer. */
bool tryst_rendezvous_take_step(struct tryst_peer *peer, const MPIDI_CH3_nem_pkt_t *packet,
                                const struct tryst_record *record);
/* Does nothing unless the request is a rendezvous with this peer. */
void tryst_rendezvous_cancel(struct tryst_peer *peer, MPIR_Request *request);

#endif

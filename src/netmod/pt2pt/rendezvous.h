/* Joins nemesis's LMT hooks and packets to the engine in src/lmt. A transfer's owner is its
 * request. */
#ifndef TRYST_NETMOD_RENDEZVOUS_H
#define TRYST_NETMOD_RENDEZVOUS_H

#include "netmod/peer/peer.h"

extern const struct tryst_lmt_callbacks tryst_lmt_callbacks;

void tryst_rendezvous_install(MPIDI_VC_t *vc);

/* Data of a one-sided call or of a collective. It moves on behalf of a request: its carrier. */
struct tryst_cargo {
    struct tryst_buffer buffer;
    void *owner;
    void (*ended)(MPIR_Request *carrier, bool succeeded);
};

uint32_t tryst_carrier_send(struct tryst_peer *peer, struct tryst_cargo cargo, void *cookie,
                            size_t *cookie_size);
/* With no owner and an empty buffer, the data is declined and its sender released. */
bool tryst_carrier_receive(struct tryst_peer *peer, struct tryst_cargo cargo, uint32_t sender,
                           const void *cookie, size_t cookie_size);
/* For `ended`. Returns the owner. */
void *tryst_carrier_free(MPIR_Request *carrier);

/* Takes a CTS, COOKIE or DONE. False if it is malformed, or names no transfer with this peer. */
bool tryst_rendezvous_take_step(struct tryst_peer *peer, const MPIDI_CH3_nem_pkt_t *packet,
                                const struct tryst_record *record);
/* Does nothing unless the request is a rendezvous with this peer. */
void tryst_rendezvous_cancel(struct tryst_peer *peer, MPIR_Request *request);

#endif

/* Nemesis's hooks for a virtual connection (VC). */
#ifndef TRYST_NETMOD_VC_H
#define TRYST_NETMOD_VC_H

#include "netmod/peer/peer.h"

void tryst_vc_start(struct tryst_peers *all_peers);
int tryst_vc_init(MPIDI_VC_t *vc);
int tryst_vc_terminate(MPIDI_VC_t *vc);
int tryst_vc_destroy(MPIDI_VC_t *vc);

#endif

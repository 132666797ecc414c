/* What src/rma needs of MPICH and of the peers. */
#ifndef TRYST_NETMOD_RMA_CALLBACKS_H
#define TRYST_NETMOD_RMA_CALLBACKS_H

#include "netmod/peer/peer.h"

/* Opens the peers' set of windows. */
void tryst_rma_start(struct tryst_peers *peers);
struct tryst_windows *tryst_all_windows(void);

#endif

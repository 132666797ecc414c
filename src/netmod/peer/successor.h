/* Ends the job when a rank has died and the launcher would leave the others waiting, as srun does.
 * Each rank checks on the next, so that every death is noticed even by ranks that have no link. */
#ifndef TRYST_NETMOD_SUCCESSOR_H
#define TRYST_NETMOD_SUCCESSOR_H

#include "bootstrap/libraries.h"
#include "peer.h"

/* Does nothing under other launchers. A barrier of PMI must follow. False with tryst_error(). */
bool tryst_successor_watch(struct tryst_peers *peers, const struct tryst_libraries *libraries);
/* Before another thread uses PMI. Returns whether it is watched. */
bool tryst_successor_locate(void);
void tryst_successor_forget(void);

#endif

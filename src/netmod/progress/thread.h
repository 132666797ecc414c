/* What the progress thread does in a turn. src/progress/background.h says when it takes one. */
#ifndef TRYST_NETMOD_THREAD_H
#define TRYST_NETMOD_THREAD_H

#include "netmod/peer/peer.h"

/* Both run under MPICH's lock for starting and ending, which keeps the thread out. */

/* Sets the peers' `background`. False, with tryst_error(), if the system refuses. */
bool tryst_progress_thread_start(struct tryst_peers *peers);
void tryst_progress_thread_stop(void);

#endif

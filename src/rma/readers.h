/* Counts the replies to MPI_Get that are still to be read from each window. Until they are, the
 * window must stay locked. */
#ifndef TRYST_RMA_READERS_H
#define TRYST_RMA_READERS_H

#include "tryst/util.h"

/* Zero at first. */
LIST_HEAD(tryst_readers, tryst_read_window);

void tryst_readers_add(struct tryst_readers *readers, int window);
/* Returns how many postponed unlocks are now due. */
unsigned tryst_readers_remove(struct tryst_readers *readers, int window);
/* False if the window has no readers. */
bool tryst_readers_postpone_unlock(struct tryst_readers *readers, int window);

#endif

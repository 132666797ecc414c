/* The transport inside a node: a fastbox for each pair of ranks, and cross-memory attach. */
#ifndef TRYST_SHM_H
#define TRYST_SHM_H

#include "netmod/doorbell.h"
#include "tryst/transport.h"

struct tryst_shm;

size_t tryst_shm_segment_size(unsigned ranks);

/* The segment starts as zeros. Every rank must have opened it before any uses a link. */
struct tryst_shm *tryst_shm_open(void *segment, unsigned ranks, unsigned rank,
                                 const struct tryst_listener *listener,
                                 const struct tryst_doorbell *bell);
void tryst_shm_close(struct tryst_shm *shm);
struct tryst_link *tryst_shm_link(struct tryst_shm *shm, unsigned rank);
/* The bytes that one fastbox holds. */
size_t tryst_shm_capacity(const struct tryst_shm *shm);

/* Returns whether anything happened. */
bool tryst_shm_poll(struct tryst_shm *shm);

/* From here on, a new record or new room rings the doorbell. Poll and retry once more, then sleep.
 */
void tryst_shm_arm(struct tryst_shm *shm);
void tryst_shm_disarm(struct tryst_shm *shm);

#endif

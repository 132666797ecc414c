/* The transport inside a node: a fastbox for each pair of ranks, and cross-memory attach. */
#ifndef TRYST_SHM_H
#define TRYST_SHM_H

#include "doorbell.h"
#include "tryst/transport.h"

struct tryst_shm;

extern const struct tryst_transport tryst_shm_transport;

size_t tryst_shm_segment_size(unsigned ranks);

/* The segment starts as zeros. Every rank must have opened it before any uses a link. */
struct tryst_shm *tryst_shm_open(void *segment, unsigned ranks, unsigned rank,
                                 struct tryst_domain domain, const struct tryst_listener *listener,
                                 const struct tryst_doorbell *bell);
void tryst_shm_close(struct tryst_shm *shm);
struct tryst_link *tryst_shm_link(struct tryst_shm *shm, unsigned rank);
/* By local rank. */
struct tryst_coll_buffer *tryst_shm_coll_buffers(const struct tryst_shm *shm);
struct tryst_domain tryst_shm_domain(const struct tryst_shm *shm, unsigned rank);
/* Once all have opened the segment. */
struct tryst_crowd tryst_shm_crowd(const struct tryst_shm *shm);
/* Before the first poll. For a rank that shares its core: after each switch, every fastbox that it
 * looks at would cost it misses in the TLB. */
void tryst_shm_rely_on_announcements(struct tryst_shm *shm);
/* Wakes the neighbours, as a record would. */
void tryst_shm_notify_all(struct tryst_shm *shm);
/* The bytes that one fastbox holds. */
size_t tryst_shm_capacity(const struct tryst_shm *shm);

/* Returns whether anything happened. */
bool tryst_shm_poll(struct tryst_shm *shm);

enum tryst_arming {
    TRYST_ARM_AT_ONCE, /* it interrupts every core that runs a rank */
    TRYST_ARM_SOON     /* a record that is being written at this moment may go unannounced */
};

/* From here on, a new record or new room rings the doorbell. Poll and retry once more, then sleep.
 */
void tryst_shm_arm(struct tryst_shm *shm, enum tryst_arming arming);
void tryst_shm_disarm(struct tryst_shm *shm);

#endif

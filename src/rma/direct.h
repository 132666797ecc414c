/* Puts and gets that need nothing of their target: by cross-memory attach, or by a device.
 * They serve contiguous data, in windows whose bounds the origin knows. */
#ifndef TRYST_RMA_DIRECT_H
#define TRYST_RMA_DIRECT_H

#include "window.h"

/* False if it is to be sent as a request. */
bool tryst_direct_start(struct tryst_rma_message *message);

/* Zero when a wait begins. */
struct tryst_silence {
    unsigned polls, records;
    uint64_t since;
    const struct tryst_member *member;
};

/* For each poll of a wait. If the target is slow to answer, its gets go direct after all. */
void tryst_direct_watch(struct tryst_silence *silence, const struct tryst_rma_message *oldest);
void tryst_direct_note_late_record(struct tryst_rma_peer *peer);

static inline void tryst_direct_note_record(struct tryst_rma_peer *peer)
{
    peer->records++;
    if (peer->late_since)
        tryst_direct_note_late_record(peer);
}

/* The target registers its part when it is first asked, and replies with the key. */
void tryst_direct_describe(struct tryst_rma_message *reply);
void tryst_direct_learn(struct tryst_member *member, const struct tryst_wire_rma *head,
                        const char *key, size_t size);
void tryst_direct_withdraw(struct tryst_window *window);

#endif

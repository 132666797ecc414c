/* Decides whether a nonblocking send may wait for the next poll, to share a frame with those after
 * it.
 *
 * A burst is a run of sends to one peer with no poll between them. Its first never waits, nor does
 * one that fills a frame. The others wait only while the program has credit, which it earns by
 * polling right after its bursts and loses by computing instead. A timer for each burst would spare
 * that account, but on a virtual machine it costs more than the sends. */
#ifndef TRYST_COALESCING_H
#define TRYST_COALESCING_H

#include "tryst/util.h"

/* The whole program's. Zero at first. */
struct tryst_coalescing {
    uint64_t round;     /* counts the runs of sends that have ended */
    uint64_t last_send; /* 0 if there was none in this round */
    unsigned followers; /* the sends of this round that could have waited */
    bool last_waits;    /* else the time since then includes its system call */
    unsigned credit;    /* in sends */
};

/* One peer's. Zero at first. */
struct tryst_burst {
    uint64_t round; /* the one after its last send's */
    size_t waiting_bytes;
};

bool tryst_burst_may_wait(struct tryst_coalescing *coalescing, struct tryst_burst *burst,
                          size_t size, size_t frame_size, uint64_t now);
/* For a poll, if `last_send` is set. */
void tryst_coalescing_end_round(struct tryst_coalescing *coalescing, uint64_t now);
/* The program has turned to computing. */
void tryst_coalescing_note_pause(struct tryst_coalescing *coalescing);

#endif

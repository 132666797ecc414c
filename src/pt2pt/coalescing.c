#include "coalescing.h"

constexpr uint64_t PROMPT = 200 * TRYST_MICROSECOND;

/* A send that waits for the progress thread loses about what a thousand gain by sharing frames. The
 * most credit lets a few interruptions pass. */
enum { CREDIT_NEEDED = 256, COST_OF_PAUSE = 1024, MOST_CREDIT = 3 * COST_OF_PAUSE };

void tryst_coalescing_end_round(struct tryst_coalescing *coalescing, uint64_t now)
{
    unsigned credit = coalescing->credit;
    if (now - coalescing->last_send <= PROMPT)
        credit = (unsigned) tryst_min((size_t) credit + coalescing->followers, MOST_CREDIT);
    else if (coalescing->followers)
        credit -= (unsigned) tryst_min(credit, COST_OF_PAUSE);
    *coalescing = (struct tryst_coalescing){.round = coalescing->round + 1, .credit = credit};
}

void tryst_coalescing_note_pause(struct tryst_coalescing *coalescing)
{
    tryst_coalescing_end_round(coalescing, coalescing->last_send + PROMPT + 1);
}

bool tryst_burst_may_wait(struct tryst_coalescing *coalescing, struct tryst_burst *burst,
                          size_t size, size_t frame_size, uint64_t now)
{
    if (coalescing->last_waits && now - coalescing->last_send > PROMPT)
        tryst_coalescing_end_round(coalescing, now);
    bool follows = burst->round == coalescing->round + 1;
    bool waits = follows && coalescing->credit >= CREDIT_NEEDED &&
                 burst->waiting_bytes + 2 * size <= frame_size;
    coalescing->last_send = now;
    coalescing->followers += follows;
    coalescing->last_waits = waits;
    *burst = (struct tryst_burst){coalescing->round + 1, waits ? burst->waiting_bytes + size : 0};
    return waits;
}

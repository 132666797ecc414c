#include "coalescing.h"

/* Bursts that keep coming put the timer off, so that it wakes nobody. */
static bool has_timer(struct tryst_coalescing *coalescing, uint64_t now)
{
    if (now - coalescing->last_follower > TRYST_LONGEST_HOLD)
        coalescing->followers = 0;
    coalescing->last_follower = now;
    if (++coalescing->followers >= TRYST_FOLLOWERS_PER_TIMER &&
        coalescing->due < now + TRYST_LONGEST_HOLD / 2) {
        coalescing->due = now + TRYST_LONGEST_HOLD;
        coalescing->followers = 0;
    }
    return now < coalescing->due;
}

bool tryst_burst_may_wait(struct tryst_coalescing *coalescing, struct tryst_burst *burst,
                          size_t size, size_t frame_size, uint64_t (*clock)(void))
{
    bool waits = burst->round == coalescing->round + 1 &&
                 burst->waiting_bytes + 2 * size <= frame_size && has_timer(coalescing, clock());
    coalescing->has_sends = true;
    *burst = (struct tryst_burst){coalescing->round + 1, waits ? burst->waiting_bytes + size : 0};
    return waits;
}

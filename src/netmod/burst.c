#include "burst.h"

#define PROMPT (200 * TRYST_MICROSECOND)
enum { FIRST_SENTENCE = 32, LONGEST_SENTENCE = 1 << 30 };

struct tryst_habits tryst_habits_unknown(void)
{
    return (struct tryst_habits){.round = 1, .sentence = FIRST_SENTENCE / 2};
}

void tryst_habits_end_round(struct tryst_habits *habits, uint64_t now)
{
    if (habits->in_burst && now - habits->last_send > PROMPT) {
        if (!habits->probation && habits->sentence < LONGEST_SENTENCE)
            habits->sentence *= 2;
        habits->probation = habits->sentence;
    } else if (habits->in_burst && habits->probation) {
        habits->probation--;
    }
    habits->round++;
    habits->last_send = 0;
    habits->in_burst = false;
}

bool tryst_burst_may_wait(struct tryst_habits *habits, struct tryst_burst *burst, size_t size,
                          size_t frame_size, uint64_t now)
{
    if (habits->last_send && now - habits->last_send > PROMPT)
        tryst_habits_end_round(habits, now);
    habits->last_send = now;
    bool first = burst->round != habits->round;
    habits->in_burst |= !first;
    burst->round = habits->round;
    burst->waiting_bytes += size;
    if (!first && !habits->probation && burst->waiting_bytes + size <= frame_size)
        return true;
    burst->waiting_bytes = 0;
    return false;
}

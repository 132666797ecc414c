/* Which sends of a burst may wait, on a clock that the test winds. */
#include "pt2pt/coalescing.h"
#include "../check.h"

static struct tryst_coalescing coalescing;
static struct tryst_burst burst;
static uint64_t now = TRYST_SECOND;
static unsigned timers, followers;

static uint64_t read_clock(void)
{
    return now;
}

/* Posts some sends, spends this long outside MPI, and polls. Returns how many waited. */
static unsigned round_of(unsigned sends, size_t size, uint64_t pause)
{
    unsigned waited = 0;
    for (unsigned i = 0; i < sends; i++, now += 100) {
        uint64_t due = coalescing.due;
        bool waits = tryst_burst_may_wait(&coalescing, &burst, size, 64 * KIB, read_clock);
        CHECK(!waits || (i && now < coalescing.due && coalescing.due <= now + TRYST_LONGEST_HOLD));
        waited += waits;
        followers += i > 0;
        timers += coalescing.due != due;
    }
    now += pause;
    tryst_coalescing_end_round(&coalescing);
    return waited;
}

int main(void)
{
    CONTEXT("short bursts that are far apart are not worth a timer");
    for (int i = 0; i < 1000; i++)
        CHECK(round_of(TRYST_FOLLOWERS_PER_TIMER, 8, TRYST_MILLISECOND) == 0);
    CHECK(!timers);

    CONTEXT("a long one is, and its timer serves the next ones too");
    CHECK(round_of(64, 8, 0) == 64 - TRYST_FOLLOWERS_PER_TIMER);
    CHECK(round_of(1, 8, 0) == 0 && round_of(2, 8, 0) == 1);
    CHECK(round_of(9, 16 * KIB, 0) == 6); /* a full frame leaves */
    CHECK(timers == 1);

    CONTEXT("short bursts that keep coming put the timer off");
    for (int i = 0; i < 1000; i++)
        CHECK(round_of(4, 8, TRYST_LONGEST_HOLD / 5) == 3);

    uint64_t state = 1;
    for (int i = 0; i < 100000; i++)
        round_of(1 + (unsigned) draw(&state, 20), 8, draw(&state, 2 * TRYST_LONGEST_HOLD));
    CHECK(timers * TRYST_FOLLOWERS_PER_TIMER <= followers);
    return 0;
}

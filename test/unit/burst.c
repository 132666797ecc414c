/* Which sends of a burst may wait, on a clock that the test winds. */
#include "netmod/burst.h"
#include "../check.h"

static struct tryst_habits habits;
static struct tryst_burst burst;
static uint64_t now = 1;

/* Posts some sends, spends this long outside MPI, and makes progress. Returns how many waited. */
static unsigned round_of(unsigned sends, size_t size, uint64_t pause)
{
    unsigned waited = 0;
    for (unsigned i = 0; i < sends; i++, now += 100)
        waited += tryst_burst_may_wait(&habits, &burst, size, 64 * KIB, now);
    now += pause;
    tryst_habits_end_round(&habits, now);
    return waited;
}

int main(void)
{
    habits = tryst_habits_unknown();
    CONTEXT("a prompt program");
    CHECK(round_of(1, 8, 0) == 0);
    CHECK(round_of(64, 8, 0) == 63);
    CHECK(round_of(9, 16 * KIB, 0) == 6); /* a full frame leaves */
    CHECK(round_of(1, 8, TRYST_SECOND) == 0);
    CHECK(round_of(64, 8, 0) == 63);

    CONTEXT("a program that computes after its bursts");
    CHECK(round_of(4, 8, TRYST_MILLISECOND) == 3);
    for (int i = 0; i < 1000; i++)
        CHECK(round_of(4, 8, i % 10 ? 0 : TRYST_MILLISECOND) == 0);

    CONTEXT("it turns prompt again");
    for (int i = 0; i < 32; i++)
        round_of(4, 8, 0);
    CHECK(round_of(4, 8, 0) == 3);
    return 0;
}

/* Which sends of a burst may wait, on a clock that the test winds. */
#include "pt2pt/coalescing.h"
#include "../check.h"

static struct tryst_coalescing coalescing;
static struct tryst_burst burst;
static uint64_t now = 1;

/* Posts some sends, spends this long outside MPI, and polls. Returns how many waited. */
static unsigned round_of(unsigned sends, size_t size, uint64_t pause)
{
    unsigned waited = 0;
    for (unsigned i = 0; i < sends; i++, now += 100)
        waited += tryst_burst_may_wait(&coalescing, &burst, size, 64 * KIB, now);
    now += pause;
    tryst_coalescing_end_round(&coalescing, now);
    return waited;
}

int main(void)
{
    CONTEXT("a program that computes after its bursts");
    for (int i = 0; i < 1000; i++)
        CHECK(round_of(8, 8, i % 10 ? 0 : TRYST_MILLISECOND) == 0);

    CONTEXT("a prompt program");
    for (int i = 0; i < 100; i++)
        round_of(64, 8, 0);
    CHECK(round_of(1, 8, 0) == 0);
    CHECK(round_of(64, 8, 0) == 63);
    CHECK(round_of(9, 16 * KIB, 0) == 6); /* a full frame leaves */
    for (int i = 0; i < 10; i++)
        CHECK(round_of(1, 8, TRYST_SECOND) == 0);

    CONTEXT("it is interrupted, and then turns to computing");
    for (int i = 0; i < 3; i++)
        CHECK(round_of(4, 8, TRYST_MILLISECOND) == 3);
    CHECK(round_of(4, 8, TRYST_MILLISECOND) == 0);

    CONTEXT("the progress thread polls for it, however soon");
    for (int i = 0; i < 100; i++) {
        for (int send = 0; send < 64; send++)
            CHECK(!tryst_burst_may_wait(&coalescing, &burst, 8, 64 * KIB, now));
        tryst_coalescing_note_pause(&coalescing);
        tryst_coalescing_end_round(&coalescing, now);
    }
    return 0;
}

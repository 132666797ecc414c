/* When a core counts as crowded, by yields whose length the test decides. */
#include "progress/wait_policy.h"
#include "../check.h"

static void yield_quickly(void)
{
}

static void yield_slowly(void)
{
    for (uint64_t start = tryst_now(); tryst_now() - start < 20 * TRYST_MICROSECOND;)
        continue;
}

static void yield_once(struct tryst_wait_policy *policy, void (*yield)(void))
{
    policy->idle_since = 1; /* long ago */
    tryst_wait_policy_look(policy, false, yield);
}

int main(void)
{
    struct tryst_wait_policy policy = tryst_wait_policy_for(1, (struct tryst_crowd){1, 1}, false);
    CONTEXT("an interruption is no crowd");
    yield_once(&policy, yield_slowly);
    CHECK(!tryst_wait_policy_is_crowded(&policy));

    CONTEXT("a neighbour that often takes the core is one");
    for (int i = 0; i < 32; i++)
        yield_once(&policy, i % 3 ? yield_quickly : yield_slowly);
    CHECK(tryst_wait_policy_is_crowded(&policy));

    CONTEXT("it leaves");
    for (int i = 0; tryst_wait_policy_is_crowded(&policy); i++) {
        CHECK(i < 100000);
        yield_once(&policy, yield_quickly);
    }

    policy = tryst_wait_policy_for(2, (struct tryst_crowd){2, 1}, false);
    CHECK(tryst_wait_policy_is_crowded(&policy));
    return 0;
}

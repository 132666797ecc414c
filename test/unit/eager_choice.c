/* The choice of an eager method, on made-up processors whose cores move. */
#include "pt2pt/eager_choice.h"
#include "../check.h"

enum { METHODS = TRYST_EAGER_OFFER + 1 };

#define SIZE (128 * KIB)

/* Nanoseconds for one message, by method. */
struct machine {
    uint64_t sender[METHODS], receiver[METHODS];
};

static const struct machine near = {{2000, 6000, 0}, {2000, 5000, 9000}},
                            far = {{46000, 8000, 0}, {10000, 9000, 30000}},
                            quick_to_get = {{7000, 9000, 0}, {7000, 9000, 10000}};

static struct tryst_memory memory = {.rma_max = 4 * MIB};
static const struct tryst_transport transport = {.memory = &memory, .shared_memory = true};
static const struct tryst_link peer = {.transport = &transport, .record_max = 32 * KIB};
static struct tryst_eager_choice choice;
static bool takes_offers = true, is_exchange, may_offer = true;
static uint64_t state;

/* One in twenty is interrupted. */
static uint64_t noisy(uint64_t time)
{
    return time * (95 + draw(&state, 11)) / 100 + (draw(&state, 20) ? 0 : 200000);
}

/* Returns the percentage of those messages that went by this method. */
static unsigned share_of(enum tryst_eager_method method, const struct machine *machine,
                         unsigned messages)
{
    unsigned count = 0;
    for (unsigned i = 0; i < messages; i++) {
        struct tryst_eager_plan plan =
            tryst_eager_choice_plan(&choice, &peer, SIZE, may_offer, false);
        count += plan.method == method;
        choice.received += is_exchange ? SIZE : 0;
        if (!plan.sample)
            continue;
        *plan.work += machine->sender[plan.method];
        CHECK(tryst_eager_choice_learn(
            &choice, (struct tryst_wire_receipt){noisy(machine->receiver[plan.method]), plan.sample,
                                                 takes_offers}));
    }
    return 100 * count / messages;
}

static void settles(enum tryst_eager_method method, const struct machine *machine, unsigned within)
{
    share_of(method, machine, within);
    CHECK(share_of(method, machine, 200) >= 85);
    CHECK(share_of(method, machine, 5000) >= 95);
}

static void restart(void)
{
    tryst_eager_choice_free(&choice);
    choice = (struct tryst_eager_choice){};
}

int main(void)
{
    CONTEXT("the first messages");
    settles(TRYST_EAGER_PAST_CACHE, &far, 16);
    restart();
    settles(TRYST_EAGER_COPY, &near, 16);

    CONTEXT("the cores move");
    settles(TRYST_EAGER_PAST_CACHE, &far, 200);
    settles(TRYST_EAGER_COPY, &near, 4000);

    CONTEXT("on a busy host, all methods slow down and recover together");
    const struct machine slowed = {{4000, 12000, 0}, {4000, 10000, 18000}};
    unsigned shares = 0;
    for (int i = 0; i < 100; i++)
        shares += share_of(TRYST_EAGER_COPY, i % 2 ? &near : &slowed, 200);
    CHECK(shares / 100 >= 95);

    CONTEXT("one copy pays only if both cores have work");
    restart();
    settles(TRYST_EAGER_COPY, &quick_to_get, 16);
    is_exchange = true;
    settles(TRYST_EAGER_OFFER, &quick_to_get, 400);

    CONTEXT("no offer where it cannot work");
    may_offer = false;
    CHECK(share_of(TRYST_EAGER_OFFER, &quick_to_get, 50) == 0);
    may_offer = true;
    takes_offers = false;
    restart();
    CHECK(share_of(TRYST_EAGER_OFFER, &quick_to_get, 50) == 0);

    CONTEXT("receipts that stay out, or that are not due");
    restart();
    for (int i = 0; i < 100; i++)
        CHECK(tryst_eager_choice_plan(&choice, &peer, SIZE, true, false).method ==
              TRYST_EAGER_COPY);
    CHECK(choice.receipts_due == TRYST_EAGER_SAMPLES);
    restart();
    for (uint32_t sample = 0; sample <= TRYST_EAGER_SAMPLES + 1; sample++)
        CHECK(!tryst_eager_choice_learn(&choice, (struct tryst_wire_receipt){.sample = sample}));
    return 0;
}

/* Seeded attaches and detaches, against a count of the ranges that cover each byte. */
#include "rma/attached.h"
#include "../check.h"

enum { BYTES = 400, RANGES = 12, STEPS = 20000, FIRST = 4096 };

static struct range {
    size_t begin, size;
    bool is_attached;
} ranges[RANGES];

static int covers[BYTES];

static void set(struct range *range, bool is_attached)
{
    range->is_attached = is_attached;
    for (size_t i = 0; i < range->size; i++)
        covers[range->begin + i] += is_attached ? 1 : -1;
}

static struct range *shortest_at(size_t begin)
{
    struct range *shortest = nullptr;
    for (struct range *range = ranges; range < ranges + RANGES; range++)
        if (range->is_attached && range->begin == begin &&
            (!shortest || range->size < shortest->size))
            shortest = range;
    return shortest;
}

int main(void)
{
    struct tryst_attached attached = {nullptr};
    uint64_t state = 1;
    for (int step = 0; step < STEPS; step++) {
        struct range *range = &ranges[draw(&state, RANGES)];
        CONTEXT("step %d", step);
        if (range->is_attached) {
            tryst_attached_remove(&attached, FIRST + range->begin);
            set(shortest_at(range->begin), false);
        } else {
            *range = (struct range){10 * draw(&state, 30), 10 * draw(&state, 8), false};
            tryst_attached_add(&attached, FIRST + range->begin, range->size);
            set(range, true);
        }
        size_t begin = draw(&state, 300), size = draw(&state, 100), covered = 0;
        while (covered < size && covers[begin + covered])
            covered++;
        CHECK(tryst_attached_covers(&attached, FIRST + begin, size) == (covered == size));
    }
    tryst_attached_free(&attached);
    return 0;
}

#include "attached.h"

#include <search.h>
#include <stdlib.h>

struct tryst_range {
    uintptr_t begin, end;
    LIST_ENTRY(tryst_range) siblings;
};

/* Ranges that overlap count as equal. */
static int compare(const void *first, const void *second)
{
    const struct tryst_range *a = first, *b = second;
    return (a->begin >= b->end) - (a->end <= b->begin);
}

static struct tryst_range *disjoint_at(const struct tryst_attached *attached, uintptr_t address)
{
    struct tryst_range **found = tfind(&(struct tryst_range){.begin = address, .end = address + 1},
                                       &attached->disjoint, compare);
    return found ? *found : nullptr;
}

void tryst_attached_add(struct tryst_attached *attached, uintptr_t base, size_t size)
{
    struct tryst_range *range = tryst_alloc(sizeof *range);
    *range = (struct tryst_range){.begin = base, .end = base + size};
    struct tryst_range **placed = size ? tsearch(range, &attached->disjoint, compare) : nullptr;
    if (!placed || *placed != range)
        LIST_INSERT_HEAD(&attached->overlapping, range, siblings);
}

/* Of those that begin there, the shortest: the program may still need any of the others. */
void tryst_attached_remove(struct tryst_attached *attached, uintptr_t base)
{
    struct tryst_range *disjoint = disjoint_at(attached, base), *range;
    struct tryst_range *shortest = disjoint && disjoint->begin == base ? disjoint : nullptr;
    LIST_FOREACH (range, &attached->overlapping, siblings)
        if (range->begin == base && (!shortest || range->end <= shortest->end))
            shortest = range;
    if (!shortest)
        return;
    if (shortest == disjoint)
        tdelete(shortest, &attached->disjoint, compare);
    else
        LIST_REMOVE(shortest, siblings);
    free(shortest);
}

static const struct tryst_range *range_at(const struct tryst_attached *attached, uintptr_t address)
{
    const struct tryst_range *range = disjoint_at(attached, address);
    if (range)
        return range;
    LIST_FOREACH (range, &attached->overlapping, siblings)
        if (range->begin <= address && address < range->end)
            break;
    return range;
}

bool tryst_attached_covers(const struct tryst_attached *attached, uintptr_t base, size_t size)
{
    for (uintptr_t address = base; address - base < size && !attached->covers_all;) {
        const struct tryst_range *range = range_at(attached, address);
        if (!range)
            return false;
        address = range->end;
    }
    return true;
}

void tryst_attached_free(struct tryst_attached *attached)
{
    tdestroy(attached->disjoint, free);
    for (struct tryst_range *range = LIST_FIRST(&attached->overlapping), *next; range;
         range = next) {
        next = LIST_NEXT(range, siblings);
        free(range);
    }
    *attached = (struct tryst_attached){nullptr};
}

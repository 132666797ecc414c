/* Operations on memory of a window that this process can touch: its own, or a neighbour's. */
#ifndef TRYST_RMA_ACCESS_H
#define TRYST_RMA_ACCESS_H

#include "window.h"

/* One of MPI's calls. */
struct tryst_rma_call {
    enum tryst_rma_verb verb; /* put, get, accumulate or fetch */
    unsigned rank;
    ptrdiff_t displacement; /* in the target's units */
    size_t size;            /* of what it touches at the target */
    /* The target's data. Without a map, it begins at the lower bound. */
    const struct tryst_typemap *map;
    struct tryst_wire_layout bounds;
    struct tryst_data origin, result;
    struct tryst_reduction reduction;
};

static inline bool tryst_member_admits(const struct tryst_member *member)
{
    return member->window->admits_all || member->lock || member->is_started;
}

/* Sets the displacement in bytes. False if bytes between these bounds lie outside its part. */
static inline bool tryst_member_spans(const struct tryst_member *member, ptrdiff_t displacement,
                                      ptrdiff_t low, ptrdiff_t high, ptrdiff_t *bytes)
{
    return !ckd_mul(bytes, displacement, (ptrdiff_t) member->entry.unit) &&
           !ckd_add(&low, *bytes, low) && !ckd_add(&high, *bytes, high) && low >= 0 &&
           low <= high && (uint64_t) high <= member->entry.size;
}

/* Whether these bytes of the data are in this rank's part. The bounds count from the data's base,
 * and serve only if it has a map. */
bool tryst_window_holds(const struct tryst_window *window, const struct tryst_data *data,
                        struct tryst_wire_layout bounds, size_t offset, size_t size);

void tryst_combine_into_items(const struct tryst_data *target, size_t offset, size_t size,
                              const struct tryst_reduction *reduction, const char *operand);

/* With the accumulate lock held. The operand and the old values are packed; `old` may be NULL. */
[[gnu::always_inline]] static inline void tryst_accumulate(const struct tryst_data *target,
                                                           size_t offset, size_t size,
                                                           const struct tryst_reduction *reduction,
                                                           const char *operand, char *old)
{
    if (old)
        tryst_data_pack(target, offset, old, size);
    if (reduction->effect == TRYST_COMBINE && !target->items.map)
        reduction->combine(reduction, operand, target->items.base + offset,
                           target->items.base + offset, size);
    else if (reduction->effect == TRYST_COMBINE)
        tryst_combine_into_items(target, offset, size, reduction, operand);
    else if (reduction->effect == TRYST_REPLACE || (reduction->effect == TRYST_COMPARE_AND_SWAP &&
                                                    old && !memcmp(old, operand + size, size)))
        tryst_data_unpack(target, offset, operand, size);
}

/* Others get their turn after so many bytes. */
constexpr size_t TRYST_ACCUMULATE_PIECE = 64 * TRYST_KIB;

/* Does the whole call, to a member that is mapped. */
int tryst_access_mapped(const struct tryst_member *member, const struct tryst_rma_call *call,
                        const struct tryst_data *target);

#endif

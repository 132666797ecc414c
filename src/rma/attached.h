/* The memory that is attached to a dynamic window. Ranges may overlap. */
#ifndef TRYST_RMA_ATTACHED_H
#define TRYST_RMA_ATTACHED_H

#include "tryst/util.h"

/* Zero at first. */
struct tryst_attached {
    void *disjoint;                       /* a tree */
    LIST_HEAD(, tryst_range) overlapping; /* and empty ones; programs have few */
    bool covers_all;
};

void tryst_attached_add(struct tryst_attached *attached, uintptr_t base, size_t size);
/* Does nothing if no range begins there. */
void tryst_attached_remove(struct tryst_attached *attached, uintptr_t base);
bool tryst_attached_covers(const struct tryst_attached *attached, uintptr_t base, size_t size);
void tryst_attached_free(struct tryst_attached *attached);

#endif

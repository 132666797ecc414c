/* The target's side: carries out each origin's requests in order, and replies. A request that must
 * wait, for a lock or for earlier accesses to end, is kept with all that follow it. */
#ifndef TRYST_RMA_TARGET_H
#define TRYST_RMA_TARGET_H

#include "window.h"

struct tryst_deferred_record {
    STAILQ_ENTRY(tryst_deferred_record) next;
    struct tryst_wire_rma head;
    size_t size;
    char data[];
};

/* Release it with free(). */
struct tryst_deferred_record *tryst_record_copy(const struct tryst_wire_rma *head, const char *data,
                                                size_t size);

/* False if it is malformed. */
bool tryst_target_take(struct tryst_member *member, const struct tryst_wire_rma *head,
                       const char *data, size_t size);
void tryst_target_resume(struct tryst_member *member);
/* Drops what is kept of an origin. A lock that it holds stays: its epoch may be half done. */
void tryst_target_forget(struct tryst_member *member);

#endif

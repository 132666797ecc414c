/* A request may drop the last reference to a datatype in the middle of a poll. The callbacks of its
 * attributes may communicate, so they wait until the poll is over. */
#ifndef TRYST_NETMOD_FREED_TYPES_H
#define TRYST_NETMOD_FREED_TYPES_H

#include "netmod/mpich/mpich.h"

/* Zero at first. */
struct tryst_freed_types {
    struct tryst_freed_type *first;
};

void tryst_freed_types_add(struct tryst_freed_types *types, MPIR_Datatype *type);
void tryst_freed_types_finish(struct tryst_freed_types *types);

#endif

#include "freed_types.h"

#include "tryst/util.h"

struct tryst_freed_type {
    struct tryst_freed_type *next;
    MPIR_Datatype *type;
};

void tryst_freed_types_add(struct tryst_freed_types *types, MPIR_Datatype *type)
{
    struct tryst_freed_type *freed = tryst_alloc(sizeof *freed);
    *freed = (struct tryst_freed_type){types->first, type};
    types->first = freed;
    MPIR_Datatype_ptr_add_ref(type);
}

void tryst_freed_types_finish(struct tryst_freed_types *types)
{
    /* A callback may add more. */
    struct tryst_freed_type *freed = types->first, *next;
    for (types->first = nullptr; freed; freed = next) {
        next = freed->next;
        MPIR_Datatype_ptr_release(freed->type);
        tryst_free(freed);
    }
}

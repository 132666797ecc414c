/* Programs repeat their collectives with the same arguments, and for a short one, writing the plan
 * takes longer than running it. So the plans of recent calls are kept, in a table by their keys. */
#ifndef TRYST_NETMOD_RECENT_H
#define TRYST_NETMOD_RECENT_H

#include "coll/algorithms.h"
#include "netmod/mpich/mpich.h"

enum { TRYST_RECENT_BITS = 7 };

struct tryst_collective_key {
    MPIR_Comm *comm;
    const void *from, *to;
    MPI_Aint from_count, to_count;
    MPI_Datatype from_type, to_type;
    MPI_Op op;
    int root;
    enum tryst_coll_kind kind;
    bool is_whole; /* it tells all about the call */
};

static inline bool tryst_is_lasting_type(MPI_Datatype type)
{
    return HANDLE_IS_BUILTIN(type) || type == MPI_DATATYPE_NULL;
}

/* The handle of a program's type or operation may stand for another next time. */
[[gnu::always_inline]] static inline struct tryst_collective_key
tryst_key_of(MPIR_Comm *comm, enum tryst_coll_kind kind, const void *from, MPI_Aint from_count,
             MPI_Datatype from_type, const void *to, MPI_Aint to_count, MPI_Datatype to_type,
             MPI_Op op, int root)
{
    bool is_whole =
        tryst_is_lasting_type(from_type) && tryst_is_lasting_type(to_type) && HANDLE_IS_BUILTIN(op);
    return (struct tryst_collective_key) {comm,    from, to,   from_count, to_count, from_type,
                                          to_type, op,   root, kind,       is_whole};
}

#pragma GCC visibility push(hidden)
extern struct tryst_collective *tryst_recent_collectives[1 << TRYST_RECENT_BITS];
#pragma GCC visibility pop

[[gnu::always_inline]] static inline struct tryst_collective **
tryst_recent_slot(struct tryst_collective_key key)
{
    uint64_t sum = (uintptr_t) key.comm + 16 * (uint64_t) key.kind + 3 * (uintptr_t) key.from +
                   (uintptr_t) key.to + 5 * (uint64_t) key.to_count + (unsigned) key.op;
    return &tryst_recent_collectives
        [((sum * UINT64_C(0x9E3779B97F4A7C15) >> (64 - TRYST_RECENT_BITS)) + (unsigned) key.root) %
         (1 << TRYST_RECENT_BITS)];
}

[[gnu::always_inline]] static inline bool tryst_keys_are_equal(struct tryst_collective_key a,
                                                               struct tryst_collective_key b)
{
    return a.comm == b.comm && a.kind == b.kind && a.from == b.from && a.to == b.to &&
           a.from_count == b.from_count && a.to_count == b.to_count && a.from_type == b.from_type &&
           a.to_type == b.to_type && a.op == b.op && a.root == b.root;
}

#endif

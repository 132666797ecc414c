#include "collectives.h"

#include "call.h"
#include "netmod/mpich/datatype.h"

enum {
    GATHERED_MAX =
        128 * 1024, /* without collective buffers, what a rank takes from all others in one step */
    SLICED_MIN = 1024,     /* among more than a few ranks, a tree is faster below this */
    BLOCK_MAX = 256 * 1024 /* of an alltoall; above it, a rendezvous may spare a copy */
};

static struct tryst_shm *node;

void tryst_collectives_start(struct tryst_shm *shm)
{
    node = shm;
}

enum operation { BARRIER = 1, ALLREDUCE, ALLTOALL };

static uint64_t signature_of(enum operation operation, size_t sent, size_t received)
{
    return (sent + (received - sent) * UINT64_C(0x9E3779B97F4A7C15)) << 2 | operation;
}

int tryst_barrier(MPIR_Comm *comm, int flags)
{
    struct tryst_coll_call call;
    if (MPIR_CVAR_BARRIER_INTRA_ALGORITHM != MPIR_CVAR_BARRIER_INTRA_ALGORITHM_auto ||
        !tryst_call_begin(&call, node, comm, flags))
        return MPIR_Barrier_impl(comm, flags);
    call.coll.signature = BARRIER;
    call.compared = true; /* no step is added for that */
    tryst_call_barrier(&call.coll);
    return tryst_call_outcome(&call);
}

/* All members reduce in the same order, so that they round alike. */
static void allreduce_in_one_step(struct tryst_coll_call *call, const void *own, void *result,
                                  size_t count, size_t size)
{
    char *room =
        call->coll.by_flags ? nullptr : tryst_alloc(tryst_call_room(size) * call->coll.count);
    const void *gathered[FEW_RANKS];
    if (tryst_call_allgather(call, own, size, room, gathered)) {
        tryst_copy_small(result, gathered[0], size);
        for (unsigned member = 1; member < call->coll.count; member++)
            call->coll.combine(&call->coll, gathered[member], result, count);
    }
    tryst_free(room);
}

int tryst_allreduce(const void *from, void *to, MPI_Aint count, MPI_Datatype type, MPI_Op op,
                    MPIR_Comm *comm, int flags)
{
    struct tryst_coll_call call;
    if (MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM != MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM_auto ||
        !HANDLE_IS_BUILTIN(type) || !HANDLE_IS_BUILTIN(op) ||
        !tryst_call_begin(&call, node, comm, flags))
        return MPIR_Allreduce_impl(from, to, count, type, op, comm, flags);
    size_t unit = (size_t) MPIR_Datatype_get_basic_size(type), size = (size_t) count * unit;
    const void *own = from == MPI_IN_PLACE ? to : from;
    call.type = type;
    call.op = op;
    call.coll.signature = signature_of(ALLREDUCE, size, size);
    if (call.in_one_step &&
        size * (call.coll.count - 1) <= (call.coll.buffers ? TRYST_SHORT_DATA_MAX : GATHERED_MAX))
        allreduce_in_one_step(&call, own, to, (size_t) count, size);
    else if (call.coll.buffers && size >= SLICED_MIN)
        tryst_coll_allreduce(&call.coll, own, to, (size_t) count, unit);
    else
        return MPIR_Allreduce_impl(from, to, count, type, op, comm, flags);
    return tryst_call_outcome(&call);
}

struct blocks {
    const char *base;
    MPI_Aint count;
    MPI_Datatype type;
};

static MPI_Aint block_size(struct blocks blocks)
{
    MPI_Aint unit;
    MPIR_Datatype_get_size_macro(blocks.type, unit);
    return blocks.count * unit;
}

static struct tryst_buffer open_block(struct blocks blocks, unsigned member)
{
    MPI_Aint extent;
    MPIR_Datatype_get_extent_macro(blocks.type, extent);
    return tryst_datatype_open(blocks.base + member * blocks.count * extent, blocks.count,
                               blocks.type, 0, SIZE_MAX);
}

static int alltoall_by_buffers(struct tryst_coll_call *call, struct blocks from, struct blocks to,
                               bool in_place)
{
    unsigned members = call->coll.count;
    struct tryst_buffer *out = tryst_alloc(2 * sizeof *out * members), *in = out + members;
    for (unsigned member = 0; member < members; member++) {
        out[member] = open_block(from, member);
        in[member] = open_block(to, member);
    }
    tryst_coll_alltoall(&call->coll, out, in, in_place);
    for (unsigned i = 0; i < 2 * members; i++)
        tryst_datatype_close(&out[i]);
    tryst_free(out);
    return tryst_call_outcome(call);
}

int tryst_alltoall(const void *from, MPI_Aint from_count, MPI_Datatype from_type, void *to,
                   MPI_Aint to_count, MPI_Datatype to_type, MPIR_Comm *comm, int flags)
{
    struct tryst_coll_call call;
    bool in_place = from == MPI_IN_PLACE;
    struct blocks in = {to, to_count, to_type};
    struct blocks out = in_place ? in : (struct blocks){from, from_count, from_type};
    typeof(MPIR_Alltoall_impl) *by_messages = MPIR_Alltoall_impl;
    size_t sent = (size_t) block_size(out), size = (size_t) block_size(in);
    /* MPICH returns at once for a count of 0, so those with an empty type would wait alone. */
    if (size == 0 && sent == 0 && comm->comm_kind == MPIR_COMM_KIND__INTRACOMM)
        return MPI_SUCCESS;
    if (MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM == MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM_auto &&
        tryst_call_begin(&call, node, comm, flags)) {
        call.coll.signature = signature_of(ALLTOALL, sent, size);
        if (call.coll.buffers && sent == size && size <= BLOCK_MAX)
            return alltoall_by_buffers(&call, out, in, in_place);
        /* Those that disagree may be at the collective buffers. */
        if (call.coll.buffers && !tryst_call_barrier(&call.coll))
            return tryst_call_outcome(&call);
        if (call.in_one_step && !in_place)
            by_messages = MPIR_Alltoall_intra_scattered;
    }
    return by_messages(from, from_count, from_type, to, to_count, to_type, comm, flags);
}

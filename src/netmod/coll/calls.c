/* MPI's collectives: turns their arguments into those of src/coll, in each of the three forms. */
#include "coll/algorithms.h"
#include "forms.h"
#include "netmod/mpich/collective_hooks.h"
#include "netmod/mpich/datatype.h"
#include "netmod/mpich/request.h"

static inline struct tryst_data data_of(struct tryst_collective *collective, const void *base,
                                        MPI_Aint count, MPI_Datatype type)
{
    struct tryst_data data = tryst_datatype_data(base, count, type);
    if (data.type)
        tryst_collective_hold_type(collective, data.type);
    return data;
}

static inline bool is_empty(MPI_Aint count, MPI_Datatype type)
{
    MPI_Aint size = 0;
    if (count)
        MPIR_Datatype_get_size_macro(type, size);
    return !size;
}

struct blocks {
    struct tryst_blocks core;
    struct tryst_collective *collective;
    const void *base;
    MPI_Aint count;  /* unless there are `counts` */
    MPI_Aint stride; /* in items, unless there are `displacements` */
    MPI_Datatype type;
    const MPI_Aint *counts, *displacements;
    const MPI_Datatype *types; /* the displacements are then in bytes */
};

static struct tryst_data block_at(const struct tryst_blocks *core, unsigned index)
{
    const struct blocks *blocks = TRYST_CONTAINER(core, struct blocks, core);
    MPI_Aint count = blocks->counts ? blocks->counts[index] : blocks->count, extent = 1;
    if (!count) /* the type may then be anything */
        return tryst_data_contiguous(nullptr, 0);
    if (!blocks->types)
        MPIR_Datatype_get_extent_macro(blocks->type, extent);
    MPI_Aint displacement =
        blocks->displacements ? blocks->displacements[index] : index * blocks->stride;
    return data_of(blocks->collective, MPIR_get_contig_ptr(blocks->base, displacement * extent),
                   count, blocks->types ? blocks->types[index] : blocks->type);
}

/* These last until the end of the function that names them. */
#define BLOCKS(vary, ...) (&(struct blocks){{block_at, vary}, collective, __VA_ARGS__}.core)
#define EVEN(buffer, items, datatype)                                                              \
    BLOCKS(false, .base = (buffer), .count = (items), .stride = (items), .type = (datatype))
#define REPEATED(buffer, items, datatype)                                                          \
    BLOCKS(false, .base = (buffer), .count = (items), .type = (datatype))
#define VARYING(buffer, items, places, datatype)                                                   \
    BLOCKS(true, .base = (buffer), .type = (datatype), .counts = (items), .displacements = (places))
#define TYPED(buffer, items, places, datatypes)                                                    \
    BLOCKS(true, .base = (buffer), .counts = (items), .displacements = (places),                   \
           .types = (datatypes))
#define UNLESS_IN_PLACE(buffer, pointer) ((buffer) == MPI_IN_PLACE ? nullptr : (pointer))
#define OWN(buffer, count, type)                                                                   \
    UNLESS_IN_PLACE(buffer, (struct tryst_data[]){data_of(collective, buffer, count, type)})

static struct tryst_data operand(struct tryst_collective *collective, const void *from, void *to,
                                 MPI_Aint count, MPI_Datatype type, MPI_Op op)
{
    if (count)
        tryst_collective_set_operation(collective, op, type);
    else
        collective->call.commutes = true;
    return data_of(collective, from == MPI_IN_PLACE ? to : from, count, type);
}

static void plan_reduce_scatter(struct tryst_collective *collective, const void *from, void *to,
                                const MPI_Aint *counts, MPI_Aint count, MPI_Datatype type,
                                MPI_Op op)
{
    const MPIR_Comm *comm = collective->key.comm;
    MPI_Aint total = counts ? 0 : count * comm->local_size;
    for (int rank = 0; counts && rank < comm->local_size; rank++)
        total += counts[rank];
    struct tryst_data all = operand(collective, from, to, total, type, op);
    tryst_plan_reduce_scatter(&collective->call, all,
                              data_of(collective, to, counts ? counts[comm->rank] : count, type),
                              BLOCKS(counts, .count = count, .type = type, .counts = counts));
}

static void plan_neighbors(struct tryst_collective *collective, const struct tryst_blocks *from,
                           const struct tryst_blocks *to)
{
    MPIR_Comm *comm = collective->key.comm;
    int in, out, is_weighted;
    MPIR_Topo_canon_nhb_count(comm, &in, &out, &is_weighted);
    int *ranks = tryst_plan_scratch(&collective->call, ((size_t) in + (size_t) out) * sizeof(int));
    MPIR_Topo_canon_nhb(comm, in, ranks, MPI_UNWEIGHTED, out, ranks + in, MPI_UNWEIGHTED);
    tryst_plan_neighbor_exchange(
        &collective->call,
        &(struct tryst_neighbors){ranks, ranks + in, (unsigned) in, (unsigned) out,
                                  MPIR_Topology_get(comm)->kind == MPI_CART},
        from, to);
}

/* MPI_Intercomm_merge gives each of its temporary communicators the same context. */
static inline bool is_temporary(const MPIR_Comm *comm)
{
    return MPIR_CONTEXT_READ_FIELD(SUBCOMM, comm->context_id) == 3;
}

static inline bool is_for_tryst(const MPIR_Comm *comm)
{
    return tryst_is_running() && comm->comm_kind == MPIR_COMM_KIND__INTRACOMM &&
           comm->local_size > 1 && !is_temporary(comm) &&
           !*MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE;
}

#define LIST(...) __VA_ARGS__ __VA_OPT__(, )
#define WITH_FLAGS(flags) , flags
#define WITHOUT_FLAGS(flags)

/* `left_to_mpich` holds in all members or in none. MPICH's bindings return early from some calls
 * with a count of 0, so a call with no data must not take a number. */
#define COLLECTIVE(name, nonblocking_name, NAME, FLAGS, parameters, arguments, key, left_to_mpich, \
                   plan)                                                                           \
    static struct tryst_collective *plan_##name(LIST parameters MPIR_Comm *comm,                   \
                                                bool is_persistent)                                \
    {                                                                                              \
        struct tryst_collective *collective =                                                      \
            is_persistent ? nullptr : tryst_collective_recall(key);                                \
        if (collective)                                                                            \
            return collective;                                                                     \
        collective = tryst_collective_create((struct tryst_collective_key[]){key}, is_persistent); \
        [[maybe_unused]] struct tryst_coll_call *call = &collective->call;                         \
        plan;                                                                                      \
        return collective;                                                                         \
    }                                                                                              \
    int tryst_##name(LIST parameters MPIR_Comm *comm FLAGS(TRYST_COLLECTIVE_FLAGS flags))          \
    {                                                                                              \
        if (!is_for_tryst(comm) || !TRYST_IS_AUTOMATIC(NAME) || (left_to_mpich))                   \
            return MPID_##name(LIST arguments comm FLAGS(flags));                                  \
        return tryst_collective_run(plan_##name(LIST arguments comm, false));                      \
    }                                                                                              \
    int tryst_##nonblocking_name(LIST parameters MPIR_Comm *comm, MPIR_Request **request)          \
    {                                                                                              \
        if (!is_for_tryst(comm) || !TRYST_IS_AUTOMATIC(I##NAME) || (left_to_mpich))                \
            return MPID_##nonblocking_name(LIST arguments comm, request);                          \
        return tryst_requests_are_exhausted()                                                      \
                   ? tryst_refuse_request()                                                        \
                   : tryst_collective_start(plan_##name(LIST arguments comm, false), request);     \
    }                                                                                              \
    int tryst_##name##_init(LIST parameters MPIR_Comm *comm, MPIR_Info *info,                      \
                            MPIR_Request **request)                                                \
    {                                                                                              \
        if (!is_for_tryst(comm) || !TRYST_IS_AUTOMATIC(I##NAME) || (left_to_mpich))                \
            return MPID_##name##_init(LIST arguments comm, info, request);                         \
        return tryst_requests_are_exhausted()                                                      \
                   ? tryst_refuse_request()                                                        \
                   : tryst_collective_persist(plan_##name(LIST arguments comm, true), request);    \
    }

#define NO_KEY ((struct tryst_collective_key){.comm = comm})
#define MOVE_KEY(kind, root)                                                                       \
    tryst_key_of(comm, kind, from, from_count, from_type, to, to_count, to_type, MPI_NO_OP, root)
#define REDUCTION_KEY(kind, root)                                                                  \
    tryst_key_of(comm, kind, from, count, type, to, count, type, op, root)

/* The parameters for one side's data, their names, and its blocks. */
#define ONE(side) side, MPI_Aint side##_count, MPI_Datatype side##_type
#define ONE_NAMES(side) side, side##_count, side##_type
#define V(side)                                                                                    \
    side, const MPI_Aint *side##_counts, const MPI_Aint *side##_places, MPI_Datatype side##_type
#define V_NAMES(side) side, side##_counts, side##_places, side##_type
#define W(side)                                                                                    \
    side, const MPI_Aint *side##_counts, const MPI_Aint *side##_places,                            \
        const MPI_Datatype *side##_type
#define OF(macro, ...) macro(__VA_ARGS__)
#define EVEN_OF(side) OF(EVEN, ONE_NAMES(side))
#define VARYING_OF(side) OF(VARYING, V_NAMES(side))
#define TYPED_OF(side) OF(TYPED, V_NAMES(side))
#define OWN_OF(side) OF(OWN, ONE_NAMES(side))
#define IS_EMPTY(side) is_empty(side##_count, side##_type)

COLLECTIVE(Barrier, Ibarrier, BARRIER, WITH_FLAGS, (), (),
           tryst_key_of(comm, TRYST_BARRIER, nullptr, 0, TRYST_BYTE, nullptr, 0, TRYST_BYTE,
                        MPI_NO_OP, 0),
           false, tryst_plan_barrier(call))

COLLECTIVE(Bcast, Ibcast, BCAST, WITH_FLAGS, (void *ONE(data), int root), (ONE_NAMES(data), root),
           tryst_key_of(comm, TRYST_BROADCAST, nullptr, 0, TRYST_BYTE, ONE_NAMES(data), MPI_NO_OP,
                        root),
           IS_EMPTY(data),
           tryst_plan_broadcast(call, data_of(collective, ONE_NAMES(data)), (unsigned) root))

COLLECTIVE(Gather, Igather, GATHER, WITH_FLAGS, (const void *ONE(from), void *ONE(to), int root),
           (ONE_NAMES(from), ONE_NAMES(to), root), MOVE_KEY(TRYST_GATHER, root),
           comm->rank == root ? IS_EMPTY(to) : IS_EMPTY(from),
           tryst_plan_gather(call, OWN_OF(from), EVEN_OF(to), (unsigned) root))

COLLECTIVE(Gatherv, Igatherv, GATHERV, WITH_FLAGS, (const void *ONE(from), void *V(to), int root),
           (ONE_NAMES(from), V_NAMES(to), root), NO_KEY, false,
           tryst_plan_gather(call, OWN_OF(from), VARYING_OF(to), (unsigned) root))

COLLECTIVE(Scatter, Iscatter, SCATTER, WITH_FLAGS, (const void *ONE(from), void *ONE(to), int root),
           (ONE_NAMES(from), ONE_NAMES(to), root), MOVE_KEY(TRYST_SCATTER, root),
           comm->rank == root ? IS_EMPTY(from) : IS_EMPTY(to),
           tryst_plan_scatter(call, EVEN_OF(from), OWN_OF(to), (unsigned) root))

COLLECTIVE(Scatterv, Iscatterv, SCATTERV, WITH_FLAGS,
           (const void *V(from), void *ONE(to), int root), (V_NAMES(from), ONE_NAMES(to), root),
           NO_KEY, false, tryst_plan_scatter(call, VARYING_OF(from), OWN_OF(to), (unsigned) root))

COLLECTIVE(Allgather, Iallgather, ALLGATHER, WITH_FLAGS, (const void *ONE(from), void *ONE(to)),
           (ONE_NAMES(from), ONE_NAMES(to)), MOVE_KEY(TRYST_ALLGATHER, 0), IS_EMPTY(to),
           tryst_plan_allgather(call, OWN_OF(from), EVEN_OF(to)))

COLLECTIVE(Allgatherv, Iallgatherv, ALLGATHERV, WITH_FLAGS, (const void *ONE(from), void *V(to)),
           (ONE_NAMES(from), V_NAMES(to)), NO_KEY, false,
           tryst_plan_allgather(call, OWN_OF(from), VARYING_OF(to)))

COLLECTIVE(Alltoall, Ialltoall, ALLTOALL, WITH_FLAGS, (const void *ONE(from), void *ONE(to)),
           (ONE_NAMES(from), ONE_NAMES(to)), MOVE_KEY(TRYST_ALLTOALL, 0), IS_EMPTY(to),
           tryst_plan_alltoall(call, UNLESS_IN_PLACE(from, EVEN_OF(from)), EVEN_OF(to)))

COLLECTIVE(Alltoallv, Ialltoallv, ALLTOALLV, WITH_FLAGS, (const void *V(from), void *V(to)),
           (V_NAMES(from), V_NAMES(to)), NO_KEY, false,
           tryst_plan_alltoall(call, UNLESS_IN_PLACE(from, VARYING_OF(from)), VARYING_OF(to)))

COLLECTIVE(Alltoallw, Ialltoallw, ALLTOALLW, WITH_FLAGS, (const void *W(from), void *W(to)),
           (V_NAMES(from), V_NAMES(to)), NO_KEY, false,
           tryst_plan_alltoall(call, UNLESS_IN_PLACE(from, TYPED_OF(from)), TYPED_OF(to)))

#define REDUCTION const void *from, void *to, MPI_Aint count, MPI_Datatype type, MPI_Op op
#define REDUCTION_NAMES from, to, count, type, op
#define OPERAND operand(collective, REDUCTION_NAMES)
#define RESULT data_of(collective, to, count, type)

COLLECTIVE(Reduce, Ireduce, REDUCE, WITH_FLAGS, (REDUCTION, int root), (REDUCTION_NAMES, root),
           REDUCTION_KEY(TRYST_REDUCE, root), is_empty(count, type),
           tryst_plan_reduce(call, OPERAND, RESULT, (unsigned) root))

COLLECTIVE(Allreduce, Iallreduce, ALLREDUCE, WITH_FLAGS, (REDUCTION), (REDUCTION_NAMES),
           REDUCTION_KEY(TRYST_ALLREDUCE, 0), false, tryst_plan_allreduce(call, OPERAND, RESULT))

COLLECTIVE(Scan, Iscan, SCAN, WITH_FLAGS, (REDUCTION), (REDUCTION_NAMES),
           REDUCTION_KEY(TRYST_SCAN, 0), is_empty(count, type),
           tryst_plan_scan(call, OPERAND, RESULT, true))

COLLECTIVE(Exscan, Iexscan, EXSCAN, WITH_FLAGS, (REDUCTION), (REDUCTION_NAMES),
           REDUCTION_KEY(TRYST_EXSCAN, 0), is_empty(count, type),
           tryst_plan_scan(call, OPERAND, RESULT, false))

COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, REDUCE_SCATTER_BLOCK, WITH_FLAGS,
           (REDUCTION), (REDUCTION_NAMES), REDUCTION_KEY(TRYST_REDUCE_SCATTER, 0),
           is_empty(count, type),
           plan_reduce_scatter(collective, from, to, nullptr, count, type, op))

COLLECTIVE(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTER, WITH_FLAGS,
           (const void *from, void *to, const MPI_Aint *counts, MPI_Datatype type, MPI_Op op),
           (from, to, counts, type, op), NO_KEY, false,
           plan_reduce_scatter(collective, from, to, counts, 0, type, op))

#define NEIGHBOR_COLLECTIVE(name, NAME, parameters, arguments, sent, received)                     \
    COLLECTIVE(Neighbor_##name, Ineighbor_##name, NEIGHBOR_##NAME, WITHOUT_FLAGS, parameters,      \
               arguments, NO_KEY, !MPIR_Topology_get(comm),                                        \
               plan_neighbors(collective, sent, received))

NEIGHBOR_COLLECTIVE(allgather, ALLGATHER, (const void *ONE(from), void *ONE(to)),
                    (ONE_NAMES(from), ONE_NAMES(to)), REPEATED(from, from_count, from_type),
                    EVEN_OF(to))
NEIGHBOR_COLLECTIVE(allgatherv, ALLGATHERV, (const void *ONE(from), void *V(to)),
                    (ONE_NAMES(from), V_NAMES(to)), REPEATED(from, from_count, from_type),
                    VARYING_OF(to))
NEIGHBOR_COLLECTIVE(alltoall, ALLTOALL, (const void *ONE(from), void *ONE(to)),
                    (ONE_NAMES(from), ONE_NAMES(to)), EVEN_OF(from), EVEN_OF(to))
NEIGHBOR_COLLECTIVE(alltoallv, ALLTOALLV, (const void *V(from), void *V(to)),
                    (V_NAMES(from), V_NAMES(to)), VARYING_OF(from), VARYING_OF(to))
NEIGHBOR_COLLECTIVE(alltoallw, ALLTOALLW, (const void *W(from), void *W(to)),
                    (V_NAMES(from), V_NAMES(to)), TYPED_OF(from), TYPED_OF(to))

/* Put, get and the accumulates, after MPICH's binding has checked their arguments. */
#include "netmod/mpich/datatype.h"
#include "netmod/mpich/reductions.h"
#include "netmod/mpich/request.h"
#include "rma/origin.h"

/* A buffer at the origin, or the target's with no address. */
struct items {
    const void *base;
    MPI_Aint count;
    MPI_Datatype type;
};

struct target {
    int rank;
    MPI_Aint displacement;
    struct items items;
};

static struct tryst_data data_of(struct items items)
{
    return tryst_datatype_data(items.base, items.count, items.type);
}

/* In parts: for the whole, compilers pick a string instruction that is slow to start. */
static void begin_call(struct tryst_rma_call *call, enum tryst_rma_verb verb)
{
    call->verb = verb;
    call->origin = call->result = tryst_data_contiguous(nullptr, 0);
    call->reduction = (struct tryst_reduction){.effect = TRYST_NO_OP};
}

/* Of the items that hold the call's data. */
static void set_bounds(struct tryst_rma_call *call, const struct tryst_data *target)
{
    const MPIR_Datatype *type = target->type;
    call->map = target->items.map;
    if (!type) {
        int64_t low = (intptr_t) target->items.base;
        call->bounds = (struct tryst_wire_layout){0, low, low + (int64_t) call->size};
        return;
    }
    int64_t last = (int64_t) ((call->size - 1) / (size_t) type->size) * type->extent;
    call->bounds = (struct tryst_wire_layout){type->extent, type->true_lb + MPL_MIN(last, 0),
                                              type->true_ub + MPL_MAX(last, 0)};
}

static int refuse_size(size_t size, size_t room, const char *side)
{
    tryst_fail("%zu bytes do not fit the %zu of the %s. Check the counts and datatypes", size, room,
               side);
    return tryst_mpi_error(MPI_ERR_TRUNCATE);
}

/* Takes the call with its verb, its buffers and any reduction. */
static int issue(MPIR_Win *window, struct tryst_rma_call *call, const struct target *target,
                 MPIR_Request **request)
{
    struct tryst_data remote = data_of(target->items);
    bool reads = call->verb == TRYST_RMA_GET || call->verb == TRYST_RMA_FETCH;
    void *pending = nullptr;
    call->rank = (unsigned) target->rank;
    call->displacement = target->displacement;
    call->size = reads ? remote.size : call->origin.size;
    if (call->origin.size > remote.size && call->reduction.effect != TRYST_COMPARE_AND_SWAP)
        return refuse_size(call->origin.size, remote.size, "target");
    if (reads && remote.size > call->result.size && call->result.size)
        return refuse_size(remote.size, call->result.size, "result");
    TRYST_RETURN_IF_TOO_MANY_REQUESTS(request);
    if (call->size && (call->result.size || !reads)) {
        set_bounds(call, &remote);
        int mpi_errno = tryst_window_issue(window->tryst, call, request ? &pending : nullptr);
        if (mpi_errno)
            return mpi_errno;
    }
    if (request)
        *request = pending ? pending : MPIR_Request_create_complete(MPIR_REQUEST_KIND__RMA);
    return MPI_SUCCESS;
}

/* MPI_DATATYPE_NULL if it has several kinds. */
static MPI_Datatype element_of(MPI_Datatype handle)
{
    MPIR_Datatype *type;
    if (MPIR_DATATYPE_IS_PREDEFINED(handle))
        return handle;
    MPIR_Datatype_get_ptr(handle, type);
    return type->basic_type;
}

static bool is_mixed(const struct tryst_data *data, MPI_Datatype type)
{
    return data->size && element_of(type) == MPI_DATATYPE_NULL;
}

/* The result's type is MPI_DATATYPE_NULL if nothing is fetched. */
static int accumulate(MPIR_Win *window, struct items origin, struct items result,
                      const struct target *target, MPI_Op op, MPIR_Request **request)
{
    bool fetches = result.type != MPI_DATATYPE_NULL;
    struct tryst_rma_call call;
    begin_call(&call, fetches ? TRYST_RMA_FETCH : TRYST_RMA_ACCUMULATE);
    if (op != MPI_NO_OP)
        call.origin = data_of(origin);
    if (fetches)
        call.result = data_of(result);
    if (!(fetches ? call.result : call.origin).size || !data_of(target->items).size)
        return issue(window, &call, target, request);

    MPI_Datatype element = element_of(target->items.type);
    call.reduction = tryst_reduction_of(op, element);
    if (element == MPI_DATATYPE_NULL || is_mixed(&call.origin, origin.type) ||
        is_mixed(&call.result, result.type)) {
        tryst_fail("a datatype mixes kinds of element. Accumulate each kind by itself");
        return tryst_mpi_error(MPI_ERR_TYPE);
    }
    if (!tryst_reduction_find(&call.reduction)) {
        tryst_fail("MPI does not define this operation on this datatype. Check both");
        return tryst_mpi_error(MPI_ERR_OP);
    }
    if (call.origin.size % call.reduction.element_size) {
        tryst_fail("the data ends inside an element of the target. Give both the same kind");
        return tryst_mpi_error(MPI_ERR_TYPE);
    }
    return issue(window, &call, target, request);
}

int tryst_Rput(const void *origin, MPI_Aint count, MPI_Datatype type, int rank,
               MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
               MPIR_Win *window, MPIR_Request **request)
{
    struct tryst_rma_call call;
    begin_call(&call, TRYST_RMA_PUT);
    call.origin = tryst_datatype_data(origin, count, type);
    return issue(window, &call,
                 &(struct target){rank, displacement, {nullptr, target_count, target_type}},
                 request);
}

int tryst_Rget(void *result, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint displacement,
               MPI_Aint target_count, MPI_Datatype target_type, MPIR_Win *window,
               MPIR_Request **request)
{
    struct tryst_rma_call call;
    begin_call(&call, TRYST_RMA_GET);
    call.result = tryst_datatype_data(result, count, type);
    return issue(window, &call,
                 &(struct target){rank, displacement, {nullptr, target_count, target_type}},
                 request);
}

int tryst_Rget_accumulate(const void *origin, MPI_Aint count, MPI_Datatype type, void *result,
                          MPI_Aint result_count, MPI_Datatype result_type, int rank,
                          MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                          MPI_Op op, MPIR_Win *window, MPIR_Request **request)
{
    return accumulate(window, (struct items){origin, count, type},
                      (struct items){result, result_count, result_type},
                      &(struct target){rank, displacement, {nullptr, target_count, target_type}},
                      op, request);
}

int tryst_Raccumulate(const void *origin, MPI_Aint count, MPI_Datatype type, int rank,
                      MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                      MPI_Op op, MPIR_Win *window, MPIR_Request **request)
{
    return tryst_Rget_accumulate(origin, count, type, nullptr, 0, MPI_DATATYPE_NULL, rank,
                                 displacement, target_count, target_type, op, window, request);
}

int tryst_Put(const void *origin, MPI_Aint count, MPI_Datatype type, int rank,
              MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
              MPIR_Win *window)
{
    return tryst_Rput(origin, count, type, rank, displacement, target_count, target_type, window,
                      nullptr);
}

int tryst_Get(void *result, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint displacement,
              MPI_Aint target_count, MPI_Datatype target_type, MPIR_Win *window)
{
    return tryst_Rget(result, count, type, rank, displacement, target_count, target_type, window,
                      nullptr);
}

int tryst_Accumulate(const void *origin, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPI_Op op, MPIR_Win *window)
{
    return tryst_Raccumulate(origin, count, type, rank, displacement, target_count, target_type, op,
                             window, nullptr);
}

int tryst_Get_accumulate(const void *origin, MPI_Aint count, MPI_Datatype type, void *result,
                         MPI_Aint result_count, MPI_Datatype result_type, int rank,
                         MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                         MPI_Op op, MPIR_Win *window)
{
    return tryst_Rget_accumulate(origin, count, type, result, result_count, result_type, rank,
                                 displacement, target_count, target_type, op, window, nullptr);
}

int tryst_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                       MPI_Aint displacement, MPI_Op op, MPIR_Win *window)
{
    return tryst_Get_accumulate(origin, 1, type, result, 1, type, rank, displacement, 1, type, op,
                                window);
}

int tryst_Compare_and_swap(const void *origin, const void *expected, void *result,
                           MPI_Datatype type, int rank, MPI_Aint displacement, MPIR_Win *window)
{
    char operands[2 * TRYST_SWAP_MAX];
    size_t size = tryst_datatype_data(nullptr, 1, type).size;
    if (size > TRYST_SWAP_MAX) {
        tryst_fail("MPI_Compare_and_swap takes integers, logicals and bytes. Check the datatype");
        return tryst_mpi_error(MPI_ERR_TYPE);
    }
    memcpy(mempcpy(operands, origin, size), expected, size);
    struct tryst_rma_call call;
    begin_call(&call, TRYST_RMA_FETCH);
    call.origin = tryst_data_contiguous(operands, 2 * size);
    call.result = tryst_data_contiguous(result, size);
    call.reduction =
        (struct tryst_reduction){.effect = TRYST_COMPARE_AND_SWAP, .element_size = size};
    return issue(window, &call, &(struct target){rank, displacement, {nullptr, 1, type}}, nullptr);
}

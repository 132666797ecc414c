#include "call.h"

#include "netmod/mpich/datatype.h"
#include "netmod/mpich/reductions.h"
#include "netmod/progress/loop.h"
#include "tryst/counters.h"

static struct tryst_coll_call *call_of(struct tryst_coll *coll)
{
    return TRYST_CONTAINER(coll, struct tryst_coll_call, coll);
}

/* Each message begins with its sender's signature. */
static bool allgather_by_messages(struct tryst_coll_call *call, const void *own, size_t size,
                                  char *room, const void **gathered)
{
    MPIR_Request *requests[2 * FEW_RANKS];
    unsigned members = call->coll.count, count = 0;
    size_t stride = tryst_call_room(size), signature_size = sizeof call->coll.signature;
    char *message = room + call->coll.own * stride + SIGNATURE_ROOM - signature_size;
    int mpi_errno = MPI_SUCCESS;
    tryst_counters.exchange_collectives += !call->coll.counted;
    call->coll.counted = true;
    for (unsigned member = 0; member < members; member++) {
        gathered[member] = room + member * stride + SIGNATURE_ROOM;
        memset((char *) gathered[member] - signature_size, 0, signature_size);
    }
    tryst_copy_small(mempcpy(message, &call->coll.signature, signature_size), own, size);
    /* A receive can fail as it is posted. The others go on, or their messages would meet the next
     * collective. */
    for (unsigned i = 1; i < 2 * members; i++) {
        unsigned other = (call->coll.own + i) % members;
        MPI_Aint length = (MPI_Aint) (signature_size + size);
        if (i == members)
            continue;
        requests[count] = nullptr;
        int outcome =
            i < members ? MPIC_Isend(message, length, TRYST_BYTE, (int) other, MPIR_ALLREDUCE_TAG,
                                     call->comm, &requests[count], call->flags)
                        : MPIC_Irecv((char *) gathered[other] - signature_size, length, TRYST_BYTE,
                                     (int) other, MPIR_ALLREDUCE_TAG, call->comm, &requests[count]);
        count += requests[count] != nullptr;
        mpi_errno = mpi_errno ? mpi_errno : outcome;
    }
    /* Even after a failure, no request may outlive the buffers. */
    for (unsigned i = 0; i < count; i++) {
        int outcome = MPIC_Wait(requests[i]);
        MPIR_Request_free(requests[i]);
        mpi_errno = mpi_errno ? mpi_errno : outcome;
    }
    call->mpi_errno = mpi_errno;
    for (unsigned member = 0; !mpi_errno && member < members; member++)
        call->coll.disagrees |=
            memcmp((const char *) gathered[member] - signature_size, message, signature_size) != 0;
    return !mpi_errno && !call->coll.disagrees;
}

bool tryst_call_allgather(struct tryst_coll_call *call, const void *own, size_t size, char *room,
                          const void **gathered)
{
    return call->coll.by_flags ? tryst_coll_allgather_short(&call->coll, own, size, gathered)
                               : allgather_by_messages(call, own, size, room, gathered);
}

static bool compare_signatures(struct tryst_coll_call *call)
{
    int64_t signature = (int64_t) call->coll.signature, extremes[] = {signature, ~signature};
    call->mpi_errno = MPIR_Allreduce_impl(MPI_IN_PLACE, extremes, 2, TRYST_INT64, MPI_MAX,
                                          call->comm, call->flags);
    call->coll.disagrees = !call->mpi_errno && extremes[0] != ~extremes[1];
    call->compared = true;
    return !call->mpi_errno && !call->coll.disagrees;
}

bool tryst_call_barrier(struct tryst_coll *coll)
{
    struct tryst_coll_call *call = call_of(coll);
    const void *gathered[FEW_RANKS];
    char room[FEW_RANKS * SIGNATURE_ROOM];
    if (call->in_one_step)
        return tryst_call_allgather(call, nullptr, 0, room, gathered);
    if (!call->compared)
        return compare_signatures(call);
    call->mpi_errno = MPIR_Barrier_impl(call->comm, call->flags);
    return !call->mpi_errno;
}

int tryst_call_outcome(const struct tryst_coll_call *call)
{
    if (!call->coll.disagrees)
        return call->mpi_errno;
    tryst_fail("the ranks disagree on the size of this collective, or on which it is. Give all the "
               "same count");
    return tryst_mpi_error(MPI_ERR_TRUNCATE);
}

static bool have_arrived_or_revoked(void *coll)
{
    return tryst_coll_all_arrived(coll) || call_of(coll)->comm->revoked;
}

static void describe_missing(void *context, FILE *out)
{
    const struct tryst_coll *coll = context;
    for (unsigned member = 0; member < coll->count; member++)
        if (coll->missing_members & 1U << member)
            fprintf(out, "  rank %u to join a collective\n", member);
}

static bool await_flags(struct tryst_coll *coll)
{
    struct tryst_coll_call *call = call_of(coll);
    tryst_shm_notify_all(call->shm);
    call->mpi_errno =
        tryst_progress_until((struct tryst_goal){have_arrived_or_revoked, coll, describe_missing});
    if (!call->mpi_errno && coll->missing_members)
        call->mpi_errno = tryst_revoked_error();
    return !call->mpi_errno;
}

static void combine(struct tryst_coll *coll, const void *operand, void *result, size_t count)
{
    struct tryst_coll_call *call = call_of(coll);
    tryst_combine *kernel = tryst_reduction_of(call->op, call->type).combine;
    if (kernel)
        kernel(nullptr, operand, result, tryst_basic_size((MPI_Aint) count, call->type));
    else
        MPIR_Reduce_local(operand, result, (MPI_Aint) count, call->type, call->op);
}

static bool find_local_ranks(MPIR_Comm *comm, unsigned *local_ranks)
{
    if (comm->local_size > MPL_MIN(MPIR_Process.local_size, MEMBERS_MAX))
        return false;
    for (int rank = 0; rank < comm->local_size; rank++) {
        MPIDI_VC_t *vc;
        MPIDI_Comm_get_vc(comm, rank, &vc);
        const struct tryst_peer *peer = tryst_vc_of(vc)->peer;
        if (rank != comm->rank && (!peer || !peer->stream.link->transport->shared_memory))
            return false;
        local_ranks[rank] =
            rank == comm->rank ? (unsigned) MPIR_Process.local_rank : peer->local_rank;
    }
    return true;
}

bool tryst_call_begin(struct tryst_coll_call *call, struct tryst_shm *shm, MPIR_Comm *comm,
                      int flags)
{
    if (comm->comm_kind != MPIR_COMM_KIND__INTRACOMM || comm->local_size == 1 ||
        MPIR_CVAR_ENABLE_FT)
        return false;
    bool local = find_local_ranks(comm, call->local_ranks), few = comm->local_size <= FEW_RANKS;
    /* Threads may be in collectives on several communicators at once, so only one has the buffers.
     */
    bool may_share = local && (comm == MPIR_Process.comm_world || !tryst_shm_is_threaded(shm));
    struct tryst_coll_buffer *buffers = may_share ? tryst_shm_coll_buffers(shm) : nullptr;
    bool by_flags = buffers && few && comm->local_size == MPIR_Process.local_size;
    call->coll = (struct tryst_coll){.buffers = buffers,
                                     .local_ranks = call->local_ranks,
                                     .count = (unsigned) comm->local_size,
                                     .own = (unsigned) comm->rank,
                                     .by_flags = by_flags,
                                     .context = (uint32_t) comm->context_id,
                                     .wait = by_flags ? await_flags : tryst_call_barrier,
                                     .combine = combine};
    call->shm = shm;
    call->comm = comm;
    call->flags = flags;
    call->mpi_errno = MPI_SUCCESS;
    call->compared = false;
    call->in_one_step = comm->local_size == 2 || (local && few);
    return true;
}

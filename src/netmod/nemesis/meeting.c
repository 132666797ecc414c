#include "meeting.h"

static const struct meeting *awaited;

static struct meeting *meeting_of(struct tryst_meeting *board)
{
    return TRYST_CONTAINER(board, struct meeting, board);
}

static bool share_by_messages(struct meeting *meeting, const void *own, size_t size, char *room,
                              const void **notes)
{
    MPIR_Request *requests[2 * FEW_RANKS];
    unsigned members = meeting->board.count, count = 0;
    int mpi_errno = MPI_SUCCESS;
    notes[meeting->board.own] = room + meeting->board.own * size;
    tryst_copy_small(room + meeting->board.own * size, own, size);
    for (unsigned i = 1; !mpi_errno && i < 2 * members; i++) {
        unsigned other = (meeting->board.own + i) % members;
        if (i == members)
            continue;
        notes[other] = room + other * size;
        mpi_errno =
            i < members
                ? MPIC_Isend(own, (MPI_Aint) size, TRYST_BYTE, (int) other, MPIR_ALLREDUCE_TAG,
                             meeting->comm, &requests[count], meeting->flags)
                : MPIC_Irecv(room + other * size, (MPI_Aint) size, TRYST_BYTE, (int) other,
                             MPIR_ALLREDUCE_TAG, meeting->comm, &requests[count]);
        count += !mpi_errno;
    }
    /* Even after a failure, no request may outlive the buffers. */
    for (unsigned i = 0; i < count; i++) {
        int outcome = MPIC_Wait(requests[i]);
        MPIR_Request_free(requests[i]);
        mpi_errno = mpi_errno ? mpi_errno : outcome;
    }
    meeting->mpi_errno = mpi_errno;
    return !mpi_errno;
}

bool tryst_meeting_share(struct meeting *meeting, const void *own, size_t size, char *room,
                         const void **notes)
{
    return meeting->board.signs ? tryst_board_share(&meeting->board, own, size, notes)
                                : share_by_messages(meeting, own, size, room, notes);
}

bool tryst_meeting_barrier(struct tryst_meeting *board)
{
    struct meeting *meeting = meeting_of(board);
    const void *notes[FEW_RANKS];
    char nothing = 0;
    if (meeting->in_one_step)
        return tryst_meeting_share(meeting, &nothing, 0, &nothing, notes);
    meeting->mpi_errno = MPIR_Barrier_impl(meeting->comm, meeting->flags);
    return !meeting->mpi_errno;
}

static bool is_signed_or_revoked(void *board)
{
    return tryst_board_all_signed(board) || meeting_of(board)->comm->revoked;
}

static bool await_signatures(struct tryst_meeting *board)
{
    struct meeting *meeting = meeting_of(board);
    tryst_shm_notify_all(tryst.shm);
    awaited = meeting;
    meeting->mpi_errno = tryst_progress_until(is_signed_or_revoked, board);
    awaited = NULL;
    if (!meeting->mpi_errno && board->unsigned_members) {
        tryst_fail("the communicator was revoked");
        meeting->mpi_errno = tryst_mpi_error(MPIX_ERR_REVOKED);
    }
    return !meeting->mpi_errno;
}

void tryst_meeting_print_absent(FILE *out)
{
    for (unsigned member = 0; awaited && member < awaited->board.count; member++)
        if (awaited->board.unsigned_members & 1U << member)
            fprintf(out, "  rank %u to join a collective\n", member);
}

static void combine(struct tryst_meeting *board, const void *operand, void *result, size_t count)
{
    struct meeting *meeting = meeting_of(board);
    MPIR_Reduce_local(operand, result, (MPI_Aint) count, meeting->type, meeting->op);
}

static bool find_local_ranks(MPIR_Comm *comm, unsigned *local_ranks)
{
    if (comm->local_size > MPL_MIN(MPIR_Process.local_size, MEMBERS_MAX))
        return false;
    for (int rank = 0; rank < comm->local_size; rank++) {
        MPIDI_VC_t *vc;
        MPIDI_Comm_get_vc(comm, rank, &vc);
        const struct tryst_peer *peer = *tryst_peer_slot(vc);
        if (rank != comm->rank && (!peer || !peer->stream.link->transport->shared_memory))
            return false;
        local_ranks[rank] =
            rank == comm->rank ? (unsigned) MPIR_Process.local_rank : peer->local_rank;
    }
    return true;
}

bool tryst_meeting_convene(struct meeting *meeting, MPIR_Comm *comm, tryst_collective_flags flags)
{
    if (comm->comm_kind != MPIR_COMM_KIND__INTRACOMM || comm->local_size == 1 ||
        MPIR_CVAR_ENABLE_FT)
        return false;
    bool local = find_local_ranks(comm, meeting->local_ranks), few = comm->local_size <= FEW_RANKS;
    struct tryst_board *boards = local ? tryst_shm_boards(tryst.shm) : NULL;
    bool signs = boards && few && comm->local_size == MPIR_Process.local_size;
    meeting->board =
        (struct tryst_meeting){.boards = boards,
                               .local_ranks = meeting->local_ranks,
                               .count = (unsigned) comm->local_size,
                               .own = (unsigned) comm->rank,
                               .signs = signs,
                               .topic = (uint32_t) comm->context_id,
                               .wait = signs ? await_signatures : tryst_meeting_barrier,
                               .combine = combine};
    meeting->comm = comm;
    meeting->flags = flags;
    meeting->mpi_errno = MPI_SUCCESS;
    meeting->in_one_step = comm->local_size == 2 || (local && few);
    return true;
}

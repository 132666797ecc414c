/* Barrier, Allreduce and Alltoall inside a node, in as few steps as they can take.
 *
 * Where ranks outnumber cores, each step costs every rank a turn of the scheduler. So the data goes
 * by the boards or, failing that, from all to all at once. The rest is left to MPICH. Every member
 * must come to the same choice, so it rests only on what they all know. */
#include "module.h"

enum {
    FEW_RANKS = TRYST_SIGNERS_MAX,
    MEMBERS_MAX = 1024,
    GATHERED_MAX = 128 * 1024, /* without boards, what a rank takes from all others in one step */
    SLICED_MIN = 1024,         /* among more than a few ranks, a tree is faster below this */
    BLOCK_MAX = 256 * 1024     /* of an alltoall; above it, a rendezvous may spare a copy */
};

struct meeting {
    struct tryst_meeting board; /* without boards, only count and own are set */
    MPIR_Comm *comm;
    tryst_collective_flags flags;
    MPI_Datatype type;
    MPI_Op op;
    int mpi_errno;
    bool in_one_step; /* all may send to all at once */
    unsigned local_ranks[MEMBERS_MAX];
};

static const struct meeting *awaited;

static struct meeting *meeting_of(struct tryst_meeting *board)
{
    return TRYST_CONTAINER(board, struct meeting, board);
}

/* Afterwards notes[i] is what member i gave. `room` is for those of all members. */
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

static bool share(struct meeting *meeting, const void *own, size_t size, char *room,
                  const void **notes)
{
    return meeting->board.signs ? tryst_board_share(&meeting->board, own, size, notes)
                                : share_by_messages(meeting, own, size, room, notes);
}

static bool meet(struct tryst_meeting *board)
{
    struct meeting *meeting = meeting_of(board);
    const void *notes[FEW_RANKS];
    char nothing = 0;
    if (meeting->in_one_step)
        return share(meeting, &nothing, 0, &nothing, notes);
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

void tryst_collectives_print_absent(FILE *out)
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

/* False if this communicator is for MPICH, whose algorithms carry on past a dead rank. */
static bool convene(struct meeting *meeting, MPIR_Comm *comm, tryst_collective_flags flags)
{
    if (comm->comm_kind != MPIR_COMM_KIND__INTRACOMM || comm->local_size == 1 ||
        MPIR_CVAR_ENABLE_FT)
        return false;
    bool local = find_local_ranks(comm, meeting->local_ranks), few = comm->local_size <= FEW_RANKS;
    struct tryst_board *boards = local ? tryst_shm_boards(tryst.shm) : NULL;
    bool signs = boards && few && comm->local_size == MPIR_Process.local_size;
    meeting->board = (struct tryst_meeting){.boards = boards,
                                            .local_ranks = meeting->local_ranks,
                                            .count = (unsigned) comm->local_size,
                                            .own = (unsigned) comm->rank,
                                            .signs = signs,
                                            .topic = (uint32_t) comm->context_id,
                                            .wait = signs ? await_signatures : meet,
                                            .combine = combine};
    meeting->comm = comm;
    meeting->flags = flags;
    meeting->mpi_errno = MPI_SUCCESS;
    meeting->in_one_step = comm->local_size == 2 || (local && few);
    return true;
}

static int barrier(MPIR_Comm *comm, tryst_collective_flags flags)
{
    struct meeting meeting;
    if (MPIR_CVAR_BARRIER_INTRA_ALGORITHM != MPIR_CVAR_BARRIER_INTRA_ALGORITHM_auto ||
        !convene(&meeting, comm, flags))
        return MPIR_Barrier_impl(comm, flags);
    meet(&meeting.board);
    return meeting.mpi_errno;
}

/* All members reduce in the same order, so that they round alike. */
static void allreduce_in_one_step(struct meeting *meeting, const void *own, void *result,
                                  size_t count, size_t size)
{
    char *room = meeting->board.signs ? NULL : tryst_alloc(size * meeting->board.count);
    const void *notes[FEW_RANKS];
    if (share(meeting, own, size, room, notes)) {
        tryst_copy_small(result, notes[0], size);
        for (unsigned member = 1; member < meeting->board.count; member++)
            combine(&meeting->board, notes[member], result, count);
    }
    free(room);
}

static int allreduce(const void *from, void *to, MPI_Aint count, MPI_Datatype type, MPI_Op op,
                     MPIR_Comm *comm, tryst_collective_flags flags)
{
    struct meeting meeting;
    if (MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM != MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM_auto || !count ||
        !HANDLE_IS_BUILTIN(type) || !HANDLE_IS_BUILTIN(op) || !convene(&meeting, comm, flags))
        return MPIR_Allreduce_impl(from, to, count, type, op, comm, flags);
    size_t unit = (size_t) MPIR_Datatype_get_basic_size(type), size = (size_t) count * unit;
    const void *own = from == MPI_IN_PLACE ? to : from;
    meeting.type = type;
    meeting.op = op;
    if (meeting.in_one_step &&
        size * (meeting.board.count - 1) <= (meeting.board.boards ? TRYST_NOTE_MAX : GATHERED_MAX))
        allreduce_in_one_step(&meeting, own, to, (size_t) count, size);
    else if (meeting.board.boards && size >= SLICED_MIN)
        tryst_board_allreduce(&meeting.board, own, to, (size_t) count, unit);
    else
        return MPIR_Allreduce_impl(from, to, count, type, op, comm, flags);
    return meeting.mpi_errno;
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

static int alltoall_by_boards(struct meeting *meeting, struct blocks from, struct blocks to,
                              bool in_place)
{
    unsigned members = meeting->board.count;
    struct tryst_buffer *out = tryst_alloc(2 * sizeof *out * members), *in = out + members;
    for (unsigned member = 0; member < members; member++) {
        out[member] = open_block(from, member);
        in[member] = open_block(to, member);
    }
    tryst_board_alltoall(&meeting->board, out, in, in_place);
    for (unsigned i = 0; i < 2 * members; i++)
        tryst_datatype_close(&out[i]);
    free(out);
    return meeting->mpi_errno;
}

static int alltoall(const void *from, MPI_Aint from_count, MPI_Datatype from_type, void *to,
                    MPI_Aint to_count, MPI_Datatype to_type, MPIR_Comm *comm,
                    tryst_collective_flags flags)
{
    struct meeting meeting;
    bool in_place = from == MPI_IN_PLACE;
    struct blocks in = {to, to_count, to_type};
    struct blocks out = in_place ? in : (struct blocks){from, from_count, from_type};
    __typeof__(MPIR_Alltoall_impl) *by_messages = MPIR_Alltoall_impl;
    if (MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM == MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM_auto &&
        convene(&meeting, comm, flags) && block_size(out) == block_size(in)) {
        if (meeting.board.boards && block_size(in) <= BLOCK_MAX)
            return alltoall_by_boards(&meeting, out, in, in_place);
        if (meeting.in_one_step && !in_place)
            by_messages = MPIR_Alltoall_intra_scattered;
    }
    return by_messages(from, from_count, from_type, to, to_count, to_type, comm, flags);
}

void tryst_collectives_enable(bool enabled)
{
    MPIDI_CH3_Barrier = enabled ? barrier : MPIR_Barrier_impl;
    MPIDI_CH3_Allreduce = enabled ? allreduce : MPIR_Allreduce_impl;
    MPIDI_CH3_Alltoall = enabled ? alltoall : MPIR_Alltoall_impl;
}

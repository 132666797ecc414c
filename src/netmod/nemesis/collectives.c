/* Barrier, Allreduce and Alltoall inside a node, in as few steps as they can take.
 *
 * Where ranks outnumber cores, each step costs every rank a turn of the scheduler. So the data goes
 * by the boards or, failing that, from all to all at once. The rest is left to MPICH. Every member
 * must come to the same choice, so it rests only on what they all know. */
#include "meeting.h"

enum {
    GATHERED_MAX = 128 * 1024, /* without boards, what a rank takes from all others in one step */
    SLICED_MIN = 1024,         /* among more than a few ranks, a tree is faster below this */
    BLOCK_MAX = 256 * 1024     /* of an alltoall; above it, a rendezvous may spare a copy */
};

static int barrier(MPIR_Comm *comm, tryst_collective_flags flags)
{
    struct meeting meeting;
    if (MPIR_CVAR_BARRIER_INTRA_ALGORITHM != MPIR_CVAR_BARRIER_INTRA_ALGORITHM_auto ||
        !tryst_meeting_convene(&meeting, comm, flags))
        return MPIR_Barrier_impl(comm, flags);
    tryst_meeting_barrier(&meeting.board);
    return meeting.mpi_errno;
}

/* All members reduce in the same order, so that they round alike. */
static void allreduce_in_one_step(struct meeting *meeting, const void *own, void *result,
                                  size_t count, size_t size)
{
    char *room = meeting->board.signs ? NULL : tryst_alloc(size * meeting->board.count);
    const void *notes[FEW_RANKS];
    if (tryst_meeting_share(meeting, own, size, room, notes)) {
        tryst_copy_small(result, notes[0], size);
        for (unsigned member = 1; member < meeting->board.count; member++)
            meeting->board.combine(&meeting->board, notes[member], result, count);
    }
    free(room);
}

static int allreduce(const void *from, void *to, MPI_Aint count, MPI_Datatype type, MPI_Op op,
                     MPIR_Comm *comm, tryst_collective_flags flags)
{
    struct meeting meeting;
    if (MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM != MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM_auto || !count ||
        !HANDLE_IS_BUILTIN(type) || !HANDLE_IS_BUILTIN(op) ||
        !tryst_meeting_convene(&meeting, comm, flags))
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
        tryst_meeting_convene(&meeting, comm, flags) && block_size(out) == block_size(in)) {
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

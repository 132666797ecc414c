/* The one-sided calls that cost less than MPICH's binding: those on predefined types, to a member
 * whose memory is mapped. All else goes to the PMPI twin, as in netmod/pt2pt/calls.h. */
#include "netmod/mpich/datatype.h"
#include "netmod/mpich/reductions.h"
#include "netmod/pt2pt/calls.h"
#include "rma/access.h"
#include "rma/epoch.h"
#include "rma/locks.h"
#include "tryst/counters.h"

#ifdef TRYST_EXPORTS_CALLS

#define INLINE [[gnu::always_inline]] static inline

/* With the lock taken, unless it returns NULL. */
INLINE struct tryst_member *enter(MPI_Win handle, int rank)
{
    MPIR_Win *window = nullptr;
    if (unlikely(!tryst_is_running() || HANDLE_GET_MPI_KIND(handle) != MPIR_WIN))
        return nullptr;
    MPIR_Win_get_ptr(handle, window);
    if (unlikely(!window || MPIR_Object_get_ref(window) <= 0 ||
                 (unsigned) rank >= window->tryst->ranks))
        return nullptr;
    tryst_call_enter();
    struct tryst_member *member = window->tryst->members[rank];
    if (likely(member && member->is_mapped))
        return member;
    TRYST_LOCK_OR(release, (void) 0);
    return nullptr;
}

INLINE int leave(const struct tryst_member *member, const char *name, int mpi_errno)
{
    if (unlikely(mpi_errno))
        mpi_errno =
            MPIR_Err_return_win(member->window->owner, name, tryst_call_error(name, mpi_errno));
    TRYST_LOCK_OR(release, (void) 0);
    return mpi_errno;
}

struct access {
    struct tryst_member *member;
    struct tryst_data target;
};

/* Unless it returns false, the lock is taken, and so is the accumulate lock if that is wanted. */
INLINE bool begin(struct access *access, MPI_Win window, int rank, MPI_Aint displacement,
                  size_t size, bool accumulates)
{
    struct tryst_member *member = access->member = enter(window, rank);
    ptrdiff_t offset;
    if (!member)
        return false;
    if (unlikely(!tryst_member_admits(member) ||
                 !tryst_member_spans(member, displacement, 0, (ptrdiff_t) size, &offset) ||
                 (accumulates && (size > TRYST_ACCUMULATE_PIECE ||
                                  !tryst_accumulate_lock_try(member->control))))) {
        leave(member, nullptr, MPI_SUCCESS);
        return false;
    }
    member->window->is_used = true;
    tryst_counters.mapped_operations++;
    access->target = tryst_data_contiguous(member->base + offset, size);
    return true;
}

/* 0 unless both sides are the same, and plain. */
INLINE size_t plain_size(const void *data, int count, MPI_Datatype type, int target_count,
                         MPI_Datatype target_type)
{
    MPI_Datatype plain = tryst_plain_type(data, count, type);
    return plain != MPI_DATATYPE_NULL && count == target_count && type == target_type
               ? tryst_basic_size(count, plain)
               : 0;
}

int MPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
            MPI_Win win)
{
    size_t size =
        plain_size(origin_addr, origin_count, origin_datatype, target_count, target_datatype);
    struct access access;
    if (!size || !begin(&access, win, target_rank, target_disp, size, false))
        return PMPI_Put(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                        target_count, target_datatype, win);
    tryst_data_unpack(&access.target, 0, origin_addr, size);
    return leave(access.member, __func__, MPI_SUCCESS);
}

int MPI_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
            MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    size_t size =
        plain_size(origin_addr, origin_count, origin_datatype, target_count, target_datatype);
    struct access access;
    if (!size || !begin(&access, win, target_rank, target_disp, size, false))
        return PMPI_Get(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                        target_count, target_datatype, win);
    tryst_data_pack(&access.target, 0, origin_addr, size);
    return leave(access.member, __func__, MPI_SUCCESS);
}

/* Returns whether it has done it. */
INLINE bool accumulate(const struct tryst_reduction *reduction, const void *operand, void *old,
                       size_t size, int rank, MPI_Aint displacement, MPI_Win window)
{
    struct access access;
    if (!size || (reduction->effect == TRYST_COMBINE && !reduction->combine) ||
        !begin(&access, window, rank, displacement, size, true))
        return false;
    tryst_accumulate(&access.target, 0, size, reduction, operand, old);
    tryst_accumulate_lock_release(access.member->control);
    leave(access.member, nullptr, MPI_SUCCESS);
    return true;
}

int MPI_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                   int target_rank, MPI_Aint target_disp, int target_count,
                   MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    struct tryst_reduction reduction = tryst_reduction_of(op, origin_datatype);
    size_t size =
        plain_size(origin_addr, origin_count, origin_datatype, target_count, target_datatype);
    return op >= MPI_MAX && op <= MPI_REPLACE &&
                   accumulate(&reduction, origin_addr, nullptr, size, target_rank, target_disp, win)
               ? MPI_SUCCESS
               : PMPI_Accumulate(origin_addr, origin_count, origin_datatype, target_rank,
                                 target_disp, target_count, target_datatype, op, win);
}

int MPI_Fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype,
                     int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
    struct tryst_reduction reduction = tryst_reduction_of(op, datatype);
    size_t size = plain_size(result_addr, 1, datatype, 1, datatype);
    return (op == MPI_NO_OP || (op >= MPI_MAX && op <= MPI_REPLACE && origin_addr)) &&
                   accumulate(&reduction, origin_addr, result_addr, size, target_rank, target_disp,
                              win)
               ? MPI_SUCCESS
               : PMPI_Fetch_and_op(origin_addr, result_addr, datatype, target_rank, target_disp, op,
                                   win);
}

int MPI_Compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                         MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    static const struct tryst_reduction swap = {.effect = TRYST_COMPARE_AND_SWAP};
    char operands[2 * sizeof(uint64_t)];
    size_t size = plain_size(result_addr, 1, datatype, 1, datatype);
    if (size && origin_addr && compare_addr &&
        tryst_reduction_of(MPI_BXOR, datatype).combine) { /* an integer */
        tryst_copy_once(operands, origin_addr, size);
        tryst_copy_once(operands + size, compare_addr, size);
        if (accumulate(&swap, operands, result_addr, size, target_rank, target_disp, win))
            return MPI_SUCCESS;
    }
    return PMPI_Compare_and_swap(origin_addr, compare_addr, result_addr, datatype, target_rank,
                                 target_disp, win);
}

INLINE int flush(const struct tryst_member *member, const char *name, bool is_local)
{
    struct tryst_window *window = member->window;
    return leave(member, name,
                 unlikely(window->access < TRYST_LOCK_EPOCH)
                     ? tryst_window_flush(window, member->rank, is_local)
                 : is_local ? tryst_window_poll_at_times(window)
                            : tryst_window_sync(window));
}

int MPI_Win_flush(int rank, MPI_Win win)
{
    const struct tryst_member *member = enter(win, rank);
    return member ? flush(member, __func__, false) : PMPI_Win_flush(rank, win);
}

int MPI_Win_flush_local(int rank, MPI_Win win)
{
    const struct tryst_member *member = enter(win, rank);
    return member ? flush(member, __func__, true) : PMPI_Win_flush_local(rank, win);
}

int MPI_Win_lock(int lock_type, int rank, int assert, MPI_Win win)
{
    bool is_exclusive = lock_type == MPI_LOCK_EXCLUSIVE;
    const struct tryst_member *member =
        (is_exclusive || lock_type == MPI_LOCK_SHARED) && !(assert & ~MPI_MODE_NOCHECK)
            ? enter(win, rank)
            : nullptr;
    return member ? leave(member, __func__,
                          tryst_window_lock(member->window, member->rank, is_exclusive, assert))
                  : PMPI_Win_lock(lock_type, rank, assert, win);
}

int MPI_Win_unlock(int rank, MPI_Win win)
{
    const struct tryst_member *member = enter(win, rank);
    return member ? leave(member, __func__, tryst_window_unlock(member->window, member->rank))
                  : PMPI_Win_unlock(rank, win);
}

#endif

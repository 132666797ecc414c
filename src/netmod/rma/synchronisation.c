/* The synchronisation calls, after MPICH's binding has checked their arguments. */
#include "netmod/mpich/errors.h"
#include "rma/epoch.h"

int tryst_Win_fence(int asserted, MPIR_Win *window)
{
    return tryst_window_fence(window->tryst, !(asserted & MPI_MODE_NOPRECEDE),
                              !(asserted & MPI_MODE_NOSUCCEED));
}

typedef int epoch_call(struct tryst_window *window, const int *ranks, size_t count,
                       bool is_unchecked);

static int open_epoch(epoch_call *open, MPIR_Group *group, int asserted, MPIR_Win *window)
{
    size_t count = (size_t) group->size;
    int *places = tryst_alloc((2 * count + 1) * sizeof *places), *ranks = places + count;
    MPIR_Group *all;
    for (size_t i = 0; i < count; i++)
        places[i] = (int) i;
    int mpi_errno = MPIR_Comm_group_impl(window->comm_ptr, &all);
    if (!mpi_errno) {
        mpi_errno = MPIR_Group_translate_ranks_impl(group, group->size, places, all, ranks);
        MPIR_Group_free_impl(all);
    }
    for (size_t i = 0; i < count && !mpi_errno; i++)
        if (ranks[i] == MPI_UNDEFINED) {
            tryst_fail("rank %zu of the group is no member of the window. Check the group", i);
            mpi_errno = tryst_mpi_error(MPI_ERR_GROUP);
        }
    if (!mpi_errno)
        mpi_errno = open(window->tryst, ranks, count, asserted & MPI_MODE_NOCHECK);
    tryst_free(places);
    return mpi_errno;
}

int tryst_Win_post(MPIR_Group *group, int asserted, MPIR_Win *window)
{
    return open_epoch(tryst_window_post, group, asserted, window);
}

int tryst_Win_start(MPIR_Group *group, int asserted, MPIR_Win *window)
{
    return open_epoch(tryst_window_start, group, asserted, window);
}

int tryst_Win_complete(MPIR_Win *window)
{
    return tryst_window_complete(window->tryst);
}

int tryst_Win_wait(MPIR_Win *window)
{
    return tryst_window_end_exposure(window->tryst, nullptr);
}

int tryst_Win_test(MPIR_Win *window, int *flag)
{
    bool has_ended = false;
    int mpi_errno = tryst_window_end_exposure(window->tryst, &has_ended);
    *flag = has_ended;
    return mpi_errno;
}

int tryst_Win_lock(int lock_type, int rank, int asserted, MPIR_Win *window)
{
    return tryst_window_lock(window->tryst, (unsigned) rank, lock_type == MPI_LOCK_EXCLUSIVE,
                             asserted & MPI_MODE_NOCHECK);
}

int tryst_Win_unlock(int rank, MPIR_Win *window)
{
    return tryst_window_unlock(window->tryst, (unsigned) rank);
}

int tryst_Win_lock_all(int asserted, MPIR_Win *window)
{
    return tryst_window_lock_all(window->tryst, asserted & MPI_MODE_NOCHECK);
}

int tryst_Win_unlock_all(MPIR_Win *window)
{
    return tryst_window_unlock_all(window->tryst);
}

int tryst_Win_flush(int rank, MPIR_Win *window)
{
    return tryst_window_flush(window->tryst, (unsigned) rank, false);
}

int tryst_Win_flush_local(int rank, MPIR_Win *window)
{
    return tryst_window_flush(window->tryst, (unsigned) rank, true);
}

int tryst_Win_flush_all(MPIR_Win *window)
{
    return tryst_window_flush_all(window->tryst, false);
}

int tryst_Win_flush_local_all(MPIR_Win *window)
{
    return tryst_window_flush_all(window->tryst, true);
}

int tryst_Win_sync(MPIR_Win *window)
{
    return tryst_window_sync(window->tryst);
}

/* Gives ch3's windows, which the tcp netmod uses, their memory. */
#include "netmod/mpich/window_memory.h"

/* One for the ranks of a node. */
struct window_table {
    MPIDI_CH3I_SHM_MUTEX accumulate_mutex;
    alignas(TRYST_LINE) MPIDI_Win_basic_info_t ranks[];
};

/* Tells all ranks of each one's part, or that one has failed; the window is then freed. */
static int finish_window(MPIR_Win **window_pointer, int mpi_errno)
{
    MPIR_Win *window = *window_pointer;
    MPIR_Comm *comm = window->comm_ptr, *node = comm->node_comm;
    size_t size = (size_t) comm->local_size * sizeof(MPIDI_Win_basic_info_t);
    struct window_table *table = nullptr;
    if (node) {
        window->info_shm_segment_len = (MPI_Aint) (sizeof *table + size);
        window->info_shm_base_addr = table =
            tryst_node_share(node, sizeof *table + size, TRYST_LINE, &mpi_errno);
    }
    MPIDI_Win_basic_info_t *ranks = window->basic_info_table = MPL_malloc(size, MPL_MEM_RMA);
    if (!ranks)
        tryst_fatal("out of memory for a window. Raise the limit, or run fewer ranks a node.");
    ranks[comm->rank] = (MPIDI_Win_basic_info_t){window->base, window->size, window->disp_unit,
                                                 mpi_errno ? MPI_WIN_NULL : window->handle};
    tryst_keep_first(&mpi_errno, tryst_gather_entries(ranks, sizeof *ranks, comm));
    for (int rank = 0; !mpi_errno && rank < comm->local_size; rank++)
        if (ranks[rank].win_handle == MPI_WIN_NULL)
            mpi_errno = tryst_member_has_failed(rank);
    if (mpi_errno) {
        MPID_Win_free(window_pointer);
        return mpi_errno;
    }
    if (!table)
        return MPI_SUCCESS;
    if (node->rank == 0) {
        memcpy(table->ranks, ranks, size);
        MPL_proc_mutex_create(&table->accumulate_mutex, &mpi_errno);
    }
    MPL_free(ranks);
    window->basic_info_table = table->ranks;
    window->shm_mutex = &table->accumulate_mutex;
    return MPIR_Barrier(node, 0);
}

static int gather_info(void *base, MPI_Aint size, int unit, MPIR_Info *info, MPIR_Comm *comm,
                       MPIR_Win **window)
{
    (void) base, (void) size, (void) unit, (void) info, (void) comm; /* the window has them */
    return finish_window(window, MPI_SUCCESS);
}

static int allocate(MPI_Aint size, int unit, MPIR_Info *info, MPIR_Comm *parent, void *base_pointer,
                    MPIR_Win **window_pointer)
{
    (void) size, (void) unit, (void) parent;
    MPIR_Win *window = *window_pointer;
    int mpi_errno = tryst_window_memory_allocate(window, info);
    if (window->shm_allocated)
        tryst_keep_first(&mpi_errno, MPIDI_CH3I_SHM_Wins_append(&shm_wins_list, window));
    *(void **) base_pointer = window->base;
    return finish_window(window_pointer, mpi_errno);
}

static int free_window(MPIR_Win **window_pointer)
{
    MPIR_Win *window = *window_pointer;
    struct window_table *table = window->info_shm_base_addr;
    if (window->create_flavor == MPI_WIN_FLAVOR_CREATE) { /* it may lie in another's memory */
        MPL_free(window->shm_base_addrs);
    } else if (window->shm_allocated) {
        tryst_window_memory_free(window);
        MPIDI_CH3I_SHM_Wins_unlink(&shm_wins_list, window);
    }
    if (!table)
        return MPI_SUCCESS;
    if (window->basic_info_table == table->ranks)
        window->basic_info_table = nullptr;
    tryst_node_release(table, (size_t) window->info_shm_segment_len);
    return MPI_SUCCESS;
}

void tryst_window_memory_install(void)
{
    MPIDI_CH3U_Win_fns.allocate = MPIDI_CH3U_Win_fns.allocate_shared = allocate;
    MPIDI_CH3U_Win_fns.gather_info = gather_info;
    MPIDI_CH3U_Win_hooks.win_free = free_window;
}

/* The memory of ch3's windows, and of MPI_Alloc_mem.
 *
 * A rank that fails takes every collective step all the same, so that all return an error. */
#include "netmod/mpich/errors.h"
#include "rma/layout.h"
#include "transport/shm/pool.h"

#define ALIGNMENT_KEY "mpi_minimum_memory_alignment"

/* One for the ranks of a node. */
struct window_table {
    MPIDI_CH3I_SHM_MUTEX accumulate_mutex;
    _Alignas(TRYST_LINE) MPIDI_Win_basic_info_t ranks[];
};

static struct tryst_pool pool;

static bool read_alignment(MPIR_Info *info, size_t *alignment)
{
    char text[MPI_MAX_INFO_VAL + 1];
    int found = FALSE;
    *alignment = _Alignof(max_align_t);
    size_t wanted;
    if (!info || MPIR_Info_get_impl(info, ALIGNMENT_KEY, MPI_MAX_INFO_VAL, text, &found) || !found)
        return true;
    if (!tryst_read_size(text, &wanted) || !wanted || wanted & (wanted - 1))
        return tryst_fail(ALIGNMENT_KEY " is \"%s\". Use a power of two, as in 4096 or 64k", text);
    *alignment = tryst_max(*alignment, wanted);
    return true;
}

static void *alloc_private(size_t size, size_t alignment)
{
    return alignment == _Alignof(max_align_t)
               ? MPL_malloc(size, MPL_MEM_USER)
               : MPL_aligned_alloc(alignment, tryst_round_up(tryst_max(size, 1), alignment),
                                   MPL_MEM_USER);
}

void *tryst_alloc_mem(MPI_Aint size, MPIR_Info *info)
{
    size_t alignment;
    if (read_alignment(info, &alignment))
        return alloc_private((size_t) size, alignment);
    fprintf(stderr, "Tryst: %s.\n", tryst_error()); /* MPICH's error will not say */
    return NULL;
}

/* Keeps the first. */
static void note(int *mpi_errno, int outcome)
{
    *mpi_errno = *mpi_errno ? *mpi_errno : outcome;
}

static void *share(MPIR_Comm *node, size_t size, size_t alignment, int *mpi_errno)
{
    struct tryst_block_name name = {.segment = -1};
    void *block = node->rank == 0 ? tryst_pool_alloc(&pool, size, alignment, &name) : NULL;
    if (node->rank == 0 && !block)
        note(mpi_errno, tryst_mpi_error(MPI_ERR_NO_MEM));
    note(mpi_errno, MPIR_Bcast(&name, sizeof name, TRYST_BYTE, 0, node, 0));
    if (node->rank > 0 && name.segment >= 0 && !(block = tryst_pool_attach(&pool, &name)))
        note(mpi_errno, tryst_mpi_error(MPI_ERR_NO_MEM));
    return block;
}

static int gather(void *table, size_t entry_size, MPIR_Comm *comm)
{
    return MPIR_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, table, (MPI_Aint) entry_size,
                          TRYST_BYTE, comm, 0);
}

/* Tells all ranks of each one's part, or that one has failed; the window is then freed. */
static int finish_window(MPIR_Win **window_pointer, int mpi_errno)
{
    MPIR_Win *window = *window_pointer;
    MPIR_Comm *comm = window->comm_ptr, *node = comm->node_comm;
    size_t size = (size_t) comm->local_size * sizeof(MPIDI_Win_basic_info_t);
    struct window_table *table = NULL;
    if (node) {
        window->info_shm_segment_len = (MPI_Aint) (sizeof *table + size);
        window->info_shm_base_addr = table =
            share(node, sizeof *table + size, TRYST_LINE, &mpi_errno);
    }
    MPIDI_Win_basic_info_t *ranks = window->basic_info_table = MPL_malloc(size, MPL_MEM_RMA);
    if (!ranks)
        tryst_fatal("out of memory for a window. Raise the limit, or run fewer ranks a node.");
    ranks[comm->rank] = (MPIDI_Win_basic_info_t){window->base, window->size, window->disp_unit,
                                                 mpi_errno ? MPI_WIN_NULL : window->handle};
    note(&mpi_errno, gather(ranks, sizeof *ranks, comm));
    for (int rank = 0; !mpi_errno && rank < comm->local_size; rank++)
        if (ranks[rank].win_handle == MPI_WIN_NULL) {
            tryst_fail("rank %d could not make its part of the window. See its error", rank);
            mpi_errno = tryst_mpi_error(MPI_ERR_NO_MEM);
        }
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

static int allocate_for_node(MPIR_Win *window, size_t alignment, int mpi_errno)
{
    MPIR_Comm *node = window->comm_ptr->node_comm;
    bool apart = window->info_args.alloc_shared_noncontig;
    struct tryst_window_part *parts = tryst_alloc_zeroed((size_t) node->local_size * sizeof *parts);
    parts[node->rank] = (struct tryst_window_part){
        (size_t) window->size,
        tryst_max(alignment, apart ? (size_t) sysconf(_SC_PAGESIZE) : TRYST_LINE),
        apart || window->create_flavor == MPI_WIN_FLAVOR_ALLOCATE, 0};
    note(&mpi_errno, gather(parts, sizeof *parts, node));
    struct tryst_window_part whole = tryst_window_lay_out(parts, (size_t) node->local_size);
    char *block = whole.size ? share(node, whole.size, whole.alignment, &mpi_errno) : NULL;

    window->shm_allocated = TRUE;
    window->shm_base_addr = block;
    window->shm_segment_len = (MPI_Aint) whole.size;
    window->shm_base_addrs = tryst_alloc_zeroed((size_t) node->local_size * sizeof(void *));
    for (int i = 0; block && i < node->local_size; i++)
        window->shm_base_addrs[i] =
            parts[i].offset == TRYST_NO_OFFSET ? NULL : block + parts[i].offset;
    window->base = window->shm_base_addrs[node->rank];
    tryst_free(parts);
    note(&mpi_errno, MPIDI_CH3I_SHM_Wins_append(&shm_wins_list, window));
    return mpi_errno;
}

static int allocate(MPI_Aint size, int unit, MPIR_Info *info, MPIR_Comm *parent, void *base_pointer,
                    MPIR_Win **window_pointer)
{
    (void) unit, (void) parent;
    MPIR_Win *window = *window_pointer;
    MPIR_Comm *comm = window->comm_ptr, *node = comm->node_comm;
    bool must_share = window->create_flavor == MPI_WIN_FLAVOR_SHARED;
    size_t alignment;
    int mpi_errno =
        read_alignment(info, &alignment) ? MPI_SUCCESS : tryst_mpi_error(MPI_ERR_INFO_VALUE);
    window->base = NULL;
    if (must_share && (node ? node->local_size : 1) < comm->local_size) {
        tryst_fail("the ranks of a shared window are on several nodes. Split the communicator by "
                   "MPI_COMM_TYPE_SHARED");
        mpi_errno = tryst_mpi_error(MPI_ERR_OTHER);
    } else if (node && (must_share || window->info_args.alloc_shm)) {
        mpi_errno = allocate_for_node(window, alignment, mpi_errno);
    } else if (size > 0 && !(window->base = alloc_private((size_t) size, alignment))) {
        tryst_fail("out of memory for a window of %lld bytes. Raise the limit, or check the size",
                   (long long) size);
        mpi_errno = tryst_mpi_error(MPI_ERR_NO_MEM);
    }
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
        tryst_free(window->shm_base_addrs);
        MPIDI_CH3I_SHM_Wins_unlink(&shm_wins_list, window);
    }
    if (window->shm_base_addr)
        tryst_pool_release(&pool, window->shm_base_addr, (size_t) window->shm_segment_len);
    if (!table)
        return MPI_SUCCESS;
    if (window->basic_info_table == table->ranks)
        window->basic_info_table = NULL;
    tryst_pool_release(&pool, table, (size_t) window->info_shm_segment_len);
    return MPI_SUCCESS;
}

void tryst_window_memory_install(void)
{
    MPIDI_CH3U_Win_fns.allocate = MPIDI_CH3U_Win_fns.allocate_shared = allocate;
    MPIDI_CH3U_Win_fns.gather_info = gather_info;
    MPIDI_CH3U_Win_hooks.win_free = free_window;
}

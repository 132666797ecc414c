#include "window_memory.h"

#include "rma/layout.h"
#include "transport/shm/pool.h"

#define ALIGNMENT_KEY "mpi_minimum_memory_alignment"

static struct tryst_pool pool;

static bool read_alignment(MPIR_Info *info, size_t *alignment)
{
    char text[MPI_MAX_INFO_VAL + 1];
    int found = FALSE;
    *alignment = alignof(max_align_t);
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
    return alignment == alignof(max_align_t)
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
    return nullptr;
}

void *tryst_node_share(MPIR_Comm *node, size_t size, size_t alignment, int *mpi_errno)
{
    struct tryst_block_name name = {.segment = -1};
    void *block = node->rank == 0 ? tryst_pool_alloc(&pool, size, alignment, &name) : nullptr;
    if (node->rank == 0 && !block)
        tryst_keep_first(mpi_errno, tryst_mpi_error(MPI_ERR_NO_MEM));
    tryst_keep_first(mpi_errno, MPIR_Bcast(&name, sizeof name, TRYST_BYTE, 0, node, 0));
    if (node->rank > 0 && name.segment >= 0 && !(block = tryst_pool_attach(&pool, &name)))
        tryst_keep_first(mpi_errno, tryst_mpi_error(MPI_ERR_NO_MEM));
    return block;
}

void tryst_node_release(void *block, size_t size)
{
    tryst_pool_release(&pool, block, size);
}

int tryst_gather_entries(void *table, size_t entry_size, MPIR_Comm *comm)
{
    return MPIR_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, table, (MPI_Aint) entry_size,
                          TRYST_BYTE, comm, 0);
}

int tryst_member_has_failed(int rank)
{
    tryst_fail("rank %d could not make its part of the window. See its error", rank);
    return tryst_mpi_error(MPI_ERR_NO_MEM);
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
    tryst_keep_first(&mpi_errno, tryst_gather_entries(parts, sizeof *parts, node));
    struct tryst_window_part whole = tryst_window_lay_out(parts, (size_t) node->local_size);
    char *block =
        whole.size ? tryst_node_share(node, whole.size, whole.alignment, &mpi_errno) : nullptr;

    window->shm_allocated = TRUE;
    window->shm_base_addr = block;
    window->shm_segment_len = (MPI_Aint) whole.size;
    window->shm_base_addrs = tryst_alloc_zeroed((size_t) node->local_size * sizeof(void *));
    for (int i = 0; block && i < node->local_size; i++)
        window->shm_base_addrs[i] =
            parts[i].offset == TRYST_NO_OFFSET ? nullptr : block + parts[i].offset;
    window->base = window->shm_base_addrs[node->rank];
    tryst_free(parts);
    return mpi_errno;
}

int tryst_window_memory_allocate(MPIR_Win *window, MPIR_Info *info)
{
    MPI_Aint size = window->size;
    MPIR_Comm *comm = window->comm_ptr, *node = comm->node_comm;
    bool must_share = window->create_flavor == MPI_WIN_FLAVOR_SHARED;
    size_t alignment;
    int mpi_errno =
        read_alignment(info, &alignment) ? MPI_SUCCESS : tryst_mpi_error(MPI_ERR_INFO_VALUE);
    window->base = nullptr;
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
    return mpi_errno;
}

void tryst_window_memory_free(MPIR_Win *window)
{
    tryst_free(window->shm_base_addrs);
    if (window->shm_base_addr)
        tryst_node_release(window->shm_base_addr, (size_t) window->shm_segment_len);
}

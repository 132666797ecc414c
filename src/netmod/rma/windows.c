/* Makes and frees windows. They need no communicator of their own: their collective steps are those
 * of the call that makes them, and all later ones are their own messages. */
#include "callbacks.h"
#include "netmod/mpich/window_memory.h"
#include "rma/epoch.h"

#define NO_NUMBER UINT32_MAX /* in the entry of a rank that has failed */

static void hold_comm(MPIR_Comm *comm)
{
    if (HANDLE_IS_BUILTIN(comm->handle))
        return;
    MPIR_Comm_add_ref(comm);
    comm->dev.tryst.windows++;
}

static int release_comm(MPIR_Comm *comm)
{
    if (HANDLE_IS_BUILTIN(comm->handle))
        return MPI_SUCCESS;
    comm->dev.tryst.windows--;
    return MPIR_Comm_release(comm);
}

static bool is_allocated(const MPIR_Win *window)
{
    return window->create_flavor == MPI_WIN_FLAVOR_ALLOCATE ||
           window->create_flavor == MPI_WIN_FLAVOR_SHARED;
}

static MPIR_Win *create_object(int flavor, void *base, MPI_Aint size, int unit, MPIR_Comm *comm)
{
    MPIR_Win *window = MPIR_Handle_obj_alloc(&MPIR_Win_mem);
    if (!window)
        tryst_fatal("out of memory for a window. Raise the limit, or free some.");
    *window = (MPIR_Win){.handle = window->handle,
                         .base = base,
                         .size = size,
                         .disp_unit = unit,
                         .comm_ptr = comm,
                         .create_flavor = flavor,
                         .model = MPI_WIN_UNIFIED};
    window->info_args = (struct MPIDI_Win_info_args){.accumulate_ordering =
                                                         MPIDI_ACC_ORDER_RAR | MPIDI_ACC_ORDER_RAW |
                                                         MPIDI_ACC_ORDER_WAR | MPIDI_ACC_ORDER_WAW,
                                                     .accumulate_ops = MPIDI_ACC_OPS_SAME_OP_NO_OP,
                                                     .alloc_shm = is_allocated(window)};
    window->tryst = tryst_window_create(tryst_all_windows(), window, (unsigned) comm->local_size,
                                        (unsigned) comm->rank, flavor == MPI_WIN_FLAVOR_DYNAMIC);
    window->tryst->attached.covers_all = tryst_settings()->unattached;
    MPIR_Object_set_ref(window, 1);
    hold_comm(comm);
    return window;
}

static int destroy_object(MPIR_Win *window)
{
    MPIR_Comm *comm = window->comm_ptr;
    tryst_window_destroy(window->tryst);
    if (window->info_shm_base_addr)
        tryst_node_release(window->info_shm_base_addr, (size_t) window->info_shm_segment_len);
    if (is_allocated(window) && !window->shm_allocated)
        MPL_free(window->base);
    tryst_window_memory_free(window);
    MPIR_Object_set_ref(window, 0);
    MPIR_Handle_obj_free(&MPIR_Win_mem, window);
    return release_comm(comm);
}

static void share_controls(MPIR_Win *window, int *mpi_errno)
{
    MPIR_Comm *node = window->comm_ptr->node_comm;
    size_t size = (size_t) node->local_size * sizeof(struct tryst_window_control);
    struct tryst_window_control *controls = tryst_node_share(node, size, TRYST_APART, mpi_errno);
    window->info_shm_base_addr = controls;
    window->info_shm_segment_len = (MPI_Aint) size;
    if (controls)
        controls[node->rank].base = (uintptr_t) window->base;
}

/* Tells all ranks of each one's part, or that one has failed. */
static int exchange_entries(MPIR_Win *window, int mpi_errno)
{
    MPIR_Comm *comm = window->comm_ptr;
    struct tryst_window_entry *entries = tryst_alloc((size_t) comm->local_size * sizeof *entries);
    entries[comm->rank] =
        (struct tryst_window_entry){(uint64_t) window->size, (uint32_t) window->disp_unit,
                                    mpi_errno ? NO_NUMBER : window->tryst->number};
    tryst_keep_first(&mpi_errno, tryst_gather_entries(entries, sizeof *entries, comm));
    for (int rank = 0; !mpi_errno && rank < comm->local_size; rank++)
        if (entries[rank].number == NO_NUMBER)
            mpi_errno = tryst_member_has_failed(rank);
    if (mpi_errno)
        tryst_free(entries);
    else
        tryst_window_set_entries(window->tryst, entries);
    return mpi_errno;
}

static void add_neighbours(MPIR_Win *window)
{
    MPIR_Comm *comm = window->comm_ptr;
    struct tryst_window_control *controls = window->info_shm_base_addr;
    for (int rank = 0; rank < comm->local_size; rank++) {
        int local = controls ? MPIR_Get_intranode_rank(comm, rank) : -1;
        struct tryst_window_control *control = local < 0 ? nullptr : &controls[local];
        if (rank == comm->rank)
            tryst_window_add_neighbour(window->tryst, (unsigned) rank, control, true, window->base);
        else if (control)
            tryst_window_add_neighbour(
                window->tryst, (unsigned) rank, control, window->shm_allocated,
                window->shm_allocated ? window->shm_base_addrs[local] : nullptr);
    }
}

/* For an allocated window, `base` is where its address goes. */
static int create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, MPIR_Info *info,
                  MPIR_Comm *comm, MPIR_Win **made)
{
    if (comm->revoked)
        return tryst_revoked_error();
    if (comm->comm_kind != MPIR_COMM_KIND__INTRACOMM) {
        tryst_fail("a window needs an intracommunicator. Call MPI_Intercomm_merge first");
        return tryst_mpi_error(MPI_ERR_COMM);
    }
    MPIR_Win *window = create_object(flavor, base, size, (int) unit, comm);
    int mpi_errno = MPID_Win_set_info(window, info);
    if (unit > INT_MAX) {
        tryst_fail("the displacement unit is over %d. Use a smaller one", INT_MAX);
        mpi_errno = tryst_mpi_error(MPI_ERR_DISP);
    }
    if (is_allocated(window)) {
        tryst_keep_first(&mpi_errno, tryst_window_memory_allocate(window, info));
        *(void **) base = window->base;
    }
    if (comm->node_comm)
        share_controls(window, &mpi_errno);
    if ((mpi_errno = exchange_entries(window, mpi_errno))) {
        destroy_object(window);
        return mpi_errno;
    }
    add_neighbours(window);
    tryst_window_open(window->tryst);
    *made = window;
    return MPI_SUCCESS;
}

int tryst_Win_create(void *base, MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                     MPIR_Win **window)
{
    return create(MPI_WIN_FLAVOR_CREATE, base, size, unit, info, comm, window);
}

int tryst_Win_allocate(MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm, void *base,
                       MPIR_Win **window)
{
    return create(MPI_WIN_FLAVOR_ALLOCATE, base, size, unit, info, comm, window);
}

int tryst_Win_allocate_shared(MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                              void *base, MPIR_Win **window)
{
    return create(MPI_WIN_FLAVOR_SHARED, base, size, unit, info, comm, window);
}

int tryst_Win_create_dynamic(MPIR_Info *info, MPIR_Comm *comm, MPIR_Win **window)
{
    return create(MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, comm, window);
}

int tryst_Win_free(MPIR_Win **window)
{
    int mpi_errno = tryst_window_close((*window)->tryst);
    return mpi_errno ? mpi_errno : destroy_object(*window);
}

static const struct tryst_member *mapped_member(const struct tryst_window *window, unsigned rank)
{
    const struct tryst_member *member = window->members[rank];
    return member && member->is_mapped ? member : nullptr;
}

/* MPI_PROC_NULL asks for the first part that is not empty. */
int tryst_Win_shared_query(MPIR_Win *window, int rank, MPI_Aint *size, int *unit, void *base)
{
    const struct tryst_member *member =
        rank == MPI_PROC_NULL ? nullptr : mapped_member(window->tryst, (unsigned) rank);
    for (unsigned other = 0; rank == MPI_PROC_NULL && !member && other < window->tryst->ranks;
         other++)
        if (tryst_window_entry_of(window->tryst, other).size)
            member = mapped_member(window->tryst, other);
    *size = member ? (MPI_Aint) member->entry.size : 0;
    *unit = member ? (int) member->entry.unit : 0;
    *(void **) base = member ? member->base : nullptr;
    return MPI_SUCCESS;
}

static int check_dynamic(const MPIR_Win *window)
{
    if (window->tryst->is_dynamic)
        return MPI_SUCCESS;
    tryst_fail("only a dynamic window has memory attached. Use MPI_Win_create_dynamic");
    return tryst_mpi_error(MPI_ERR_RMA_FLAVOR);
}

int tryst_Win_attach(MPIR_Win *window, void *base, MPI_Aint size)
{
    int mpi_errno = check_dynamic(window);
    if (!mpi_errno)
        tryst_attached_add(&window->tryst->attached, (uintptr_t) base, (size_t) size);
    return mpi_errno;
}

/* Memory that is not attached is no error: MPICH's binding passes over what is empty. */
int tryst_Win_detach(MPIR_Win *window, const void *base)
{
    int mpi_errno = check_dynamic(window);
    if (!mpi_errno)
        tryst_attached_remove(&window->tryst->attached, (uintptr_t) base);
    return mpi_errno;
}

#include "completion.h"

#include "calls.h"

int tryst_complete_slowly(MPIR_Request *request, MPI_Status *status)
{
    int mpi_errno = MPIR_Wait(request, status);
    if (mpi_errno)
        MPIR_Request_free(request);
    else
        tryst_request_release(request);
    return mpi_errno;
}

/* The bindings for Fortran may have to hear of each completion. */
static inline bool is_on(void)
{
    return tryst_is_running() && !MPII_Request_watcher;
}

/* The send, receive or collective behind a handle, which may be a persistent request's; else NULL.
 */
static inline MPIR_Request *transfer_of(MPI_Request handle, MPIR_Request **persistent)
{
    MPIR_Request *request = nullptr;
    *persistent = nullptr;
    if (HANDLE_GET_MPI_KIND(handle) == MPIR_REQUEST)
        MPIR_Request_get_ptr(handle, request);
    if (!request || request->kind == MPIR_REQUEST_KIND__SEND ||
        request->kind == MPIR_REQUEST_KIND__RECV)
        return request;
    if (request->kind == MPIR_REQUEST_KIND__COLL)
        return tryst_is_own_collective(request) ? request : nullptr;
    if (request->kind != MPIR_REQUEST_KIND__PREQUEST_SEND &&
        request->kind != MPIR_REQUEST_KIND__PREQUEST_RECV)
        return nullptr;
    *persistent = request;
    request = request->u.persist.real_request;
    return request && (*persistent)->cc_ptr == &request->cc ? request
                                                            : nullptr; /* or it is buffered */
}

static inline void finish(MPI_Request *handle, MPIR_Request *request, MPIR_Request *persistent,
                          MPI_Status *status)
{
    if (persistent) {
        persistent->cc_ptr = &persistent->cc;
        MPIR_cc_set(&persistent->cc, 0);
        persistent->u.persist.real_request = nullptr;
    } else {
        *handle = MPI_REQUEST_NULL;
    }
    tryst_finish(request, status);
}

int tryst_mpi_wait(MPI_Request *handle, MPI_Status *status)
{
    MPIR_Request *persistent, *request;
    if (unlikely(!is_on() || !handle || !status || !(request = transfer_of(*handle, &persistent))))
        return PMPI_Wait(handle, status);
    tryst_call_enter();
    bool is_over = tryst_succeeds_soon(request);
    if (is_over)
        finish(handle, request, persistent, status);
    tryst_call_leave(nullptr, nullptr, MPI_SUCCESS);
    return is_over ? MPI_SUCCESS : PMPI_Wait(handle, status);
}

int tryst_mpi_test(MPI_Request *handle, int *flag, MPI_Status *status)
{
    MPIR_Request *persistent, *request;
    if (unlikely(!is_on() || MPIR_CVAR_ENABLE_FT || !handle || !flag || !status ||
                 !(request = transfer_of(*handle, &persistent))))
        return PMPI_Test(handle, flag, status);
    tryst_call_enter();
    MPIR_Comm *comm = request->comm;
    int mpi_errno = MPIR_cc_is_complete(&request->cc) ? MPI_SUCCESS : MPID_Progress_test(nullptr);
    bool has_failed = !mpi_errno && MPIR_cc_is_complete(&request->cc) && request->status.MPI_ERROR;
    *flag = !mpi_errno && tryst_has_succeeded(request);
    if (*flag)
        finish(handle, request, persistent, status);
    mpi_errno = tryst_call_leave(comm, "MPI_Test", mpi_errno);
    return has_failed ? PMPI_Test(handle, flag, status) : mpi_errno;
}

/* A generalized request among them may need its own calls before the others can end. */
static inline bool are_transfers(int count, const MPI_Request *handles)
{
    MPIR_Request *persistent;
    for (int i = 0; i < count; i++)
        if (!transfer_of(handles[i], &persistent) && handles[i] != MPI_REQUEST_NULL)
            return false;
    return true;
}

/* Each is finished while the later ones are under way. MPICH takes over from the first that fails
 * or takes long. */
int tryst_mpi_waitall(int count, MPI_Request *handles, MPI_Status *statuses)
{
    if (unlikely(!is_on() || count <= 0 || !handles || !statuses || !are_transfers(count, handles)))
        return PMPI_Waitall(count, handles, statuses);
    size_t step = statuses != MPI_STATUSES_IGNORE;
    tryst_call_enter();
    for (; count; count--, handles++, statuses += step) {
        MPIR_Request *persistent, *request = transfer_of(*handles, &persistent);
        if (request && !tryst_succeeds_soon(request))
            break;
        if (request)
            finish(handles, request, persistent, statuses);
        else
            MPIR_Status_set_empty(statuses);
        if (step)
            statuses->MPI_ERROR = MPI_SUCCESS;
    }
    tryst_call_leave(nullptr, nullptr, MPI_SUCCESS);
    return count ? PMPI_Waitall(count, handles, statuses) : MPI_SUCCESS;
}

int tryst_mpi_start(MPI_Request *handle)
{
    MPIR_Request *persistent = nullptr;
    if (is_on() && handle)
        transfer_of(*handle, &persistent);
    if (unlikely(!persistent || persistent->u.persist.real_request))
        return PMPI_Start(handle);
    tryst_call_enter();
    return tryst_call_leave(persistent->comm, "MPI_Start", MPID_Startall(1, &persistent));
}

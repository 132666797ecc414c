/* The end of a send or a receive that the user waits for. */
#ifndef TRYST_NETMOD_COMPLETION_H
#define TRYST_NETMOD_COMPLETION_H

#include "netmod/mpich/request.h"
#include "netmod/progress/loop.h"

/* Waits as MPICH does, and frees the request. */
int tryst_complete_slowly(MPIR_Request *request, MPI_Status *status);

static inline bool tryst_has_succeeded(const MPIR_Request *request)
{
    return MPIR_cc_is_complete(&request->cc) && !request->status.MPI_ERROR;
}

/* False if it has failed, or takes long. */
static inline bool tryst_succeeds_soon(const MPIR_Request *request)
{
    if (!MPIR_cc_is_complete(&request->cc))
        tryst_progress_briefly(request);
    return tryst_has_succeeded(request);
}

/* For one that has succeeded. */
static inline void tryst_finish(MPIR_Request *request, MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE && request->kind == MPIR_REQUEST_KIND__RECV) {
        MPIR_Request_extract_status(request, status);
    } else if (status != MPI_STATUS_IGNORE) {
        MPIR_STATUS_SET_CANCEL_BIT(*status, MPIR_STATUS_GET_CANCEL_BIT(request->status));
    }
    tryst_request_release(request);
}

static inline int tryst_complete(MPIR_Request *request, MPI_Status *status)
{
    if (unlikely(!tryst_succeeds_soon(request)))
        return tryst_complete_slowly(request, status);
    tryst_finish(request, status);
    return MPI_SUCCESS;
}

#endif

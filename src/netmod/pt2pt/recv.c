#include "recv.h"

#include "arrival.h"
#include "calls.h"
#include "completion.h"
#include "send.h"

#define INLINE [[gnu::always_inline]] static inline

/* With a count of 0, MPICH lets any handle through. */
INLINE void set_buffer(MPIR_Request *request, void *data, MPI_Aint count, MPI_Datatype type)
{
    tryst_request_set_buffer(request, data, count, count ? type : TRYST_BYTE);
}

/* An error is the request's, for the call that completes it. */
static void claim(MPIR_Request *message)
{
    MPIDI_VC_t *vc;
    int mpi_errno;
    switch (MPIDI_Request_get_msg_type(message)) {
    case MPIDI_REQUEST_EAGER_MSG:
        tryst_arrival_claim(message);
        break;
    case MPIDI_REQUEST_SELF_MSG:
        tryst_defer_error(MPIDI_CH3_RecvFromSelf(message, message->dev.user_buf,
                                                 message->dev.user_count, message->dev.datatype));
        break;
    default:
        MPIDI_Comm_get_vc_set_active(message->comm, message->dev.match.parts.rank, &vc);
        mpi_errno = vc->rndvRecv_fn(vc, message);
        if (mpi_errno)
            tryst_request_fail(message, mpi_errno);
    }
}

INLINE int start(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
                 int attributes, bool blocking, MPIR_Request **started)
{
    int offset = MPIR_PT2PT_ATTR_CONTEXT_OFFSET(attributes);
    struct tryst_envelope envelope = {tag, rank, comm->recvcontext_id + (uint32_t) offset};
    *started = MPIR_Request_create_null_recv(); /* MPI_Irecv reads it before any error */
    if (tryst_is_revoked(comm, tag))
        return tryst_revoked_error();
    MPIR_Request *message = tryst_queues_take_message(envelope);
    if (!message && !blocking && !offset && tryst_requests_are_exhausted())
        return tryst_refuse_request();
    MPIR_Request *request = message ? message : tryst_request_create(MPIR_REQUEST_KIND__RECV);
    *started = request;
    tryst_request_set_comm(request, comm);
    set_buffer(request, data, count, type);
    MPII_RECVQ_REMEMBER(request, rank, tag, comm->recvcontext_id, data, count);
    if (message) {
        claim(message);
    } else {
        tryst_request_hold_type(request);
        tryst_queues_post(request, envelope);
    }
    return MPI_SUCCESS;
}

int tryst_irecv(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
                int attributes, MPIR_Request **request)
{
    return start(data, count, type, rank, tag, comm, attributes, false, request);
}

INLINE int receive(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                   MPIR_Comm *comm, MPI_Status *status)
{
    MPIR_Request *request;
    int mpi_errno = start(data, count, type, rank, tag, comm, 0, true, &request);
    return mpi_errno ? mpi_errno : tryst_complete(request, status);
}

int tryst_recv(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
               int attributes, MPI_Status *status, MPIR_Request **request)
{
    *request = nullptr;
    return attributes ? tryst_irecv(data, count, type, rank, tag, comm, attributes, request)
                      : receive(data, count, type, rank, tag, comm, status);
}

int tryst_imrecv(void *data, MPI_Aint count, MPI_Datatype type, MPIR_Request *message,
                 MPIR_Request **request)
{
    *request = message;
    message->kind = MPIR_REQUEST_KIND__RECV;
    set_buffer(message, data, count, type);
    MPII_RECVQ_REMEMBER(message, message->status.MPI_SOURCE, message->status.MPI_TAG,
                        message->comm->recvcontext_id, data, count);
    claim(message);
    return MPI_SUCCESS;
}

int tryst_mpi_recv(void *data, int count, MPI_Datatype user_type, int rank, int tag,
                   MPI_Comm handle, MPI_Status *status)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    MPI_Datatype type = tryst_plain_type(data, count, user_type);
    if (unlikely(!comm || !HANDLE_IS_BUILTIN(type) || !tryst_is_plain_source(comm, rank, tag) ||
                 !status))
        return PMPI_Recv(data, count, user_type, rank, tag, handle, status);
    tryst_call_enter();
    return tryst_call_leave(comm, "MPI_Recv", receive(data, count, type, rank, tag, comm, status));
}

int tryst_mpi_irecv(void *data, int count, MPI_Datatype user_type, int rank, int tag,
                    MPI_Comm handle, MPI_Request *started)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    MPI_Datatype type = tryst_plain_type(data, count, user_type);
    MPIR_Request *request;
    if (unlikely(!comm || !HANDLE_IS_BUILTIN(type) || !tryst_is_plain_source(comm, rank, tag) ||
                 !started))
        return PMPI_Irecv(data, count, user_type, rank, tag, handle, started);
    tryst_call_enter();
    int mpi_errno = start(data, count, type, rank, tag, comm, 0, false, &request);
    *started = request->handle;
    return tryst_call_leave(comm, "MPI_Irecv", mpi_errno);
}

/* The receive is posted while the message travels. */
int tryst_mpi_sendrecv(const void *out, int out_count, MPI_Datatype user_out_type, int destination,
                       int out_tag, void *in, int in_count, MPI_Datatype user_in_type, int source,
                       int in_tag, MPI_Comm handle, MPI_Status *status)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    MPI_Datatype out_type = tryst_plain_type(out, out_count, user_out_type);
    MPI_Datatype in_type = tryst_plain_type(in, in_count, user_in_type);
    MPIR_Request *send;
    if (unlikely(!comm || !HANDLE_IS_BUILTIN(out_type) || !HANDLE_IS_BUILTIN(in_type) ||
                 !tryst_is_plain_destination(comm, destination, out_tag) ||
                 !tryst_is_plain_source(comm, source, in_tag) || !status || MPIR_CVAR_ENABLE_FT))
        return PMPI_Sendrecv(out, out_count, user_out_type, destination, out_tag, in, in_count,
                             user_in_type, source, in_tag, handle, status);
    tryst_call_enter();
    int mpi_errno = tryst_send(out, out_count, out_type, destination, out_tag, comm, 0, &send);
    if (!mpi_errno)
        mpi_errno = receive(in, in_count, in_type, source, in_tag, comm, status);
    if (send) {
        int outcome = tryst_complete(send, MPI_STATUS_IGNORE);
        mpi_errno = mpi_errno ? mpi_errno : outcome;
    }
    return tryst_call_leave(comm, "MPI_Sendrecv", mpi_errno);
}

int tryst_mpi_probe(int rank, int tag, MPI_Comm handle, MPI_Status *status)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    if (unlikely(!comm || !tryst_is_plain_source(comm, rank, tag) || !status))
        return PMPI_Probe(rank, tag, handle, status);
    tryst_call_enter();
    return tryst_call_leave(comm, "MPI_Probe", MPID_Probe(rank, tag, comm, 0, status));
}

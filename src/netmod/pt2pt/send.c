/* A message that fits one record is written at once, with no request unless the user needs one. Any
 * other goes to the peer's stream, or above the eager limit to the rendezvous. */
#include "send.h"

#include "calls.h"
#include "completion.h"
#include "netmod/mpich/datatype.h"
#include "netmod/mpich/queues.h"
#include "netmod/peer/contact.h"
#include "netmod/progress/loop.h"
#include "packet.h"
#include "pt2pt/offers.h"
#include "tryst/counters.h"

#define INLINE [[gnu::always_inline]] static inline

enum { SENDS_PER_POLL = 1024 };

/* ch3 counts its header as part of a message, and its cvars keep their meaning. */
#define COUNTED_HEADER sizeof(MPIDI_CH3_Pkt_eager_send_t)

struct message {
    const void *data;
    MPI_Aint count;
    MPI_Datatype type;
    int rank, tag;
    MPIR_Comm *comm;
    int attributes;
    int mode; /* ch3's type of request */
    bool blocking;
};

INLINE uint32_t context_of(const struct message *message)
{
    return message->comm->context_id + MPIR_PT2PT_ATTR_CONTEXT_OFFSET(message->attributes);
}

INLINE bool is_synchronous(const struct message *message)
{
    return message->mode == MPIDI_REQUEST_TYPE_SSEND;
}

INLINE uint32_t wire_context_of(const struct message *message)
{
    return context_of(message) | (is_synchronous(message) ? TRYST_SYNCHRONOUS : 0);
}

/* MPICH's own sends are never cancelled. */
INLINE bool may_be_cancelled(const struct message *message)
{
    return !message->blocking && !MPIR_PT2PT_ATTR_CONTEXT_OFFSET(message->attributes);
}

/* A request is made at once only if the receiver may have to name it. */
INLINE MPIR_Request *request_if_named(const struct message *message)
{
    return may_be_cancelled(message) || is_synchronous(message)
               ? tryst_request_create(MPIR_REQUEST_KIND__SEND)
               : nullptr;
}

INLINE void describe(MPIR_Request *request, const struct message *message)
{
    tryst_request_set_comm(request, message->comm);
    tryst_request_set_envelope(
        request, (struct tryst_envelope){message->tag, message->rank, context_of(message)});
    MPIDI_Request_set_type(request, message->mode);
    MPIDI_Request_set_msg_type(request, MPIDI_REQUEST_EAGER_MSG);
    MPII_SENDQ_REMEMBER(request, message->rank, message->tag, message->comm->recvcontext_id,
                        message->data, message->count);
}

INLINE bool is_eager(const struct message *message, const MPIDI_VC_t *vc, size_t size)
{
    int limit = vc->ready_eager_max_msg_sz;
    if (message->mode != MPIDI_REQUEST_TYPE_RSEND)
        MPIDI_CH3_GET_EAGER_THRESHOLD(&limit, message->comm, vc);
    return size + COUNTED_HEADER <= (size_t) limit || !size;
}

INLINE bool may_wait(struct tryst_peer *peer, const struct message *message, size_t size)
{
    return !message->blocking && message->mode == MPIDI_REQUEST_TYPE_SEND &&
           peer->stream.link->transport->costly_flush && tryst_packet_joins_burst(peer, size);
}

/* Returns whether it did. */
INLINE bool write_whole(struct tryst_peer *peer, const struct message *message, const void *data,
                        size_t size, MPIR_Request **request)
{
    uint64_t header[] = {
        tryst_word_with((uint32_t) message->tag, (uint32_t) message->comm->rank),
        tryst_word_with(wire_context_of(message), *request ? (uint32_t) (*request)->handle : 0)};
    static_assert(sizeof header == TRYST_SHORT_HEADER, "it is the start of a tryst_wire_message");
    enum tryst_status status =
        tryst_packet_write(peer, request, TRYST_RECORD_MESSAGE, header, sizeof header, data, size);
    if (status == TRYST_AGAIN)
        return false;
    if (*request)
        describe(*request, message);
    else if (!message->blocking)
        *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__SEND);
    if (is_synchronous(message)) {
        MPIR_cc_set(&(*request)->cc, status == TRYST_DONE ? 1 : 2);
        tryst_ack_expect(&peer->awaiting_acks, peer, *request);
    } else if (status == TRYST_DONE && may_be_cancelled(message)) {
        MPIR_cc_set(&(*request)->cc, 0);
        MPIR_Object_set_ref(*request, 1);
    }
    /* Or a rank that only sends would never serve the others. */
    if (++tryst_counters.direct_sends % SENDS_PER_POLL == 0)
        tryst_progress_poll();
    return true;
}

static void queue(struct tryst_peer *peer, const struct message *message, MPIR_Request *request,
                  struct tryst_buffer body, struct tryst_eager_plan plan, bool waiting)
{
    struct tryst_send *send = tryst_packet_prepare(peer, request, body);
    struct tryst_wire_message header = {
        .envelope = {message->tag, message->comm->rank, wire_context_of(message)},
        .request = request->handle,
        .size = body.size,
        .sample = plan.sample};
    describe(request, message);
    if (is_synchronous(message)) {
        MPIR_cc_set(&request->cc, 2);
        tryst_ack_expect(&peer->awaiting_acks, peer, request);
    }
    send->kind = TRYST_RECORD_MESSAGE;
    send->work = plan.work;
    if (plan.method == TRYST_EAGER_OFFER) {
        if (tryst_offers_make(&peer->stream, send, header,
                              tryst_eager_choice_patience(&peer->eager_choice, body.size))) {
            tryst_wake_sleeper();
            return;
        }
        plan = tryst_eager_choice_replan(&peer->eager_choice, body.size, plan);
    }
    send->past_cache = plan.method == TRYST_EAGER_PAST_CACHE;
    tryst_counters.past_cache_sends += send->past_cache;
    bool is_short = !header.sample && body.size <= TRYST_RECORD_MIN;
    tryst_packet_queue(peer, request, &header, is_short ? TRYST_SHORT_HEADER : sizeof header,
                       waiting);
}

static void send_eagerly(struct tryst_peer *peer, const struct message *message,
                         struct tryst_buffer body, bool waiting, MPIR_Request **request)
{
    struct tryst_eager_plan plan = {TRYST_EAGER_COPY, 0, nullptr};
    if (body.size >= TRYST_EAGER_CHOICE_MIN && peer->stream.link->transport->shared_memory)
        plan = tryst_eager_choice_plan(&peer->eager_choice, peer->stream.link, body.size,
                                       !body.layout && !is_synchronous(message) &&
                                           !peer->stream.offers_fail,
                                       tryst_progress_is_crowded());
    bool wants_receipts = peer->eager_choice.receipts_due == TRYST_EAGER_SAMPLES;
    if (waiting || body.layout || plan.sample || plan.method != TRYST_EAGER_COPY ||
        !write_whole(peer, message, body.base, body.size, request)) {
        if (!*request)
            *request = tryst_request_create(MPIR_REQUEST_KIND__SEND);
        queue(peer, message, *request, body, plan, waiting);
    }
    if (wants_receipts && body.size >= TRYST_EAGER_CHOICE_MIN)
        tryst_progress_poll_quickly();
}

static int send_by_rendezvous(MPIDI_VC_t *vc, const struct message *message, size_t size,
                              MPIR_Request **request)
{
    if (!*request)
        *request = tryst_request_create(MPIR_REQUEST_KIND__SEND);
    describe(*request, message);
    tryst_request_set_buffer(*request, message->data, message->count, message->type);
    return vc->rndvSend_fn(request, message->data, message->count, message->type, false,
                           (intptr_t) size, 0, message->rank, message->tag, message->comm,
                           MPIR_PT2PT_ATTR_CONTEXT_OFFSET(message->attributes));
}

static void apply_attributes(struct message *message)
{
    int earlier_error = MPIR_PT2PT_ATTR_GET_ERRFLAG(message->attributes);
    if (MPIR_PT2PT_ATTR_GET_SYNCFLAG(message->attributes))
        message->mode = MPIDI_REQUEST_TYPE_SSEND;
    if (earlier_error == MPIX_ERR_PROC_FAILED)
        MPIR_TAG_SET_PROC_FAILURE_BIT(message->tag);
    else if (earlier_error)
        MPIR_TAG_SET_ERROR_BIT(message->tag);
}

static int send_anything(struct message *message, MPIR_Request **request)
{
    MPIR_Comm *comm = message->comm;
    MPIDI_VC_t *vc;
    apply_attributes(message);
    if (may_be_cancelled(message) && tryst_requests_are_exhausted())
        return tryst_refuse_request();
    if (tryst_is_revoked(comm, message->tag))
        return tryst_revoked_error();
    if (message->rank == comm->rank && comm->comm_kind != MPIR_COMM_KIND__INTERCOMM)
        return MPIDI_Isend_self(
            message->data, message->count, message->count ? message->type : TRYST_BYTE,
            message->rank, message->tag, comm, MPIR_PT2PT_ATTR_CONTEXT_OFFSET(message->attributes),
            message->mode, request);
    MPIDI_Comm_get_vc_set_active(comm, message->rank, &vc);
    struct tryst_peer *peer = tryst_peer_of(vc);
    if (!peer)
        return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    *request = request_if_named(message);
    struct tryst_buffer body =
        tryst_datatype_open(message->data, message->count, message->type, 0, SIZE_MAX);
    size_t size = body.size;
    if (is_eager(message, vc, size)) {
        send_eagerly(peer, message, body, may_wait(peer, message, size), request);
        return MPI_SUCCESS;
    }
    tryst_datatype_close(&body);
    return send_by_rendezvous(vc, message, size, request);
}

/* Short messages of a basic type skip the tests that cannot apply to them. */
INLINE int send_message(struct message message, MPIR_Request **request)
{
    MPIR_Comm *comm = message.comm;
    MPIDI_VC_t *vc = comm->dev.vcrt->vcr_table[message.rank];
    struct tryst_peer *peer = tryst_vc_of(vc)->peer;
    size_t size = tryst_basic_size(message.count, message.type);
    if (unlikely(!HANDLE_IS_BUILTIN(message.type) || size >= TRYST_EAGER_CHOICE_MIN || !peer ||
                 message.attributes != MPIR_PT2PT_ATTR_CONTEXT_OFFSET(message.attributes) ||
                 comm->revoked || vc->state != MPIDI_VC_STATE_ACTIVE ||
                 !is_eager(&message, vc, size) ||
                 (!message.blocking && (peer->stream.link->transport->costly_flush ||
                                        tryst_requests_are_exhausted())))) {
        struct message copy = message; /* the originals stay in registers */
        MPIR_Request *made = nullptr;
        int mpi_errno = send_anything(&copy, &made);
        *request = made;
        return mpi_errno;
    }
    MPIR_Request *own = request_if_named(&message);
    if (unlikely(!write_whole(peer, &message, message.data, size, &own))) {
        struct message copy = message;
        MPIR_Request *made = own;
        send_eagerly(peer, &copy, tryst_buffer_contiguous(message.data, size), false, &made);
        own = made;
    }
    *request = own;
    return MPI_SUCCESS;
}

#define DEFINE_SEND(name, mode, blocking)                                                          \
    int name(const void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag,               \
             MPIR_Comm *comm, int attributes, MPIR_Request **request)                              \
    {                                                                                              \
        return send_message(                                                                       \
            (struct message){data, count, type, rank, tag, comm, attributes, mode, blocking},      \
            request);                                                                              \
    }

DEFINE_SEND(tryst_send, MPIDI_REQUEST_TYPE_SEND, true)
DEFINE_SEND(tryst_isend, MPIDI_REQUEST_TYPE_SEND, false)
DEFINE_SEND(tryst_ssend, MPIDI_REQUEST_TYPE_SSEND, true)
DEFINE_SEND(tryst_issend, MPIDI_REQUEST_TYPE_SSEND, false)
DEFINE_SEND(tryst_rsend, MPIDI_REQUEST_TYPE_RSEND, true)
DEFINE_SEND(tryst_irsend, MPIDI_REQUEST_TYPE_RSEND, false)

INLINE int send_and_wait(const void *data, int count, MPI_Datatype user_type, int rank, int tag,
                         MPI_Comm handle, bool synchronous)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    MPI_Datatype type = tryst_plain_type(data, count, user_type);
    MPIR_Request *request;
    if (unlikely(!comm || !HANDLE_IS_BUILTIN(type) || !tryst_is_plain_destination(comm, rank, tag)))
        return (synchronous ? PMPI_Ssend : PMPI_Send)(data, count, user_type, rank, tag, handle);
    tryst_call_enter();
    int mode = synchronous ? MPIDI_REQUEST_TYPE_SSEND : MPIDI_REQUEST_TYPE_SEND;
    int mpi_errno =
        send_message((struct message){data, count, type, rank, tag, comm, 0, mode, true}, &request);
    if (request && !mpi_errno)
        mpi_errno = tryst_complete(request, MPI_STATUS_IGNORE);
    return tryst_call_leave(comm, synchronous ? "MPI_Ssend" : "MPI_Send", mpi_errno);
}

int tryst_mpi_send(const void *data, int count, MPI_Datatype type, int rank, int tag,
                   MPI_Comm handle)
{
    return send_and_wait(data, count, type, rank, tag, handle, false);
}

int tryst_mpi_ssend(const void *data, int count, MPI_Datatype type, int rank, int tag,
                    MPI_Comm handle)
{
    return send_and_wait(data, count, type, rank, tag, handle, true);
}

int tryst_mpi_isend(const void *data, int count, MPI_Datatype user_type, int rank, int tag,
                    MPI_Comm handle, MPI_Request *started)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    MPI_Datatype type = tryst_plain_type(data, count, user_type);
    MPIR_Request *request;
    if (unlikely(!comm || !HANDLE_IS_BUILTIN(type) ||
                 !tryst_is_plain_destination(comm, rank, tag) || !started))
        return PMPI_Isend(data, count, user_type, rank, tag, handle, started);
    tryst_call_enter();
    int mpi_errno = send_message(
        (struct message){data, count, type, rank, tag, comm, 0, MPIDI_REQUEST_TYPE_SEND, false},
        &request);
    if (!mpi_errno)
        *started = request->handle;
    return tryst_call_leave(comm, "MPI_Isend", mpi_errno);
}

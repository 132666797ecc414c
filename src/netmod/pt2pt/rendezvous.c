#include "rendezvous.h"

#include "netmod/mpich/datatype.h"
#include "netmod/peer/contact.h"
#include "netmod/progress/loop.h"

static void begin_send(struct tryst_peer *peer, MPIR_Request *request, void *cookie, size_t *size)
{
    struct tryst_request *state = tryst_request_of(request);
    state->peer = peer;
    state->transfer = tryst_lmt_send(peer->lmt, request, &state->send.body, cookie, size);
}

static bool begin_receive(struct tryst_peer *peer, MPIR_Request *request, size_t size,
                          const void *cookie, size_t cookie_size)
{
    struct tryst_request *state = tryst_request_of(request);
    state->peer = peer;
    tryst_lmt_set_crowded(peer->set->lmt, tryst_progress_is_crowded());
    state->transfer =
        tryst_lmt_receive(peer->lmt, request, &state->send.body, size, cookie, cookie_size);
    tryst_wake_sleeper();
    if (!state->transfer)
        tryst_datatype_close(&state->send.body);
    return state->transfer;
}

static MPIR_Request *create_carrier(struct tryst_cargo cargo, bool sending)
{
    MPIR_Request *carrier = MPIR_Request_create(MPIR_REQUEST_KIND__UNDEFINED);
    MPIDI_Request_set_type(carrier, (sending ? MPIDI_REQUEST_TYPE_SEND : MPIDI_REQUEST_TYPE_RECV));
    carrier->dev.partner_request = nullptr;
    *tryst_request_of(carrier) = (struct tryst_request){
        .send.body = cargo.buffer, .carried = cargo.owner, .transfer_ended = cargo.ended};
    return carrier;
}

void *tryst_carrier_free(MPIR_Request *carrier)
{
    void *owner = tryst_request_of(carrier)->carried;
    MPIR_Request_free(carrier);
    MPIDI_CH3_Progress_signal_completion();
    return owner;
}

uint32_t tryst_carrier_send(struct tryst_peer *peer, struct tryst_cargo cargo, void *cookie,
                            size_t *cookie_size)
{
    MPIR_Request *carrier = create_carrier(cargo, true);
    begin_send(peer, carrier, cookie, cookie_size);
    return (uint32_t) carrier->handle;
}

static void end_declined(MPIR_Request *carrier, bool succeeded)
{
    (void) succeeded;
    tryst_carrier_free(carrier);
}

bool tryst_carrier_receive(struct tryst_peer *peer, struct tryst_cargo cargo, uint32_t sender,
                           const void *cookie, size_t cookie_size)
{
    if (!cargo.owner)
        cargo.ended = end_declined;
    MPIR_Request *carrier = create_carrier(cargo, false);
    carrier->ch.lmt_req_id = (MPI_Request) sender;
    carrier->ch.lmt_data_sz = (intptr_t) cargo.buffer.size;
    if (begin_receive(peer, carrier, cargo.buffer.size, cookie, cookie_size))
        return true;
    MPIR_Request_free(carrier);
    return false;
}

static struct tryst_transfer *transfer_with(const struct tryst_peer *peer, MPIR_Request *request)
{
    return request && tryst_request_of(request)->peer == peer ? tryst_request_of(request)->transfer
                                                              : nullptr;
}

void tryst_rendezvous_cancel(struct tryst_peer *peer, MPIR_Request *request)
{
    struct tryst_request *state = tryst_request_of(request);
    if (!transfer_with(peer, request))
        return;
    tryst_lmt_cancel(state->transfer);
    state->transfer = nullptr;
    tryst_datatype_close(&state->send.body);
}

bool tryst_rendezvous_take_step(struct tryst_peer *peer, const MPIDI_CH3_nem_pkt_t *packet,
                                const struct tryst_record *record)
{
    const MPID_nem_pkt_lmt_cookie_t *cookie = &packet->lmt_cookie;
    bool done = cookie->type == MPIDI_NEM_PKT_LMT_DONE;
    MPI_Request own = packet->lmt_done.req_id, other = MPI_REQUEST_NULL;
    if (cookie->type == MPIDI_NEM_PKT_LMT_CTS) {
        own = packet->lmt_cts.sender_req_id;
        other = packet->lmt_cts.receiver_req_id;
    } else if (!done) {
        own = cookie->from_sender ? cookie->receiver_req_id : cookie->sender_req_id;
        other = cookie->from_sender ? cookie->sender_req_id : cookie->receiver_req_id;
    }
    MPIR_Request *request =
        record->header_size == tryst_lmt_callbacks.header_size ? tryst_request_named(own) : nullptr;
    struct tryst_transfer *transfer = transfer_with(peer, request);
    if (!transfer)
        return false;
    if (done) {
        tryst_lmt_handle_done(transfer);
        return true;
    }
    request->ch.lmt_req_id = other;
    return tryst_lmt_handle_cookie(transfer, record->data, record->data_size);
}

static void complete(MPIR_Request *request, bool succeeded)
{
    struct tryst_request *state = tryst_request_of(request);
    tryst_datatype_close(&state->send.body);
    if (!succeeded)
        request->status.MPI_ERROR = state->peer->error;
    if (tryst_is_running())
        tryst_defer_error(MPID_Request_complete(request));
}

static int initiate(MPIDI_VC_t *vc, MPIDI_CH3_Pkt_t *rts, MPIR_Request *request)
{
    struct tryst_request *state = tryst_request_of(request);
    struct tryst_peer *peer = tryst_peer_of(vc);
    if (!peer)
        return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    MPIDI_Request_set_msg_type(request, MPIDI_REQUEST_RNDV_MSG);
    state->transfer_ended = complete;
    state->send.body = tryst_request_data(request, 0, SIZE_MAX);
    char cookie[TRYST_COOKIE_MAX];
    size_t size;
    begin_send(peer, request, cookie, &size);
    ((MPID_nem_pkt_lmt_rts_t *) (void *) rts)->cookie_len = (intptr_t) size;
    tryst_peer_send_copy(peer, TRYST_RECORD_PACKET, rts, sizeof(MPID_nem_pkt_lmt_rts_t), cookie,
                         size);
    return MPI_SUCCESS;
}

static int start_receive(MPIDI_VC_t *vc, MPIR_Request *request, struct iovec cookie)
{
    struct tryst_request *state = tryst_request_of(request);
    struct tryst_peer *peer = tryst_peer_of(vc);
    size_t size = (size_t) request->ch.lmt_data_sz;
    if (!peer)
        return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    MPIR_STATUS_SET_COUNT(request->status, size); /* less, if truncated */
    state->transfer_ended = complete;
    state->send.body = tryst_request_data(request, 0, size);
    if (begin_receive(peer, request, size, cookie.iov_base, cookie.iov_len))
        return MPI_SUCCESS;
    tryst_fail("it sent a malformed cookie");
    tryst_peer_link_broke(peer->stream.link);
    return peer->error;
}

/* With fault tolerance on, nemesis lists each send until its CTS, which a get never has. The engine
 * keeps its own list. */
static int rendezvous_send(MPIR_Request **request, const void *buffer, MPI_Aint count,
                           MPI_Datatype type, int contiguous, intptr_t size, MPI_Aint lower_bound,
                           int rank, int tag, MPIR_Comm *comm, int context_offset)
{
    int mpi_errno = MPID_nem_lmt_RndvSend(request, buffer, count, type, contiguous, size,
                                          lower_bound, rank, tag, comm, context_offset);
    (*request)->ch.vc->ch.lmt_rts_queue = (MPID_nem_lmt_rts_queue_t){};
    return mpi_errno;
}

void tryst_rendezvous_install(MPIDI_VC_t *vc)
{
    vc->rndvSend_fn = rendezvous_send;
    vc->ch.lmt_rts_queue = (MPID_nem_lmt_rts_queue_t){};
    vc->ch.lmt_initiate_lmt = initiate;
    vc->ch.lmt_start_recv = start_receive;
}

union control_header {
    MPID_nem_pkt_lmt_cts_t cts;
    MPID_nem_pkt_lmt_cookie_t cookie;
    MPID_nem_pkt_lmt_done_t done;
};

static void write_header(void *owner, enum tryst_packet packet, size_t cookie_size, void *bytes)
{
    const MPIR_Request *request = owner;
    union control_header *header = memset(bytes, 0, sizeof *header);
    bool sending = MPIDI_Request_get_type(request) != MPIDI_REQUEST_TYPE_RECV;
    MPI_Request sender = sending ? request->handle : request->ch.lmt_req_id;
    MPI_Request receiver = sending ? request->ch.lmt_req_id : request->handle;
    switch (packet) {
    case TRYST_PACKET_CTS:
        header->cts = (MPID_nem_pkt_lmt_cts_t){MPIDI_NEM_PKT_LMT_CTS, sender, receiver,
                                               request->ch.lmt_data_sz, (intptr_t) cookie_size};
        break;
    case TRYST_PACKET_COOKIE:
        header->cookie = (MPID_nem_pkt_lmt_cookie_t){MPIDI_NEM_PKT_LMT_COOKIE, sending, sender,
                                                     receiver, (intptr_t) cookie_size};
        break;
    case TRYST_PACKET_DONE:
        header->done = (MPID_nem_pkt_lmt_done_t){MPIDI_NEM_PKT_LMT_DONE, request->ch.lmt_req_id};
    }
}

static void finished(void *request, bool succeeded)
{
    struct tryst_request *state = tryst_request_of(request);
    state->transfer = nullptr;
    state->transfer_ended(request, succeeded);
}

const struct tryst_lmt_callbacks tryst_lmt_callbacks = {sizeof(union control_header), write_header,
                                                        finished};

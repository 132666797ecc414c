#include "eager_get.h"

#include "netmod/mpich/datatype.h"
#include "rendezvous.h"
#include "tryst/counters.h"

static void finish(MPIR_Request *carrier, bool succeeded);

static MPIR_Request *create_carrier(MPIR_Request *served, bool sending, struct tryst_buffer buffer)
{
    MPIR_Request *carrier = MPIR_Request_create(MPIR_REQUEST_KIND__UNDEFINED);
    MPIDI_Request_set_type(carrier, (sending ? MPIDI_REQUEST_TYPE_SEND : MPIDI_REQUEST_TYPE_RECV));
    carrier->dev.partner_request = NULL;
    *tryst_request_of(carrier) =
        (struct tryst_request){.send.body = buffer, .served = served, .transfer_ended = finish};
    return carrier;
}

void tryst_eager_get_send(struct tryst_peer *peer, MPIR_Request *request)
{
    struct tryst_buffer body = tryst_request_of(request)->send.body;
    MPIR_Request *carrier = create_carrier(request, true, body);
    MPID_nem_pkt_lmt_rts_t rts = {.type = MPIDI_NEM_PKT_LMT_RTS,
                                  .sender_req_id = carrier->handle,
                                  .data_sz = (intptr_t) body.size};
    tryst_rendezvous_send(peer, carrier, TRYST_RECORD_FETCH, &rts);
}

static void feed_nemesis(struct tryst_buffer *buffer, size_t offset, const void *from, size_t size)
{
    (void) offset;
    struct tryst_peer *peer = buffer->state;
    if (peer->vc && peer->vc->ch.recv_active)
        tryst_defer_error(MPID_nem_handle_pkt(peer->vc, (char *) from, (intptr_t) size));
}

/* For destinations that ch3 reveals bit by bit: truncated ones, say. */
static const struct tryst_layout through_nemesis = {.unpack = feed_nemesis};

static bool goes_whole_into_datatype(const MPIR_Request *request, size_t size)
{
    int type = MPIDI_Request_get_type(request);
    return (type == MPIDI_REQUEST_TYPE_RECV || type == MPIDI_REQUEST_TYPE_PUT_RECV) &&
           (request->dev.OnDataAvail == request->dev.OnFinal ||
            request->dev.OnDataAvail == MPIDI_CH3_ReqHandler_ReloadIOV ||
            request->dev.OnDataAvail == MPIDI_CH3_ReqHandler_UnpackSRBufReloadIOV) &&
           !request->dev.target_lock_queue_entry && !request->status.MPI_ERROR &&
           request->dev.msgsize == (intptr_t) size && request->dev.recv_data_sz == (intptr_t) size;
}

static struct tryst_buffer destination(struct tryst_peer *peer, MPIR_Request *request, size_t size)
{
    const struct iovec *next = &request->dev.iov[request->dev.iov_offset];
    if (!request->dev.drop_data && request->dev.iov_count == 1 && next->iov_len == size)
        return tryst_buffer_contiguous(next->iov_base, size);
    if (request->dev.drop_data || !goes_whole_into_datatype(request, size))
        return (struct tryst_buffer){.layout = &through_nemesis, .state = peer, .size = size};
    request->dev.OnDataAvail = request->dev.OnFinal;
    return tryst_request_data(request, 0, size);
}

bool tryst_eager_get_receive(struct tryst_peer *peer, MPIR_Request *served,
                             const MPID_nem_pkt_lmt_rts_t *rts, const void *cookie)
{
    size_t size = served ? (size_t) rts->data_sz : 0;
    MPIR_Request *carrier = create_carrier(
        served, false, served ? destination(peer, served, size) : tryst_buffer_contiguous(NULL, 0));
    carrier->ch.lmt_req_id = rts->sender_req_id;
    carrier->ch.lmt_data_sz = (intptr_t) size;
    tryst_counters.eager_gets += size > 0;
    if (tryst_rendezvous_receive(peer, carrier, size, cookie, (size_t) rts->cookie_len))
        return true;
    MPIR_Request_free(carrier);
    return false;
}

/* What nemesis does when a payload is in. */
static void finish_receive(MPIDI_VC_t *vc, MPIR_Request *request)
{
    int complete = TRUE;
    tryst_defer_error(request->dev.OnDataAvail ? request->dev.OnDataAvail(vc, request, &complete)
                                               : MPID_Request_complete(request));
    if (complete)
        vc->ch.recv_active = NULL;
    else
        request->dev.iov_offset = 0;
}

static void finish(MPIR_Request *carrier, bool succeeded)
{
    struct tryst_request state = *tryst_request_of(carrier);
    bool sending = MPIDI_Request_get_type(carrier) == MPIDI_REQUEST_TYPE_SEND;
    bool finished_itself = state.send.body.layout == &through_nemesis;
    MPIR_Request_free(carrier);
    if (sending) {
        tryst_stream_resume(&state.peer->stream);
        struct tryst_send *send = &tryst_request_of(state.served)->send;
        send->done(send, succeeded);
        return;
    }
    tryst_datatype_close(&state.send.body);
    if (succeeded && state.served && !finished_itself)
        finish_receive(state.peer->vc, state.served);
}

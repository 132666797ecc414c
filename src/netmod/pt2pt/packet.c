#include "packet.h"

#include "netmod/mpich/datatype.h"
#include "netmod/peer/contact.h"
#include "tryst/counters.h"

static_assert(sizeof(MPIDI_CH3_Pkt_t) <= TRYST_HEADER_MAX, "a header must fit a record");
static_assert(sizeof(struct tryst_wire_message) <= sizeof(MPIDI_CH3_Pkt_t), "and a request");

static void finish(struct tryst_peer *peer, MPIR_Request *request, bool sent)
{
    int complete = 0;
    if (!sent)
        request->status.MPI_ERROR = peer->error;
    /* The callback never asks for more: only ch3's own way of sending datatypes does that. */
    if (sent && request->dev.OnDataAvail)
        tryst_defer_error(request->dev.OnDataAvail(peer->vc, request, &complete));
    else if (tryst_is_running())
        tryst_defer_error(MPID_Request_complete(request));
}

static void send_done(struct tryst_send *send, bool sent)
{
    struct tryst_request *state = TRYST_CONTAINER(send, struct tryst_request, send);
    MPIR_Request *request = tryst_request_with(state);
    tryst_datatype_close(&send->body);
    finish(state->peer, request, sent);
}

bool tryst_packet_joins_burst(struct tryst_peer *peer, size_t size)
{
    struct tryst_peers *peers = peer->set;
    struct tryst_coalescing *coalescing = &peers->streams.coalescing;
    if (!peers->background ||
        !tryst_burst_may_wait(coalescing, &peer->stream.burst, sizeof(MPIDI_CH3_Pkt_t) + size,
                              peer->stream.link->record_max, tryst_now))
        return false;
    tryst_background_hold_send(peers->background, coalescing->due);
    return true;
}

struct tryst_send *tryst_packet_prepare(struct tryst_peer *peer, MPIR_Request *request,
                                        struct tryst_buffer body)
{
    struct tryst_request *state = tryst_request_of(request);
    state->peer = peer;
    state->send = (struct tryst_send){.kind = TRYST_RECORD_PACKET, .body = body, .done = send_done};
    return &state->send;
}

void tryst_packet_queue(struct tryst_peer *peer, MPIR_Request *request, const void *header,
                        size_t header_size, bool waiting)
{
    struct tryst_send *send = &tryst_request_of(request)->send;
    tryst_peer_note_traffic(peer);
    tryst_copy_small(&request->dev.pending_pkt, header, header_size);
    send->header = &request->dev.pending_pkt;
    send->header_size = (uint8_t) header_size;
    if (tryst_stream_queue(&peer->stream, send, waiting))
        send_done(send, true);
    else {
        tryst_counters.fastbox_stalls += peer->stream.link->transport->shared_memory;
        tryst_wake_sleeper();
    }
}

static void queue(struct tryst_peer *peer, MPIR_Request *request, const void *header,
                  size_t header_size, struct tryst_buffer body)
{
    tryst_packet_prepare(peer, request, body);
    tryst_packet_queue(peer, request, header, header_size, false);
}

static void expect_any_ack(struct tryst_peer *peer, const MPIDI_CH3_Pkt_t *header)
{
    if (header->type == MPIDI_CH3_PKT_CANCEL_SEND_REQ)
        tryst_ack_expect(&peer->awaiting_acks, peer,
                         tryst_request_named(header->cancel_send_req.sender_req_id));
}

MPIR_Request *tryst_packet_follow(struct tryst_peer *peer, MPIR_Request *request)
{
    if (!request)
        request = tryst_request_create(MPIR_REQUEST_KIND__SEND);
    tryst_stream_follow(&peer->stream,
                        tryst_packet_prepare(peer, request, tryst_buffer_contiguous(nullptr, 0)));
    return request;
}

/* Makes a request, if there is none, only where the packet has not left when this returns. */
static inline int send_contiguous(MPIDI_VC_t *vc, MPIR_Request **request, const void *header,
                                  size_t header_size, const void *data, size_t size)
{
    struct tryst_peer *peer = tryst_peer_of(vc);
    if (!peer)
        return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    expect_any_ack(peer, header);
    enum tryst_status status =
        tryst_packet_write(peer, request, TRYST_RECORD_PACKET, header, header_size, data, size);
    if (status == TRYST_AGAIN) {
        if (!*request)
            *request = tryst_request_create(MPIR_REQUEST_KIND__SEND);
        queue(peer, *request, header, header_size, tryst_buffer_contiguous(data, size));
    } else if (status == TRYST_DONE && *request) {
        finish(peer, *request, true);
    }
    return MPI_SUCCESS;
}

static int start_contiguous_hook(MPIDI_VC_t *vc, void *header, intptr_t header_size, void *data,
                                 intptr_t size, MPIR_Request **request)
{
    *request = nullptr;
    return send_contiguous(vc, request, header, (size_t) header_size, data, (size_t) size);
}

static int send_contiguous_hook(MPIDI_VC_t *vc, MPIR_Request *request, void *header,
                                intptr_t header_size, void *data, intptr_t size)
{
    return send_contiguous(vc, &request, header, (size_t) header_size, data, (size_t) size);
}

/* Only ch3's one-sided packets, which Tryst's windows replace, have pieces before their data. */
static int send_body(MPIDI_VC_t *vc, MPIR_Request *request, const void *header,
                     intptr_t header_size, int pieces_before, struct tryst_buffer body)
{
    struct tryst_peer *peer = pieces_before ? nullptr : tryst_peer_of(vc);
    if (pieces_before)
        tryst_fail("MPICH sent a packet in %d pieces. Use a supported release", pieces_before + 2);
    if (!peer) {
        tryst_datatype_close(&body);
        return tryst_mpi_error(pieces_before ? MPI_ERR_INTERN : MPIX_ERR_PROC_FAILED);
    }
    queue(peer, request, header, (size_t) header_size, body);
    return MPI_SUCCESS;
}

static int send_iov_hook(MPIDI_VC_t *vc, MPIR_Request *request, void *header, intptr_t header_size,
                         struct iovec *pieces, int count)
{
    struct iovec last = count ? pieces[--count] : (struct iovec){};
    return send_body(vc, request, header, header_size, count,
                     tryst_buffer_contiguous(last.iov_base, last.iov_len));
}

static int send_datatype_hook(MPIDI_VC_t *vc, MPIR_Request *request, void *header,
                              intptr_t header_size, struct iovec *pieces, int count)
{
    (void) pieces;
    size_t first = (size_t) request->dev.msg_offset;
    return send_body(vc, request, header, header_size, count,
                     tryst_request_data(request, first, (size_t) request->dev.msgsize - first));
}

void tryst_packet_install(MPIDI_VC_t *vc)
{
    vc->ch.iStartContigMsg = start_contiguous_hook;
    vc->ch.iSendContig = send_contiguous_hook;
    vc->ch.iSendIov = send_iov_hook;
    vc->sendNoncontig_fn = send_datatype_hook;
}

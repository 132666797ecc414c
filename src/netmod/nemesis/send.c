/* Nemesis's hooks for sending a packet. */
#include "module.h"

_Static_assert(sizeof(MPIDI_CH3_Pkt_t) <= TRYST_HEADER_MAX, "a header must fit a record");

static void finish(struct tryst_peer *peer, MPIR_Request *request, bool sent)
{
    int complete = 0;
    if (!sent)
        request->status.MPI_ERROR = peer->error;
    /* The callback never asks for more: only ch3's own way of sending datatypes does that. */
    if (sent && request->dev.OnDataAvail)
        tryst_defer_error(request->dev.OnDataAvail(peer->vc, request, &complete));
    else if (tryst.running)
        tryst_defer_error(MPID_Request_complete(request));
}

void tryst_send_done(struct tryst_send *send, bool sent)
{
    struct tryst_request *state = TRYST_CONTAINER(send, struct tryst_request, send);
    MPIR_Request *request = TRYST_CONTAINER(state, MPIR_Request, ch.netmod_area);
    tryst_datatype_close(&send->body);
    if (state->holds_window)
        tryst_window_let_go(request->dev.target_win_handle);
    finish(state->peer, request, sent);
}

static void free_copy(struct tryst_send *send, bool sent)
{
    (void) sent;
    free(send);
}

static void send_copy(struct tryst_peer *peer, enum tryst_record_kind kind, const void *header,
                      size_t header_size, const void *data, size_t size)
{
    struct tryst_send *send = tryst_alloc(sizeof *send + header_size + size);
    char *bytes = (char *) (send + 1);
    memcpy(bytes, header, header_size);
    tryst_copy_small(bytes + header_size, data, size);
    *send = (struct tryst_send){.header = bytes,
                                .header_size = (uint8_t) header_size,
                                .kind = kind,
                                .body = tryst_buffer_contiguous(bytes + header_size, size),
                                .done = free_copy};
    if (tryst_stream_queue(&peer->stream, send, false))
        free(send);
    tryst_progress_is_due();
}

void tryst_send_copy(struct tryst_peer *peer, enum tryst_record_kind kind, const void *header,
                     size_t header_size, const void *data, size_t size)
{
    tryst_note_traffic(peer);
    if (kind == TRYST_RECORD_FETCH ||
        !tryst_stream_write(&peer->stream, kind, header, header_size, data, size))
        send_copy(peer, kind, header, header_size, data, size);
}

/* Only what the program itself must later wait for. A buffered send, which is always packed, has
 * completed for the user already. */
static bool may_wait(struct tryst_peer *peer, const MPIR_Request *request, const void *header,
                     size_t size)
{
    if (!peer->stream.link->transport->costly_flush)
        return false;
    switch (*(const MPIDI_CH3_Pkt_type_t *) header) {
    case MPIDI_CH3_PKT_EAGER_SEND:
        if (!request || request->dev.datatype == MPI_PACKED)
            return false;
        break;
    case MPIDI_CH3_PKT_PUT:
    case MPIDI_CH3_PKT_PUT_IMMED:
    case MPIDI_CH3_PKT_ACCUMULATE:
    case MPIDI_CH3_PKT_ACCUMULATE_IMMED:
    case MPIDI_CH3_PKT_GET:
        break;
    default:
        return false;
    }
    return tryst_burst_may_wait(&tryst.streams.habits, &peer->stream.burst,
                                sizeof(MPIDI_CH3_Pkt_t) + size, peer->stream.link->record_max,
                                tryst_now());
}

static struct tryst_send *prepare(struct tryst_peer *peer, MPIR_Request *request,
                                  struct tryst_buffer body)
{
    struct tryst_request *state = tryst_request_of(request);
    state->peer = peer;
    state->holds_window = false;
    state->send =
        (struct tryst_send){.kind = TRYST_RECORD_PACKET, .body = body, .done = tryst_send_done};
    return &state->send;
}

static void queue(struct tryst_peer *peer, MPIR_Request *request, const void *header,
                  size_t header_size, struct iovec prefix, struct tryst_buffer body, bool waiting)
{
    struct tryst_send *send = prepare(peer, request, body);
    tryst_note_traffic(peer);
    if (MPIDI_Request_get_type(request) == MPIDI_REQUEST_TYPE_GET_RESP) {
        tryst_request_of(request)->holds_window = true;
        tryst_window_hold(request->dev.target_win_handle);
    }
    if (body.size >= peer->fetch_min) {
        send_copy(peer, TRYST_RECORD_PACKET, header, header_size, prefix.iov_base, prefix.iov_len);
        tryst_eager_get_send(peer, request);
        return;
    }
    send->header = memcpy(&request->dev.pending_pkt, header, header_size);
    send->header_size = (uint8_t) header_size;
    send->prefix = prefix.iov_base;
    send->prefix_size = prefix.iov_len;
    if (tryst_stream_queue(&peer->stream, send, waiting))
        tryst_send_done(send, true);
    else {
        tryst_counters.fastbox_stalls += peer->stream.link->transport->shared_memory;
        tryst_progress_is_due();
    }
}

static void expect_any_answer(struct tryst_peer *peer, const MPIDI_CH3_Pkt_t *header)
{
    if (header->type == MPIDI_CH3_PKT_EAGER_SYNC_SEND)
        tryst_answer_expect(peer, header->eager_sync_send.sender_req_id);
    else if (header->type == MPIDI_CH3_PKT_CANCEL_SEND_REQ)
        tryst_answer_expect(peer, header->cancel_send_req.sender_req_id);
}

static MPIR_Request *create_request(void)
{
    MPIR_Request *request = MPIR_Request_create(MPIR_REQUEST_KIND__SEND);
    MPIR_Object_set_ref(request, 2);
    return request;
}

void tryst_send_follow(struct tryst_peer *peer, MPIR_Request **request)
{
    if (!*request)
        *request = create_request();
    tryst_stream_follow(&peer->stream, prepare(peer, *request, tryst_buffer_contiguous(NULL, 0)));
}

/* Makes a request, if there is none, only where the packet has not left when this returns. */
static inline int send_contiguous(MPIDI_VC_t *vc, MPIR_Request **request, const void *header,
                                  size_t header_size, const void *data, size_t size)
{
    struct tryst_peer *peer = tryst_peer_of(vc);
    if (!peer)
        return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    expect_any_answer(peer, header);
    bool waiting = may_wait(peer, *request, header, size);
    bool written = !waiting && tryst_stream_write(&peer->stream, TRYST_RECORD_PACKET, header,
                                                  header_size, data, size);
    tryst_note_traffic(peer);
    if (!written) {
        if (!*request)
            *request = create_request();
        queue(peer, *request, header, header_size, (struct iovec){0},
              tryst_buffer_contiguous(data, size), waiting);
    } else if (!tryst_stream_has_left(&peer->stream)) {
        tryst_send_follow(peer, request);
    } else if (*request) {
        finish(peer, *request, true);
    }
    return MPI_SUCCESS;
}

static int start_contiguous_hook(MPIDI_VC_t *vc, void *header, intptr_t header_size, void *data,
                                 intptr_t size, MPIR_Request **request)
{
    *request = NULL;
    return send_contiguous(vc, request, header, (size_t) header_size, data, (size_t) size);
}

static int send_contiguous_hook(MPIDI_VC_t *vc, MPIR_Request *request, void *header,
                                intptr_t header_size, void *data, intptr_t size)
{
    return send_contiguous(vc, &request, header, (size_t) header_size, data, (size_t) size);
}

/* Before the data, ch3 sends at most one piece: a one-sided call's description of the target. */
static int send_with_prefix(MPIDI_VC_t *vc, MPIR_Request *request, const void *header,
                            intptr_t header_size, const struct iovec *prefixes, int prefix_count,
                            struct tryst_buffer body)
{
    struct tryst_peer *peer = prefix_count <= 1 ? tryst_peer_of(vc) : NULL;
    if (prefix_count > 1)
        tryst_fail("MPICH sent a packet in %d pieces. Use a supported release", prefix_count + 2);
    if (!peer) {
        tryst_datatype_close(&body);
        return tryst_mpi_error(prefix_count > 1 ? MPI_ERR_INTERN : MPIX_ERR_PROC_FAILED);
    }
    expect_any_answer(peer, header);
    queue(peer, request, header, (size_t) header_size, prefix_count ? *prefixes : (struct iovec){0},
          body, false);
    return MPI_SUCCESS;
}

static int send_iov_hook(MPIDI_VC_t *vc, MPIR_Request *request, void *header, intptr_t header_size,
                         struct iovec *pieces, int count)
{
    struct iovec last = count ? pieces[--count] : (struct iovec){0};
    return send_with_prefix(vc, request, header, header_size, pieces, count,
                            tryst_buffer_contiguous(last.iov_base, last.iov_len));
}

static int send_datatype_hook(MPIDI_VC_t *vc, MPIR_Request *request, void *header,
                              intptr_t header_size, struct iovec *prefixes, int count)
{
    size_t first = (size_t) request->dev.msg_offset;
    return send_with_prefix(
        vc, request, header, header_size, prefixes, count,
        tryst_request_data(request, first, (size_t) request->dev.msgsize - first));
}

void tryst_send_install(MPIDI_VC_t *vc)
{
    vc->ch.iStartContigMsg = start_contiguous_hook;
    vc->ch.iSendContig = send_contiguous_hook;
    vc->ch.iSendIov = send_iov_hook;
    vc->sendNoncontig_fn = send_datatype_hook;
}

#include "records.h"

#include "arrival.h"
#include "rendezvous.h"

union packet {
    MPIDI_CH3_Pkt_t ch3;
    MPIDI_CH3_nem_pkt_t nemesis;
};

static MPIDI_CH3_PktHandler_Fcn *handlers[MPIDI_CH3_PKT_END_ALL + 1];

void tryst_records_init(void)
{
    tryst_defer_error(MPIDI_CH3_PktHandler_Init(handlers, TRYST_COUNT_OF(handlers)));
    tryst_defer_error(MPID_nem_lmt_pkthandler_init(handlers, TRYST_COUNT_OF(handlers)));
}

static void take_payload(MPIDI_VC_t *vc, const char *data, size_t size)
{
    /* With nobody waiting for it, it belongs to a message on a revoked communicator. */
    if (size && vc->ch.recv_active)
        tryst_defer_error(MPID_nem_handle_pkt(vc, (char *) data, (intptr_t) size));
}

static inline void take_packet(MPIDI_VC_t *vc, union packet *packet,
                               const struct tryst_record *record)
{
    MPIR_Request *unfinished = nullptr;
    intptr_t used = (intptr_t) record->data_size;
    tryst_defer_error(
        handlers[packet->ch3.type](vc, &packet->ch3, (void *) record->data, &used, &unfinished));
    if (!unfinished)
        return;
    unfinished->dev.iov_offset = 0;
    vc->ch.recv_active = unfinished;
    take_payload(vc, (const char *) record->data + used, record->data_size - (size_t) used);
}

/* On a revoked communicator the handler drops the RTS, which shows in that it leaves the length
 * alone. Its sender must still be released. */
static bool take_rts(struct tryst_peer *peer, union packet *packet,
                     const struct tryst_record *record)
{
    MPIR_Request *unfinished;
    intptr_t used = INTPTR_MAX;
    int mpi_errno = handlers[MPIDI_NEM_PKT_LMT_RTS](peer->vc, &packet->ch3, (void *) record->data,
                                                    &used, &unfinished);
    tryst_defer_error(mpi_errno);
    return mpi_errno || used != INTPTR_MAX ||
           tryst_carrier_receive(peer, (struct tryst_cargo){},
                                 (uint32_t) packet->nemesis.lmt_rts.sender_req_id, record->data,
                                 record->data_size);
}

/* ch3 closes only VCs that it knows to be in use, so a first message can come too late. */
static void answer_late_close(struct tryst_peer *peer)
{
    MPIDI_CH3_Pkt_close_t reply = {.type = MPIDI_CH3_PKT_CLOSE, .ack = TRUE};
    if (!peer->answered_close)
        tryst_peer_send_copy(peer, TRYST_RECORD_PACKET, &reply, sizeof reply, nullptr, 0);
    else if (peer->foreign)
        tryst_peer_close(peer);
    peer->answered_close = true;
}

static bool check_and_take(struct tryst_peer *peer, union packet *packet,
                           const struct tryst_record *record)
{
    MPIDI_VC_t *vc = peer->vc;
    MPIR_Request *request;
    intptr_t size = (intptr_t) record->data_size;
    switch (packet->ch3.type) {
    case MPIDI_NEM_PKT_LMT_RTS:
        return packet->nemesis.lmt_rts.cookie_len == size && packet->nemesis.lmt_rts.data_sz >= 0 &&
               take_rts(peer, packet, record);
    case MPIDI_NEM_PKT_LMT_CTS:
    case MPIDI_NEM_PKT_LMT_COOKIE:
    case MPIDI_NEM_PKT_LMT_DONE:
        return tryst_rendezvous_take_step(peer, &packet->nemesis, record);
    case MPIDI_CH3_PKT_CANCEL_SEND_RESP:
        request = tryst_ack_take(peer, packet->ch3.cancel_send_resp.sender_req_id);
        if (!request)
            return false;
        if (packet->ch3.cancel_send_resp.ack) {
            tryst_rendezvous_cancel(peer, request);
            tryst_ack_take(peer, request->handle); /* nor will it be acknowledged */
        }
        break;
    case MPIDI_CH3_PKT_EAGER_SYNC_ACK:
        request = tryst_ack_take(peer, packet->ch3.eager_sync_ack.sender_req_id);
        if (request)
            tryst_defer_error(MPID_Request_complete(request));
        return request;
    case MPIDI_CH3_PKT_EAGERSHORT_SEND:
    case MPIDI_CH3_PKT_EAGER_SEND:
    case MPIDI_CH3_PKT_EAGER_SYNC_SEND:
    case MPIDI_CH3_PKT_READY_SEND:
    case MPIDI_CH3_PKT_PUT ... MPIDI_CH3_PKT_DECR_AT_COUNTER:
        return false; /* Tryst's messages and windows have records of their own */
    case MPIDI_CH3_PKT_CLOSE:
        if (vc->state == MPIDI_VC_STATE_INACTIVE_CLOSED) {
            answer_late_close(peer);
            return true;
        }
        break;
    default:
        if ((unsigned) packet->ch3.type >= MPIDI_CH3_PKT_END_ALL || !handlers[packet->ch3.type])
            return false;
    }
    peer->connecting = false;
    take_packet(vc, packet, record);
    MPIDI_CH3_Progress_signal_completion(); /* some handlers change state without saying so */
    return true;
}

static bool take_receipt(struct tryst_peer *peer, const struct tryst_record *record)
{
    struct tryst_wire_receipt receipt;
    if (record->header_size != sizeof receipt)
        return false;
    memcpy(&receipt, record->header, sizeof receipt);
    return tryst_eager_choice_learn(&peer->eager_choice, receipt);
}

/* Returns whether it was sound. */
[[gnu::noinline]] static bool take_other(struct tryst_peer *peer, const struct tryst_record *record)
{
    switch (record->kind) {
    case TRYST_RECORD_WINDOW:
        MPIDI_CH3_Progress_signal_completion(); /* another thread may wait for it */
        return tryst_windows_take(&peer->set->windows, &peer->rma, record);
    case TRYST_RECORD_MORE:
        if (peer->arrival.request)
            return tryst_arrival_take_more(peer, record);
        take_payload(peer->vc, record->data, record->data_size);
        return true;
    case TRYST_RECORD_PAYLOAD:
        return tryst_arrival_take_payload(peer, record);
    case TRYST_RECORD_RECEIPT:
        return take_receipt(peer, record);
    default:
        break;
    }
    if (record->kind == TRYST_RECORD_CONTROL && !record->header_size) {
        tryst_vc_of(peer->vc)->has_left = true;
        tryst_fail("it has disconnected, or has given this process up");
        tryst_peer_fail(peer);
        return true;
    }
    union packet packet = {};
    if (record->header_size < sizeof packet.ch3.type || record->header_size > sizeof packet)
        return false;
    tryst_copy_small(&packet, record->header, record->header_size);
    return check_and_take(peer, &packet, record);
}

static inline bool is_any_awaited(const struct tryst_peer *peer, const struct tryst_record *like)
{
    return like->kind == TRYST_RECORD_COLLECTIVE ? peer->set->coll.receives.count
                                                 : tryst_posted.count || peer->arrival.request;
}

bool tryst_records_take(struct tryst_link *link, const struct tryst_record *record)
{
    struct tryst_peer *peer = link->owner;
    TRYST_ASSERT(tryst_holds_lock());
    if (unlikely(!peer || peer->state == TRYST_PEER_FAILED || !peer->vc))
        return true;
    if (unlikely(peer->vc->state == MPIDI_VC_STATE_INACTIVE))
        MPIDI_CHANGE_VC_STATE(peer->vc, ACTIVE);
    bool awaited = is_any_awaited(peer, record);
    if (unlikely(!(record->kind == TRYST_RECORD_MESSAGE ? tryst_arrival_take_message(peer, record)
                   : record->kind == TRYST_RECORD_COLLECTIVE
                       ? tryst_coll_take(&peer->set->coll, &peer->coll, record)
                       : take_other(peer, record)))) {
        tryst_fail("it sent a malformed packet");
        tryst_peer_link_broke(link);
    }
    /* After the last message that is awaited, the next had better wait for its receive. */
    return !awaited || is_any_awaited(peer, record);
}

#include "arrival.h"

#include "netmod/peer/contact.h"
#include "pt2pt/offers.h"

/* A short payload is kept where ch3 would list the pieces of one. A longer one is freed with the
 * request, so whoever drops or cancels the message need not know how far it has come. */
#define KEPT_IN_REQUEST (MPL_IOV_LIMIT * sizeof(struct iovec))

static size_t size_of(const MPIR_Request *message)
{
    return (size_t) message->dev.recv_data_sz;
}

static char *kept_payload(MPIR_Request *message)
{
    return size_of(message) <= KEPT_IN_REQUEST ? (char *) message->dev.iov
                                               : message->dev.ext_hdr_ptr;
}

static inline char *make_room(MPIR_Request *message)
{
    if (size_of(message) > KEPT_IN_REQUEST) {
        message->dev.ext_hdr_ptr = MPL_malloc(size_of(message), MPL_MEM_BUFFER);
        if (!message->dev.ext_hdr_ptr)
            tryst_fatal("out of memory for an unexpected message of %zu bytes. Raise the limit on "
                        "memory, or receive messages sooner.",
                        size_of(message));
    }
    return kept_payload(message);
}

static void free_room(MPIR_Request *message)
{
    if (size_of(message) > KEPT_IN_REQUEST) {
        MPL_free(message->dev.ext_hdr_ptr);
        message->dev.ext_hdr_ptr = nullptr;
    }
}

/* As much of the receive's buffer as the message fills. */
static struct tryst_buffer open_destination(MPIR_Request *receive)
{
    struct tryst_buffer to = tryst_request_data(receive, 0, size_of(receive));
    if (unlikely(to.size < size_of(receive)) && !receive->status.MPI_ERROR) {
        tryst_fail("the message from rank %d with tag %d has %zu bytes, and the buffer holds %zu",
                   receive->status.MPI_SOURCE, receive->status.MPI_TAG, size_of(receive), to.size);
        receive->status.MPI_ERROR = tryst_mpi_error(MPI_ERR_TRUNCATE);
        MPIR_STATUS_SET_COUNT(receive->status, to.size);
    } else if (to.layout && tryst_datatype_ends_in_element(&to) && !receive->status.MPI_ERROR) {
        tryst_fail(
            "the message from rank %d with tag %d has %zu bytes, which end inside an element "
            "of the datatype",
            receive->status.MPI_SOURCE, receive->status.MPI_TAG, to.size);
        receive->status.MPI_ERROR = tryst_mpi_error(MPI_ERR_TYPE);
    }
    return to;
}

/* Moves the first bytes of the payload from the request to the buffer. */
static void hand_over(MPIR_Request *message, struct tryst_buffer *to, size_t size)
{
    size = tryst_min(size, to->size);
    if (to->layout)
        tryst_buffer_unpack(to, 0, kept_payload(message), size);
    else
        tryst_copy_small(to->base, kept_payload(message), size);
    free_room(message);
}

static void hand_over_all(MPIR_Request *message)
{
    struct tryst_buffer to = open_destination(message);
    hand_over(message, &to, SIZE_MAX);
    tryst_datatype_close(&to);
}

void tryst_acknowledge(struct tryst_peer *peer, MPI_Request send)
{
    MPIDI_CH3_Pkt_eager_sync_ack_t ack = {.type = MPIDI_CH3_PKT_EAGER_SYNC_ACK,
                                          .sender_req_id = send};
    tryst_peer_send_copy(peer, TRYST_RECORD_PACKET, &ack, sizeof ack, nullptr, 0);
}

static bool takes_offers(struct tryst_peer *peer)
{
    enum tryst_protocol_id forced = tryst_settings()->protocol;
    if (peer->its_offers == TRYST_OFFERS_UNTRIED)
        peer->its_offers = forced != TRYST_COPY && forced != TRYST_PUT &&
                                   tryst_offers_can_be_taken(peer->stream.link)
                               ? TRYST_OFFERS_TAKEN
                               : TRYST_OFFERS_DECLINED;
    return peer->its_offers == TRYST_OFFERS_TAKEN && !peer->stream.link->rma_refused;
}

static void finish(struct tryst_peer *peer, MPIR_Request *request, uint16_t sample, uint64_t work)
{
    if (sample) {
        struct tryst_wire_receipt receipt = {work, sample, takes_offers(peer)};
        tryst_peer_send_copy(peer, TRYST_RECORD_RECEIPT, &receipt, sizeof receipt, nullptr, 0);
    }
    tryst_request_complete(request);
}

bool tryst_arrival_take_more(struct tryst_peer *peer, const struct tryst_record *record)
{
    struct tryst_arrival *arrival = &peer->arrival;
    MPIR_Request *request = arrival->request;
    if (record->data_size > size_of(request) - arrival->arrived)
        return false;
    size_t wanted = tryst_min(record->data_size,
                              arrival->to.size - tryst_min(arrival->to.size, arrival->arrived));
    if (wanted && arrival->sample)
        arrival->work += tryst_timed_unpack(&arrival->to, arrival->arrived, record->data, wanted);
    else if (wanted)
        tryst_buffer_unpack(&arrival->to, arrival->arrived, record->data, wanted);
    arrival->arrived += record->data_size;
    if (arrival->arrived == size_of(request)) {
        arrival->request = nullptr;
        tryst_datatype_close(&arrival->to);
        finish(peer, request, arrival->sample, arrival->work);
    }
    return true;
}

static bool begin_payload(struct tryst_peer *peer, MPIR_Request *request, uint16_t sample,
                          const struct tryst_record *record)
{
    peer->arrival = (struct tryst_arrival){
        .request = request,
        .to = tryst_request_of(request)->has_buffer
                  ? open_destination(request)
                  : tryst_buffer_contiguous(make_room(request), size_of(request)),
        .sample = sample};
    return tryst_arrival_take_more(peer, record);
}

bool tryst_arrival_take_payload(struct tryst_peer *peer, const struct tryst_record *record)
{
    uint32_t ticket;
    struct tryst_request *state;
    if (peer->arrival.request || record->header_size != sizeof ticket)
        return false;
    memcpy(&ticket, record->header, sizeof ticket);
    LIST_FOREACH (state, &peer->awaiting_payload, awaiting)
        if (state->ticket == ticket) {
            LIST_REMOVE(state, awaiting);
            return begin_payload(peer, tryst_request_with(state), state->sample, record);
        }
    return false;
}

static void take_offer(struct tryst_peer *peer, MPIR_Request *request,
                       const struct tryst_wire_message *header, uint64_t address)
{
    struct tryst_request *state = tryst_request_of(request);
    struct tryst_buffer to =
        state->has_buffer ? open_destination(request) : tryst_buffer_contiguous(nullptr, 0);
    bool is_direct = state->has_buffer && !to.layout;
    char *base = is_direct ? to.base : make_room(request);
    uint64_t start = tryst_now();
    bool taken = tryst_offers_take(peer->stream.link, header->ticket, address, base,
                                   is_direct ? to.size : header->size);
    uint64_t work = tryst_now() - start;
    if (taken && to.layout)
        hand_over(request, &to, SIZE_MAX);
    tryst_datatype_close(&to);
    if (taken) {
        finish(peer, request, header->sample, work);
        return;
    }
    free_room(request);
    state->ticket = header->ticket;
    state->sample = header->sample;
    LIST_INSERT_HEAD(&peer->awaiting_payload, state, awaiting);
}

static bool is_sound(const struct tryst_peer *peer, const struct tryst_wire_message *header,
                     const struct tryst_record *record)
{
    return !peer->arrival.request && header->size <= INTPTR_MAX &&
           (header->is_offer
                ? peer->stream.link->peer_offers && record->data_size == sizeof(uint64_t)
                : record->data_size <= header->size);
}

static inline void describe(struct tryst_peer *peer, MPIR_Request *request,
                            const struct tryst_wire_message *header)
{
    tryst_arrival_note(peer, request, header->envelope, header->size);
    request->dev.recv_data_sz = (intptr_t) header->size;
    request->dev.sender_req_id = header->request;
    MPIDI_Request_set_msg_type(request, MPIDI_REQUEST_EAGER_MSG);
    MPIDI_Request_set_sync_send_flag(request, (header->envelope.context & TRYST_SYNCHRONOUS) != 0);
}

/* On a revoked communicator it is in no queue, and goes when it has arrived. */
static inline MPIR_Request *add_unexpected(struct tryst_peer *peer,
                                           const struct tryst_wire_message *header)
{
    struct tryst_envelope envelope = header->envelope;
    envelope.context &= ~TRYST_SYNCHRONOUS;
    MPIR_Request *message = tryst_queues_add_message(envelope);
    if (likely(message))
        return message;
    if (header->envelope.context & TRYST_SYNCHRONOUS)
        tryst_acknowledge(peer, header->request);
    return MPIR_Request_create(MPIR_REQUEST_KIND__RECV);
}

void tryst_arrival_keep(struct tryst_peer *peer, const struct tryst_record *record)
{
    struct tryst_wire_message header = {.size = record->data_size};
    memcpy(&header, record->header, TRYST_SHORT_HEADER);
    MPIR_Request *message = add_unexpected(peer, &header);
    describe(peer, message, &header);
    tryst_copy_small(make_room(message), record->data, header.size);
    tryst_request_complete(message);
}

bool tryst_arrival_begin(struct tryst_peer *peer, const struct tryst_record *record,
                         MPIR_Request *receive)
{
    struct tryst_wire_message header = {.size = record->data_size};
    memcpy(&header, record->header, TRYST_SHORT_HEADER);
    if (record->header_size == sizeof header)
        memcpy(&header, record->header, sizeof header);
    if (unlikely(!is_sound(peer, &header, record))) {
        tryst_fail("the message is malformed");
        if (receive)
            tryst_request_fail(receive, tryst_mpi_error(MPIX_ERR_PROC_FAILED));
        return false;
    }
    MPIR_Request *request = receive ? receive : add_unexpected(peer, &header);
    describe(peer, request, &header);
    if (!receive)
        MPIDI_CH3_Progress_signal_completion(); /* for a probe */
    tryst_request_of(request)->has_buffer = receive;
    tryst_request_of(request)->peer = peer;
    if (!header.is_offer)
        return begin_payload(peer, request, header.sample, record);
    uint64_t address;
    memcpy(&address, record->data, sizeof address);
    take_offer(peer, request, &header, address);
    return true;
}

static void take_over(MPIR_Request *message)
{
    struct tryst_request *state = tryst_request_of(message);
    struct tryst_arrival *arrival = &state->peer->arrival;
    state->has_buffer = true;
    tryst_request_hold_type(message);
    if (arrival->request == message) {
        arrival->to = open_destination(message);
        hand_over(message, &arrival->to, arrival->arrived);
    }
}

void tryst_arrival_claim(MPIR_Request *message)
{
    if (MPIDI_Request_get_sync_send_flag(message)) {
        struct tryst_peer *sender =
            tryst_vc_of(message->comm->dev.vcrt->vcr_table[message->dev.match.parts.rank])->peer;
        if (sender)
            tryst_acknowledge(sender, message->dev.sender_req_id);
    }
    if (!MPIR_Request_is_complete(message)) {
        take_over(message);
    } else if (message->status.MPI_ERROR) {
        return;
    } else if (tryst_takes_plainly(message, size_of(message))) {
        tryst_copy_small(message->dev.user_buf, kept_payload(message), size_of(message));
        free_room(message);
    } else {
        hand_over_all(message);
    }
}

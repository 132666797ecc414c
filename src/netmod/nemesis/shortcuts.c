/* The commonest message, in fewer steps than ch3 takes: short, of a basic type, and expected. */
#include "module.h"

enum { SENDS_PER_POLL = 1024 };

/* Copying what was just stored field by field would wait for all earlier stores, among them the
 * last message's to another core. So the header is put together in registers, and stored in halves.
 */
union header {
    MPIDI_CH3_Pkt_eager_send_t fields;
    __attribute__((vector_size(16))) uint64_t halves[2];
};

_Static_assert(sizeof(union header) == sizeof(MPIDI_CH3_Pkt_eager_send_t) &&
                   offsetof(union header, fields.sender_req_id) == 16,
               "each field has a word");

static inline uint64_t word_with(int value)
{
    union {
        uint64_t whole;
        int first;
    } word = {0};
    word.first = value;
    return word.whole;
}

/* False if the message is not of that kind, or finds no room. */
__attribute__((always_inline)) static inline bool
write_message(struct tryst_peer *peer, const MPIR_Comm *comm, int tag, int context,
              MPI_Request handle, const void *data, MPI_Aint count, MPI_Datatype type)
{
    int eager_max;
    MPIDI_CH3_GET_EAGER_THRESHOLD(&eager_max, comm, peer->vc);
    size_t size = (size_t) count * (size_t) MPIR_Datatype_get_basic_size(type);
    MPIDI_Message_match match = {
        .parts = {.tag = tag, .rank = (MPIDI_Rank_t) comm->rank, .context_id = context}};
    union header header = {
        .halves = {{word_with(MPIDI_CH3_PKT_EAGER_SEND), match.whole}, {word_with(handle), size}}};
    return HANDLE_IS_BUILTIN(type) && size + sizeof header <= (size_t) eager_max &&
           tryst_stream_write(&peer->stream, TRYST_RECORD_PACKET, &header, sizeof header, data,
                              size);
}

/* Returns whether the message has left. If not, the request will tell. */
static inline bool see_off(struct tryst_peer *peer, MPIR_Request **request)
{
    static unsigned sends;
    bool left = tryst_stream_has_left(&peer->stream);
    tryst_note_traffic(peer);
    if (!left)
        tryst_send_follow(peer, request);
    if (++sends % SENDS_PER_POLL == 0) /* or a rank that only sends would never serve the others */
        tryst_progress_in_passing();
    return left;
}

static int send_blocking(const void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                         MPIR_Comm *comm, int attributes, MPIR_Request **request)
{
    MPIDI_VC_t *vc;
    MPIDI_Comm_get_vc(comm, rank, &vc);
    struct tryst_peer *peer = *tryst_peer_slot(vc);
    if (attributes != MPIR_PT2PT_ATTR_CONTEXT_OFFSET(attributes) || comm->revoked ||
        vc->state != MPIDI_VC_STATE_ACTIVE || !peer ||
        !write_message(peer, comm, tag, comm->context_id + attributes, MPI_REQUEST_NULL, data,
                       count, type))
        return MPIDI_CH3_Send(data, count, type, rank, tag, comm, attributes, request);
    *request = NULL;
    see_off(peer, request);
    return MPI_SUCCESS;
}

static int send_nonblocking(MPIDI_VC_t *vc, MPIR_Request *request)
{
    struct tryst_peer *peer = *tryst_peer_slot(vc);
    if (!peer || peer->stream.link->transport->costly_flush || /* it may join a burst */
        !write_message(peer, request->comm, request->dev.match.parts.tag,
                       request->dev.match.parts.context_id, request->handle, request->dev.user_buf,
                       request->dev.user_count, request->dev.datatype))
        return false;
    MPIDI_Request_set_msg_type(request, MPIDI_REQUEST_EAGER_MSG);
    if (see_off(peer, &request)) {
        MPIR_cc_set(&request->cc, 0);
        MPIR_Object_set_ref(request, 1);
    }
    return true;
}

bool tryst_shortcut_receive(const struct tryst_record *record)
{
    MPIR_Request *request = *MPIDI_CH3U_Recvq_first_posted;
    MPIDI_CH3_Pkt_eager_send_t header;
    if (!request || record->header_size != sizeof header)
        return false;
    memcpy(&header, record->header, sizeof header);
    const MPIDI_Message_match *wanted = &request->dev.match;
    if (header.type != MPIDI_CH3_PKT_EAGER_SEND || header.match.parts.tag != wanted->parts.tag ||
        header.match.parts.rank != wanted->parts.rank ||
        header.match.parts.context_id != wanted->parts.context_id ||
        header.data_sz != (intptr_t) record->data_size ||
        !HANDLE_IS_BUILTIN(request->dev.datatype) ||
        header.data_sz >
            request->dev.user_count * MPIR_Datatype_get_basic_size(request->dev.datatype))
        return false;

    *MPIDI_CH3U_Recvq_first_posted = request->next;
    if (!request->next)
        *MPIDI_CH3U_Recvq_last_posted = NULL;
    tryst_copy_small(request->dev.user_buf, record->data, record->data_size);
    request->status.MPI_SOURCE = header.match.parts.rank;
    request->status.MPI_TAG = header.match.parts.tag;
    MPIR_STATUS_SET_COUNT(request->status, header.data_sz);
    MPIDI_Request_set_msg_type(request, MPIDI_REQUEST_EAGER_MSG);
    tryst_count_eager(header.data_sz);
    tryst_defer_error(MPID_Request_complete(request));
    return true;
}

void tryst_shortcuts_enable(bool enabled)
{
    MPIDI_CH3_Send_hook = enabled ? send_blocking : MPIDI_CH3_Send;
    MPIDI_CH3_Isend_at_once = enabled ? send_nonblocking : NULL;
}

/* The commonest message, in fewer steps than ch3 takes: short, of a basic type, and expected. */
#include "module.h"

enum { SENDS_PER_POLL = 1024 };

static int send_at_once(MPIDI_VC_t *vc, const void *data, MPI_Aint count, MPI_Datatype type,
                        int tag, MPIR_Comm *comm, int context_offset, MPI_Request handle)
{
    static unsigned sends;
    if (++sends % SENDS_PER_POLL == 0) /* or a rank that only sends would never serve the others */
        tryst_progress_in_passing();
    struct tryst_peer *peer = *tryst_peer_slot(vc);
    if (!peer || !HANDLE_IS_BUILTIN(type) || !peer->stream.link->transport->shared_memory ||
        !tryst_stream_is_clear(&peer->stream))
        return false;
    MPIDI_CH3_Pkt_eager_send_t header = {
        .type = MPIDI_CH3_PKT_EAGER_SEND,
        .match.parts = {.tag = tag,
                        .rank = (MPIDI_Rank_t) comm->rank,
                        .context_id = comm->context_id + context_offset},
        .sender_req_id = handle,
        .data_sz = count * MPIR_Datatype_get_basic_size(type)};
    size_t size = (size_t) header.data_sz;
    int eager_max;
    MPIDI_CH3_GET_EAGER_THRESHOLD(&eager_max, comm, vc);
    return size + sizeof header <= (size_t) eager_max &&
           tryst_stream_fits_record(&peer->stream, size) &&
           tryst_shm_write(peer->stream.link, &header, sizeof header, data, size);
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
    MPIDI_CH3_Send_at_once = enabled ? send_at_once : NULL;
}

/* An eager message, from its header's arrival to the completion of its receive.
 *
 * The payload goes straight to the buffer of a posted receive. Without one it is kept with the
 * message's request, until a receive matches and takes over what is still to come. */
#ifndef TRYST_NETMOD_ARRIVAL_H
#define TRYST_NETMOD_ARRIVAL_H

#include "netmod/mpich/datatype.h"
#include "netmod/mpich/queues.h"
#include "netmod/peer/peer.h"
#include "tryst/counters.h"

/* Those that return a bool return false if the record is malformed. */

/* The receive is the one that it matched, or NULL. */
bool tryst_arrival_begin(struct tryst_peer *peer, const struct tryst_record *record,
                         MPIR_Request *receive);
bool tryst_arrival_take_payload(struct tryst_peer *peer, const struct tryst_record *record);
bool tryst_arrival_take_more(struct tryst_peer *peer, const struct tryst_record *record);
/* An unexpected message has been given a buffer and a communicator. */
void tryst_arrival_claim(MPIR_Request *message);

/* Whether one memcpy puts so many bytes in its buffer. */
static inline bool tryst_takes_plainly(const MPIR_Request *receive, size_t size)
{
    return HANDLE_IS_BUILTIN(receive->dev.datatype) &&
           size <= tryst_basic_size(receive->dev.user_count, receive->dev.datatype);
}

static inline void tryst_arrival_note(struct tryst_peer *peer, MPIR_Request *request,
                                      struct tryst_envelope envelope, size_t size)
{
    request->status.MPI_SOURCE = envelope.source;
    request->status.MPI_TAG = envelope.tag;
    MPIR_STATUS_SET_COUNT(request->status, size);
    peer->eager_choice.received += size;
    tryst_counters.eager_messages++;
    tryst_counters.eager_bytes += size;
}

void tryst_acknowledge(struct tryst_peer *peer, MPI_Request send);
/* The same as tryst_arrival_begin, for a whole message that nothing has matched. */
void tryst_arrival_keep(struct tryst_peer *peer, const struct tryst_record *record);

static inline bool tryst_arrival_take_message(struct tryst_peer *peer,
                                              const struct tryst_record *record)
{
    struct tryst_wire_message header;
    size_t size = record->data_size;
    bool is_whole = record->header_size == TRYST_SHORT_HEADER;
    if (unlikely(!is_whole && record->header_size != sizeof header))
        return false;
    memcpy(&header, record->header, TRYST_SHORT_HEADER);
    bool is_synchronous = header.envelope.context & TRYST_SYNCHRONOUS;
    header.envelope.context &= ~TRYST_SYNCHRONOUS;
    MPIR_Request *receive = tryst_queues_take_receive(header.envelope);
    if (!receive && is_whole) {
        tryst_arrival_keep(peer, record);
        return true;
    }
    tryst_counters.direct_receives += receive != nullptr;
    if (receive && unlikely(is_synchronous))
        tryst_acknowledge(peer, header.request);
    if (unlikely(!is_whole || !tryst_takes_plainly(receive, size)))
        return tryst_arrival_begin(peer, record, receive);
    tryst_copy_small(receive->dev.user_buf, record->data, size);
    tryst_arrival_note(peer, receive, header.envelope, size);
    tryst_request_complete(receive);
    return true;
}

#endif

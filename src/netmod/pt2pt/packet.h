/* Sends a packet. All go this way, whether Tryst or ch3 has made them. */
#ifndef TRYST_NETMOD_PACKET_H
#define TRYST_NETMOD_PACKET_H

#include "netmod/peer/peer.h"

/* Gives the VC nemesis's hooks for ch3's packets. */
void tryst_packet_install(MPIDI_VC_t *vc);
/* Whether the packet of a nonblocking call may wait for the next poll. */
bool tryst_packet_joins_burst(struct tryst_peer *peer, size_t size);
/* Returns the request's send, for tryst_packet_queue, which completes the request in the end. */
struct tryst_send *tryst_packet_prepare(struct tryst_peer *peer, MPIR_Request *request,
                                        struct tryst_buffer body);
void tryst_packet_queue(struct tryst_peer *peer, MPIR_Request *request, const void *header,
                        size_t header_size, bool waiting);
/* Completes the request, which it makes if there is none, when all that was written has left. */
MPIR_Request *tryst_packet_follow(struct tryst_peer *peer, MPIR_Request *request);

/* Writes a packet that fits one record, and returns TRYST_DONE if it has left. With TRYST_STARTED
 * the request, which it makes if there is none, will tell. With TRYST_AGAIN it must be queued. */
[[gnu::always_inline]] static inline enum tryst_status
tryst_packet_write(struct tryst_peer *peer, MPIR_Request **request, enum tryst_record_kind kind,
                   const void *header, size_t header_size, const void *data, size_t size)
{
    TRYST_ASSERT(tryst_holds_lock());
    if (!tryst_stream_write(&peer->stream, kind, header, header_size, data, size))
        return TRYST_AGAIN;
    tryst_peer_note_traffic(peer);
    if (tryst_stream_has_left(&peer->stream))
        return TRYST_DONE;
    *request = tryst_packet_follow(peer, *request);
    return TRYST_STARTED;
}

#endif

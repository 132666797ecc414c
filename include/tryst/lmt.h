/* The rendezvous engine: moves large messages over any transport. See docs/protocols.md.
 *
 * The caller matches messages and carries the RTS. The engine writes every later packet to the link
 * itself, under a header from the caller, and the caller hands it the cookies that arrive. */
#ifndef TRYST_LMT_H
#define TRYST_LMT_H

#include "tryst/buffer.h"
#include "tryst/transport.h"

#define TRYST_COOKIE_MAX TRYST_RECORD_MIN

enum tryst_protocol_id { TRYST_AUTO, TRYST_GET, TRYST_PUT, TRYST_SPLIT, TRYST_COPY };
enum tryst_packet { TRYST_PACKET_CTS, TRYST_PACKET_COOKIE, TRYST_PACKET_DONE };

struct tryst_lmt;
struct tryst_lmt_peer;
struct tryst_transfer;

struct tryst_lmt_callbacks {
    size_t header_size;
    void (*write_header)(void *owner, enum tryst_packet packet, size_t cookie_size, void *header);
    /* The transfer is gone, and its buffer is the user's again. Never called from inside
     * tryst_lmt_send or tryst_lmt_receive. */
    void (*finished)(void *owner, bool succeeded);
};

struct tryst_lmt *tryst_lmt_open(const struct tryst_lmt_callbacks *callbacks,
                                 enum tryst_protocol_id forced);
/* After every peer has been removed and every transport stopped. */
void tryst_lmt_close(struct tryst_lmt *lmt);

struct tryst_lmt_peer *tryst_lmt_add_peer(struct tryst_lmt *lmt, struct tryst_link *link);
/* Whether the transport has gets or puts that are not done, and so may touch users' memory. */
bool tryst_lmt_peer_has_operations(const struct tryst_lmt_peer *peer);
/* Its transfers finish as failures, and their buffers are the users' again. So halt its link first,
 * and let its operations end or sever them. */
void tryst_lmt_remove_peer(struct tryst_lmt_peer *peer);

/* Starts a send, and writes the cookie of its RTS, at most TRYST_COOKIE_MAX bytes. */
struct tryst_transfer *tryst_lmt_send(struct tryst_lmt_peer *peer, void *owner,
                                      struct tryst_buffer *buffer, void *cookie,
                                      size_t *cookie_size);
/* Starts to receive the first `size` bytes of the message with this RTS cookie.
 * NULL if the cookie is malformed. */
struct tryst_transfer *tryst_lmt_receive(struct tryst_lmt_peer *peer, void *owner,
                                         struct tryst_buffer *buffer, size_t size,
                                         const void *cookie, size_t cookie_size);
/* Drops a send whose RTS the receiver has given up unmatched. No callback follows. */
void tryst_lmt_cancel(struct tryst_transfer *transfer);

/* Takes the cookie of a CTS or a COOKIE packet. False if it is malformed. */
bool tryst_lmt_handle_cookie(struct tryst_transfer *transfer, const void *cookie, size_t size);
void tryst_lmt_handle_done(struct tryst_transfer *transfer);

/* For reports. */
const char *tryst_protocol_name(enum tryst_protocol_id id);
/* The protocols that it would pick among, for contiguous or for fine-grained data. */
void tryst_lmt_describe_choice(const struct tryst_lmt *lmt, const struct tryst_transport *transport,
                               bool contiguous, char *text, size_t room);
struct tryst_transfer_state {
    void *owner;
    bool sending;
    size_t size;
    const char *protocol, *step;
};
/* Shows up to `limit` of them, and returns how many there are. */
size_t tryst_lmt_show_transfers(const struct tryst_lmt_peer *peer, size_t limit,
                                void (*show)(void *context,
                                             const struct tryst_transfer_state *state),
                                void *context);

/* Does a bounded amount of work; returns whether there was any that could be done. */
bool tryst_lmt_progress(struct tryst_lmt *lmt);
/* Whether other processes want this core, so that work spared counts for more than overlap. */
void tryst_lmt_set_crowded(struct tryst_lmt *lmt, bool crowded);
/* Whether a receive has been matched and has not finished. */
bool tryst_lmt_is_receiving(const struct tryst_lmt *lmt);
bool tryst_lmt_peer_has_transfers(const struct tryst_lmt_peer *peer);
/* Whether a transfer with this peer has something left to do here. */
bool tryst_lmt_peer_is_busy(const struct tryst_lmt_peer *peer);

#endif

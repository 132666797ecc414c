/* An offer is an eager message whose payload stays with the sender, for the receiver to get in one
 * copy as soon as it sees the header, expected or not. If the receiver is late, the sender
 * withdraws the offer and copies the payload into the fastbox after all. So it is buffered like any
 * other.
 *
 * A word in shared memory for each offer settles a race between taking and withdrawing. */
#ifndef TRYST_OFFERS_H
#define TRYST_OFFERS_H

#include "stream.h"
#include "tryst/wire.h"

/* Writes the header, to which it adds the ticket; the send is `done` later. False, with nothing
 * changed, if the stream cannot take an offer now. The body is contiguous. */
bool tryst_offers_make(struct tryst_stream *stream, struct tryst_send *send,
                       struct tryst_wire_message header, uint64_t patience);
/* Ends the offers that were read, and queues the payloads of those that are void. Returns whether
 * there were any. */
bool tryst_offers_settle(struct tryst_stream *stream);
/* Before their sends fail: what the receiver gets from now on does not count. */
void tryst_offers_void(struct tryst_stream *stream);

/* For the receiver. False if the payload will come in the stream. */
bool tryst_offers_take(struct tryst_link *link, uint32_t ticket, uint64_t address, void *to,
                       size_t size);
bool tryst_offers_can_be_taken(struct tryst_link *link);

#endif

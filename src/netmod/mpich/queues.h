/* The process's posted receives and unexpected messages. Each is a request, whose `dev.match` has
 * its envelope. They serve the tcp netmod too, through the functions that ch3 has for its own. */
#ifndef TRYST_NETMOD_QUEUES_H
#define TRYST_NETMOD_QUEUES_H

#include "request.h"

extern struct tryst_match_queue tryst_posted, tryst_unexpected;

static inline MPIR_Request *tryst_request_at(struct tryst_match_entry *entry)
{
    return tryst_request_with(TRYST_CONTAINER(entry, struct tryst_request, entry));
}

static inline void tryst_request_set_envelope(MPIR_Request *request, struct tryst_envelope envelope)
{
    request->dev.match.parts =
        (MPIDI_Message_match_parts_t) {envelope.tag, envelope.source, envelope.context};
}

/* A collective tells of an earlier error in the upper bits of its tags. */
static inline struct tryst_envelope tryst_without_error_bits(struct tryst_envelope message)
{
    message.tag = MPIR_TAG_MASK_ERROR_BITS(message.tag);
    return message;
}

/* The calls that mend a communicator go on when it is revoked. */
static inline bool tryst_outlives_revocation(int tag)
{
    tag = MPIR_TAG_MASK_ERROR_BITS(tag & ~MPIR_TAG_COLL_BIT);
    return tag == MPIR_AGREE_TAG || tag == MPIR_SHRINK_TAG;
}

static inline bool tryst_is_revoked(const MPIR_Comm *comm, int tag)
{
    return unlikely(comm->revoked) && !tryst_outlives_revocation(tag);
}

static inline MPIR_Request *tryst_queues_unpost(struct tryst_match_entry *entry)
{
    tryst_match_remove(&tryst_posted, entry);
    TRYST_CONTAINER(entry, struct tryst_request, entry)->is_posted = false;
    return tryst_request_at(entry);
}

/* These two return NULL if none matches. */

static inline MPIR_Request *tryst_queues_take_receive(struct tryst_envelope message)
{
    struct tryst_match_entry *entry =
        tryst_match_find_receive(&tryst_posted, tryst_without_error_bits(message));
    return entry ? tryst_queues_unpost(entry) : nullptr;
}

static inline MPIR_Request *tryst_queues_take_message(struct tryst_envelope receive)
{
    struct tryst_match_entry *entry = tryst_match_find_message(&tryst_unexpected, receive);
    if (!entry)
        return nullptr;
    tryst_match_remove(&tryst_unexpected, entry);
    MPII_UNEXPQ_FORGET(tryst_request_at(entry));
    return tryst_request_at(entry);
}

/* Whether its communicator is revoked. */
bool tryst_queues_refuse(struct tryst_envelope message);
void tryst_queues_fail_for_dead_source(MPIR_Request *receive);

/* Makes its request; or returns NULL, if it is refused. */
[[gnu::always_inline]] static inline MPIR_Request *
tryst_queues_add_message(struct tryst_envelope message)
{
    if (unlikely(tryst_any_revoked) && tryst_queues_refuse(message))
        return nullptr;
    MPIR_Request *request = tryst_request_create(MPIR_REQUEST_KIND__RECV);
    request->dev.recv_pending_count = 1;
    tryst_request_set_envelope(request, message);
    if (tryst_requests_are_exhausted())
        tryst_too_many_unexpected = true;
    MPII_UNEXPQ_REMEMBER(request, message.source, message.tag, message.context);
    tryst_match_add(&tryst_unexpected, &tryst_request_of(request)->entry,
                    tryst_without_error_bits(message));
    return request;
}

/* Posts it, or fails it if its source has died. */
static inline void tryst_queues_post(MPIR_Request *receive, struct tryst_envelope envelope)
{
    struct tryst_request *state = tryst_request_of(receive);
    tryst_request_set_envelope(receive, envelope);
    if (envelope.source != MPI_ANY_SOURCE &&
        unlikely(receive->comm->dev.vcrt->vcr_table[envelope.source]->state ==
                 MPIDI_VC_STATE_MORIBUND)) {
        tryst_queues_fail_for_dead_source(receive);
        return;
    }
    state->is_posted = true;
    tryst_match_add(&tryst_posted, &state->entry, envelope);
}

/* Takes out those that the test picks, and returns them as a list through `next`. */
MPIR_Request *tryst_queues_extract(struct tryst_match_queue *queue,
                                   bool (*picks)(MPIR_Request *request, void *context),
                                   void *context);
/* Fails the posted receives that the test picks. */
void tryst_queues_fail_receives(bool (*picks)(MPIR_Request *receive, void *context), void *context,
                                int error_class, const char *cause);

#endif

#include "queues.h"

static_assert(MPI_ANY_TAG == TRYST_ANY_TAG && MPI_ANY_SOURCE == TRYST_ANY_SOURCE,
              "envelopes hold MPI's wildcards");

struct tryst_match_queue tryst_posted = TRYST_MATCH_QUEUE_EMPTY(tryst_posted),
                         tryst_unexpected = TRYST_MATCH_QUEUE_EMPTY(tryst_unexpected);

/* ch3 counts here if it is configured with its pvars. */
extern unsigned long long PVAR_LEVEL_unexpected_recvq_buffer_size;
unsigned long long PVAR_LEVEL_unexpected_recvq_buffer_size;

bool tryst_queues_refuse(struct tryst_envelope message)
{
    MPIR_Comm *comm = nullptr;
    MPIDI_CH3I_Comm_find(message.context, &comm);
    return comm && tryst_is_revoked(comm, message.tag);
}

void tryst_queues_fail_for_dead_source(MPIR_Request *receive)
{
    tryst_fail("rank %d of this communicator has died", receive->dev.match.parts.rank);
    tryst_request_fail(receive, tryst_mpi_error(MPIX_ERR_PROC_FAILED));
}

MPIR_Request *tryst_queues_extract(struct tryst_match_queue *queue,
                                   bool (*picks)(MPIR_Request *request, void *context),
                                   void *context)
{
    MPIR_Request *list = nullptr, **end = &list;
    for (struct tryst_match_entry *entry = TAILQ_FIRST(&queue->entries), *next; entry;
         entry = next) {
        MPIR_Request *request = tryst_request_at(entry);
        next = TAILQ_NEXT(entry, order);
        if (!picks(request, context))
            continue;
        tryst_match_remove(queue, entry);
        tryst_request_of(request)->is_posted = false;
        MPII_UNEXPQ_FORGET(request);
        *end = request;
        end = &request->next;
    }
    *end = nullptr;
    return list;
}

void tryst_queues_fail_receives(bool (*picks)(MPIR_Request *receive, void *context), void *context,
                                int error_class, const char *cause)
{
    MPIR_Request *receive = tryst_queues_extract(&tryst_posted, picks, context), *next;
    if (!receive)
        return;
    tryst_fail("%s", cause);
    for (int error = tryst_mpi_error(error_class); receive; receive = next) {
        next = receive->next;
        tryst_request_fail(receive, error);
    }
}

/* ch3's names. F: find, D: dequeue, AE: allocate and enqueue, P: posted, U: unexpected. */

static struct tryst_envelope envelope_of(const MPIDI_Message_match *match)
{
    return (struct tryst_envelope){match->parts.tag, match->parts.rank, match->parts.context_id};
}

int MPIDI_CH3U_Recvq_init(void)
{
    return MPI_SUCCESS;
}

int MPIDI_CH3U_Recvq_count_unexp(void)
{
    return (int) tryst_unexpected.count;
}

int MPIDI_CH3U_Recvq_FU(int source, int tag, int context, MPI_Status *status)
{
    struct tryst_match_entry *entry = tryst_match_find_message(
        &tryst_unexpected, (struct tryst_envelope){tag, source, (uint32_t) context});
    if (entry)
        MPIR_Request_extract_status(tryst_request_at(entry), status);
    return entry != nullptr;
}

static bool was_sent_by(struct tryst_match_entry *message, void *request)
{
    return tryst_request_at(message)->dev.sender_req_id == *(MPI_Request *) request;
}

/* Earlier messages may bear the same handle, if their sends have completed. */
MPIR_Request *MPIDI_CH3U_Recvq_FDU(MPI_Request send, MPIDI_Message_match *match)
{
    struct tryst_match_entry *entry = tryst_match_find_last_message(
        &tryst_unexpected, tryst_without_error_bits(envelope_of(match)), was_sent_by, &send);
    if (!entry)
        return nullptr;
    tryst_match_remove(&tryst_unexpected, entry);
    MPII_UNEXPQ_FORGET(tryst_request_at(entry));
    return tryst_request_at(entry);
}

MPIR_Request *MPIDI_CH3U_Recvq_FDU_matchonly(int source, int tag, int context_id, MPIR_Comm *comm,
                                             int *foundp)
{
    MPIR_Request *message =
        tryst_queues_take_message((struct tryst_envelope){tag, source, (uint32_t) context_id});
    *foundp = message != nullptr;
    if (message)
        tryst_request_set_comm(message, comm);
    return message;
}

MPIR_Request *MPIDI_CH3U_Recvq_FDU_or_AEP(int source, int tag, int context_id, MPIR_Comm *comm,
                                          void *user_buf, MPI_Aint user_count,
                                          MPI_Datatype datatype, int *foundp)
{
    MPIR_Request *request = MPIDI_CH3U_Recvq_FDU_matchonly(source, tag, context_id, comm, foundp);
    if (!request) {
        request = tryst_request_create(MPIR_REQUEST_KIND__RECV);
        tryst_request_set_comm(request, comm);
        tryst_queues_post(request, (struct tryst_envelope){tag, source, (uint32_t) context_id});
    }
    tryst_request_set_buffer(request, user_buf, user_count, datatype);
    return request;
}

/* The request for a message on a revoked communicator is complete already. */
MPIR_Request *MPIDI_CH3U_Recvq_FDP_or_AEU(MPIDI_Message_match *match, int *foundp)
{
    MPIR_Request *request = tryst_queues_take_receive(envelope_of(match));
    *foundp = request != nullptr;
    if (!request)
        request = tryst_queues_add_message(envelope_of(match));
    return request ? request : MPIR_Request_create_null_recv();
}

int MPIDI_CH3U_Recvq_DP(MPIR_Request *rreq)
{
    struct tryst_request *state = tryst_request_of(rreq);
    return state->is_posted && tryst_queues_unpost(&state->entry);
}

static bool is_from(MPIR_Request *receive, void *vc)
{
    int source = receive->dev.match.parts.rank;
    return source != MPI_ANY_SOURCE && receive->comm->dev.vcrt->vcr_table[source] == vc;
}

int MPIDI_CH3U_Complete_posted_with_error(MPIDI_VC_t *vc)
{
    tryst_queues_fail_receives(is_from, vc, MPIX_ERR_PROC_FAILED,
                               "the process that this call waits for has died or left");
    return MPI_SUCCESS;
}

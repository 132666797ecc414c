/* Messages that are never received.
 *
 * Those that have arrived go with their communicator. One that is still on its way must not match
 * on the next communicator with that context id, so the id's upper bits hold a generation. */
#include "netmod/coll/collectives.h"
#include "netmod/mpich/queues.h"

enum { GENERATIONS = 1 << (31 - MPIR_CONTEXT_ID_BITS) };

static_assert(MPIR_CONTEXT_ID_BITS == 20 && sizeof(MPIDI_Rank_t) == 4,
              "configure MPICH with the options in maint/mpich-options");

bool tryst_any_revoked;

int tryst_context_generation(MPIR_Comm *parent, MPIR_Group *group, int tag, int *bits)
{
    static unsigned made_by_groups;
    /* The hash keeps the children of different parents apart. */
    unsigned number = group ? made_by_groups : parent->dev.tryst.children++;
    unsigned origin = (unsigned) parent->context_id * 2654435761U >> MPIR_CONTEXT_ID_BITS;
    int mpi_errno = MPI_SUCCESS;
    if (group) {
        mpi_errno = MPII_Allreduce_group(MPI_IN_PLACE, &number, 1, TRYST_UNSIGNED, MPI_MAX, parent,
                                         group, tag | MPIR_TAG_COLL_BIT, 0);
        made_by_groups = MPL_MAX(made_by_groups, number + 1);
    }
    *bits = (int) ((origin + number) % GENERATIONS << MPIR_CONTEXT_ID_BITS);
    return mpi_errno;
}

static bool is_eager(const MPIR_Request *message)
{
    return MPIDI_Request_get_msg_type(message) == MPIDI_REQUEST_EAGER_MSG;
}

static void free_message(MPIR_Request *message)
{
    if (is_eager(message) && message->dev.recv_data_sz > 0)
        MPL_free(message->dev.tmpbuf);
    MPIR_Object_set_ref(message, 1);
    MPIR_Request_free(message);
}

/* Receives it into no bytes, without waiting. `sender` is needed unless it is plainly eager. */
static void drop(MPIR_Request *message, MPIDI_VC_t *sender)
{
    tryst_request_set_buffer(message, nullptr, 0, TRYST_BYTE);
    if (is_eager(message) && MPIDI_Request_get_sync_send_flag(message))
        MPIDI_CH3_EagerSyncAck(sender, message);
    if (is_eager(message) ? MPIR_Request_is_complete(message)
                          : sender->rndvRecv_fn(sender, message) != MPI_SUCCESS) {
        free_message(message);
        return;
    }
    if (is_eager(message))
        MPIDI_Request_decr_pending(message);
    MPIR_Request_free(message);
}

static bool owns_its_id(const MPIR_Comm *comm)
{
    return !(comm->recvcontext_id & (MPIR_CONTEXT_SUBCOMM_MASK | MPIR_CONTEXT_IS_LOCALCOMM_MASK |
                                     MPIR_CONTEXT_DYNAMIC_PROC_MASK));
}

static bool is_to_self(const MPIR_Request *message)
{
    return MPIDI_Request_get_msg_type(message) == MPIDI_REQUEST_SELF_MSG;
}

static bool awaits_answer(const MPIR_Request *message)
{
    return !is_eager(message) || MPIDI_Request_get_sync_send_flag(message);
}

static void drop_all(MPIR_Comm *comm, bool (*picks)(MPIR_Request *message, void *comm))
{
    for (MPIR_Request *message = tryst_queues_extract(&tryst_unexpected, picks, comm), *next;
         message; message = next) {
        MPIDI_VC_t *sender = nullptr;
        next = message->next;
        if (is_to_self(message)) {
            if (message->dev.partner_request)
                tryst_request_fail(message->dev.partner_request, tryst_revoked_error());
            free_message(message);
            continue;
        }
        if (awaits_answer(message))
            MPIDI_Comm_get_vc_set_active(comm, message->dev.match.parts.rank, &sender);
        drop(message, sender);
    }
}

static unsigned difference_in_context(const MPIR_Request *request, const MPIR_Comm *comm)
{
    return (request->dev.match.parts.context_id ^ comm->recvcontext_id) &
           ~(unsigned) MPIR_CONTEXT_SUFFIX_MASK;
}

/* The ranks of an earlier generation mean nothing now, so its senders cannot be told. */
static bool goes_with(MPIR_Request *message, void *comm)
{
    const unsigned id_bits = MPIR_CONTEXT_PREFIX_MASK | MPIR_CONTEXT_DYNAMIC_PROC_MASK;
    return !is_to_self(message) &&
           !(difference_in_context(message, comm) & (awaits_answer(message) ? ~0U : id_bits));
}

void tryst_drop_unreceived(MPIR_Comm *comm)
{
    /* During MPI_Finalize, a sender may yet cancel. */
    if (!HANDLE_IS_BUILTIN(comm->handle) && owns_its_id(comm))
        drop_all(comm, goes_with);
}

static bool ends_with_revocation(MPIR_Request *request, void *context)
{
    const MPIR_Comm *comm = context;
    return !difference_in_context(request, comm) &&
           (request->dev.match.parts.context_id == comm->recvcontext_id ||
            !tryst_outlives_revocation(request->dev.match.parts.tag));
}

static void clear_revoked(MPIR_Comm *comm)
{
    if (!comm)
        return;
    tryst_collectives_revoke(comm);
    drop_all(comm, ends_with_revocation);
    tryst_queues_fail_receives(ends_with_revocation, comm, MPIX_ERR_REVOKED, TRYST_REVOKED);
}

/* For a communicator that was just revoked. */
int MPIDI_CH3U_Clean_recvq(MPIR_Comm *comm_ptr)
{
    clear_revoked(comm_ptr->node_comm);
    clear_revoked(comm_ptr->node_roots_comm);
    clear_revoked(comm_ptr);
    return MPI_SUCCESS;
}

static bool is_any(MPIR_Request *request, void *unused)
{
    (void) request, (void) unused;
    return true;
}

void tryst_empty_receive_queues(void)
{
    for (MPIR_Request *message = tryst_queues_extract(&tryst_unexpected, is_any, nullptr), *next;
         message; message = next) {
        next = message->next;
        free_message(message);
    }
    tryst_queues_extract(&tryst_posted, is_any, nullptr);
    tryst_match_clear(&tryst_unexpected);
    tryst_match_clear(&tryst_posted);
}

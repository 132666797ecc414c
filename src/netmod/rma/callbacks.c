#include "callbacks.h"

#include "netmod/mpich/reductions.h"
#include "netmod/peer/contact.h"
#include "netmod/progress/loop.h"
#include "netmod/pt2pt/packet.h"
#include "netmod/pt2pt/rendezvous.h"

static struct tryst_peers *peers;

static int error_of(enum tryst_rma_error kind)
{
    static const int classes[] = {[TRYST_RMA_SYNC] = MPI_ERR_RMA_SYNC,
                                  [TRYST_RMA_RANGE] = MPI_ERR_RMA_RANGE,
                                  [TRYST_RMA_FAILED] = MPIX_ERR_PROC_FAILED};
    return tryst_mpi_error(classes[kind]);
}

static MPIR_Comm *comm_of(const struct tryst_window *window)
{
    return ((const MPIR_Win *) window->owner)->comm_ptr;
}

static struct tryst_rma_peer *reach(const struct tryst_window *window, unsigned rank)
{
    MPIDI_VC_t *vc;
    MPIDI_Comm_get_vc_set_active(comm_of(window), (int) rank, &vc);
    struct tryst_peer *peer = tryst_peer_of(vc);
    return peer ? &peer->rma : nullptr;
}

/* By way of MPICH, which hears of deaths from the launcher. */
static int poll_once(void)
{
    return MPID_Progress_test(nullptr);
}

struct window_wait {
    const char *what;
    bool (*is_over)(void *context);
    void *context;
    int completions;
};

static bool has_news(void *context)
{
    const struct window_wait *wait = context;
    return tryst_completions() != wait->completions || wait->is_over(wait->context);
}

static void describe(void *context, FILE *out)
{
    fprintf(out, "  %s, in a window\n", ((const struct window_wait *) context)->what);
}

static int await(const struct tryst_window *window, const char *what,
                 bool (*is_over)(void *context), void *context)
{
    struct window_wait wait = {what, is_over, context, 0};
    int mpi_errno;
    do {
        wait.completions = tryst_completions();
        if ((mpi_errno = poll_once()) || is_over(context))
            break;
        mpi_errno = tryst_has_lost_member(comm_of(window))
                        ? tryst_wait_among_survivors(is_over, context)
                        : tryst_progress_until((struct tryst_goal){has_news, &wait, describe});
    } while (!mpi_errno && !is_over(context));
    return mpi_errno;
}

static void cut_off(struct tryst_rma_peer *peer)
{
    tryst_peer_fail(peer->link->owner);
}

static void wake_node(void)
{
    if (peers->poller->shm)
        tryst_shm_notify_all(peers->poller->shm);
}

static void note_traffic(struct tryst_rma_peer *peer)
{
    tryst_peer_note_traffic(peer->link->owner);
    tryst_wake_sleeper();
}

static bool may_wait(struct tryst_rma_peer *peer, size_t size, bool is_idle)
{
    return (is_idle && peers->background) || tryst_packet_joins_burst(peer->link->owner, size);
}

static void hold_type(void *type)
{
    MPIR_Datatype_ptr_add_ref((MPIR_Datatype *) type);
}

static void release_type(void *type)
{
    MPIR_Datatype *datatype = type;
    MPIR_Datatype_ptr_release(datatype);
}

static void *create_request(void)
{
    return tryst_request_allocate(MPIR_REQUEST_KIND__RMA);
}

static void complete_request(void *request, int mpi_errno)
{
    if (tryst_is_running())
        tryst_request_fail(request, mpi_errno);
}

static void end_transfer(MPIR_Request *carrier, bool succeeded)
{
    tryst_rma_transfer_ended(tryst_carrier_free(carrier), succeeded);
}

static uint32_t send_data(struct tryst_rma_peer *peer, struct tryst_rma_message *message,
                          struct tryst_buffer buffer, void *cookie, size_t *cookie_size)
{
    return tryst_carrier_send(peer->link->owner,
                              (struct tryst_cargo){buffer, message, end_transfer}, cookie,
                              cookie_size);
}

static bool receive_data(struct tryst_rma_peer *peer, struct tryst_rma_message *message,
                         struct tryst_buffer buffer, uint32_t sender, const void *cookie,
                         size_t cookie_size)
{
    return tryst_carrier_receive(peer->link->owner,
                                 (struct tryst_cargo){buffer, message, end_transfer}, sender,
                                 cookie, cookie_size);
}

void tryst_rma_start(struct tryst_peers *all_peers)
{
    static const struct tryst_rma_callbacks callbacks = {.error = error_of,
                                                         .reach = reach,
                                                         .wait = await,
                                                         .poll = poll_once,
                                                         .cut_off = cut_off,
                                                         .wake_node = wake_node,
                                                         .note_traffic = note_traffic,
                                                         .may_wait = may_wait,
                                                         .hold_type = hold_type,
                                                         .release_type = release_type,
                                                         .create_request = create_request,
                                                         .complete_request = complete_request,
                                                         .find_reduction = tryst_reduction_find,
                                                         .send = send_data,
                                                         .receive = receive_data};
    peers = all_peers;
    tryst_windows_open(&peers->windows, &callbacks, tryst_settings()->protocol != TRYST_COPY);
}

struct tryst_windows *tryst_all_windows(void)
{
    return &peers->windows;
}

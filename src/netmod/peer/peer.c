#include "peer.h"

#include "netmod/mpich/datatype.h"

/* For a library to end what is under way with a failed peer. */
constexpr uint64_t DRAIN_TIME = TRYST_SECOND;

static struct tryst_link *link_of(struct tryst_monitored *process)
{
    return TRYST_CONTAINER(process, struct tryst_peer, monitored)->stream.link;
}

static bool is_alive(struct tryst_monitored *process)
{
    return tryst_network_is_alive(link_of(process));
}

static const struct tryst_wire_place *locate(struct tryst_monitored *process)
{
    return tryst_network_check_on(link_of(process));
}

static void give_up(struct tryst_monitored *process, bool cut)
{
    tryst_network_give_up(link_of(process), cut);
}

struct tryst_peer *tryst_peer_create(struct tryst_peers *peers, MPIDI_VC_t *vc,
                                     struct tryst_link *link)
{
    static const struct tryst_monitor_ops monitor_ops = {is_alive, locate, give_up};
    bool local = link->transport->shared_memory;
    struct tryst_limits limits = local
                                     ? tryst_limits_in_node(tryst_shm_capacity(peers->poller->shm))
                                     : tryst_limits_on_network(peers->poller->fabric);
    struct tryst_peer *peer = tryst_alloc(sizeof *peer);
    *peer = (struct tryst_peer){.set = peers,
                                .vc = vc,
                                .lmt = tryst_lmt_add_peer(peers->lmt, link),
                                .rma = {.link = link, .rendezvous_min = limits.rma_rendezvous_min},
                                .coll.link = link,
                                .foreign = !vc || vc->pg != MPIDI_Process.my_pg,
                                .refused = !vc};
    tryst_stream_init(&peer->stream, &peers->streams, link);
    LIST_INSERT_HEAD(&peers->all, peer, siblings);
    link->owner = peer;
    if (!local)
        tryst_detector_add(peers->detector, &peer->monitored, &monitor_ops);
    if (vc) {
        TRYST_ASSERT(!tryst_vc_of(vc)->peer);
        tryst_limits_apply(limits, vc);
        tryst_vc_of(vc)->peer = peer;
        tryst_detector_remove(&tryst_vc_of(vc)->monitored);
    }
    return peer;
}

static void begin_ending(struct tryst_peer *peer, bool failed)
{
    if (peer->state == TRYST_PEER_OPEN)
        LIST_INSERT_HEAD(&peer->set->ending, peer, ending);
    if (peer->state != TRYST_PEER_FAILED)
        peer->state = failed ? TRYST_PEER_FAILED : TRYST_PEER_CLOSING;
    tryst_wake_sleeper();
}

void tryst_peer_close(struct tryst_peer *peer)
{
    begin_ending(peer, false);
}

void tryst_peer_fail(struct tryst_peer *peer)
{
    if (peer->state == TRYST_PEER_FAILED)
        return;
    char ends[256] = "";
    if (!peer->stream.link->transport->shared_memory)
        tryst_network_describe_ends(peer->stream.link, ends, sizeof ends);
    if (peer->foreign || !peer->vc)
        tryst_fail("cannot reach a process of another job%s: %s", ends, tryst_error());
    else
        tryst_fail("rank %d on %s cannot reach rank %d%s: %s", MPIR_Process.rank, MPID_nem_hostname,
                   peer->vc->pg_rank, ends, tryst_error());
    peer->error = tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    if (peer->connecting)
        tryst_defer_error(peer->error);
    begin_ending(peer, true);
}

void tryst_peer_link_broke(struct tryst_link *link)
{
    struct tryst_peer *peer = link->owner;
    /* A closed peer may have left. */
    bool expected = !link->cut && (peer->set->finalizing || peer->answered_close);
    tryst_peer_fail(peer);
    if (!peer->foreign && !MPIR_CVAR_ENABLE_FT && !expected)
        tryst_fatal("%s. Check the network, and whether that rank has died.", tryst_error());
}

static void fail_eager_arrivals(struct tryst_peer *peer)
{
    tryst_datatype_close(&peer->arrival.to);
    if (peer->arrival.request)
        LIST_INSERT_HEAD(&peer->awaiting_payload, tryst_request_of(peer->arrival.request),
                         awaiting);
    peer->arrival.request = nullptr;
    for (struct tryst_request *state; (state = LIST_FIRST(&peer->awaiting_payload));) {
        LIST_REMOVE(state, awaiting);
        if (tryst_is_running())
            tryst_request_fail(tryst_request_with(state), peer->error);
    }
}

static void release(struct tryst_peer *peer)
{
    struct tryst_link *link = peer->stream.link;
    peer->state = TRYST_PEER_FAILED; /* whatever the callbacks below send fails too */
    tryst_rma_remove_peer(&peer->rma, peer->error);
    tryst_coll_remove_peer(&peer->set->coll, &peer->coll);
    tryst_lmt_remove_peer(peer->lmt);
    tryst_stream_abort(&peer->stream);
    tryst_acks_fail(&peer->awaiting_acks, peer->error);
    fail_eager_arrivals(peer);
    tryst_eager_choice_free(&peer->eager_choice);
    tryst_directory_cancel(peer->set->directory, peer);
    tryst_detector_remove(&peer->monitored);
    link->owner = nullptr;
    if (!link->transport->shared_memory)
        tryst_network_remove_link(link);
    if (peer->vc)
        tryst_vc_of(peer->vc)->peer = nullptr;
    LIST_REMOVE(peer, siblings);
    tryst_free(peer);
}

static bool has_parted(struct tryst_peer *peer)
{
    return tryst_stream_is_idle(&peer->stream) && !tryst_lmt_peer_is_busy(peer->lmt) &&
           (peer->refused || tryst_network_part(peer->stream.link));
}

/* Failing its requests hands their buffers back, so the library must have let go of them. */
static bool has_drained(struct tryst_peer *peer)
{
    struct tryst_link *link = peer->stream.link;
    if (link->transport->shared_memory)
        return true;
    bool drained = tryst_network_halt(link) && !tryst_lmt_peer_has_operations(peer->lmt) &&
                   !peer->rma.operations;
    if (!peer->drain_deadline) {
        peer->drain_deadline = tryst_now() + DRAIN_TIME;
        if (!drained || tryst_lmt_show_transfers(peer->lmt, 0, nullptr, nullptr))
            tryst_network_sever(link);
    }
    return drained || tryst_now() > peer->drain_deadline;
}

static void fail_partial_receive(MPIDI_VC_t *vc, int error)
{
    MPIR_Request *request = vc->ch.recv_active;
    vc->ch.recv_active = nullptr;
    if (request)
        tryst_request_fail(request, error);
}

static void end(struct tryst_peer *peer)
{
    int error = peer->error;
    MPIDI_VC_t *vc = peer->vc;
    bool of_port = vc && !vc->pg;
    LIST_REMOVE(peer, ending);
    release(peer);
    if (!vc || vc->state == MPIDI_VC_STATE_INACTIVE_CLOSED)
        return;
    fail_partial_receive(vc, error);
    tryst_defer_error(MPIDI_CH3U_Handle_connection(vc, MPIDI_VC_EVENT_TERMINATED));
    if (of_port)
        vc->state = MPIDI_VC_STATE_INACTIVE; /* ch3 waits for this even after a failure */
    MPIDI_CH3_Progress_signal_completion();
}

bool tryst_peers_end(struct tryst_peers *peers)
{
    struct tryst_peer *peer;
    LIST_FOREACH (peer, &peers->ending, ending)
        if (peer->state == TRYST_PEER_FAILED ? has_drained(peer) : has_parted(peer)) {
            end(peer);
            return true;
        }
    return false;
}

void tryst_peers_free(struct tryst_peers *peers)
{
    while (!LIST_EMPTY(&peers->all))
        release(LIST_FIRST(&peers->all));
}

static void free_copy(struct tryst_send *send, bool sent)
{
    (void) sent;
    tryst_free(send);
}

static void queue_copy(struct tryst_peer *peer, enum tryst_record_kind kind, const void *header,
                       size_t header_size, const void *data, size_t size)
{
    struct tryst_send *send = tryst_alloc(sizeof *send + header_size + size);
    char *bytes = (char *) (send + 1);
    memcpy(bytes, header, header_size);
    tryst_copy_small(bytes + header_size, data, size);
    *send = (struct tryst_send){.header = bytes,
                                .header_size = (uint8_t) header_size,
                                .kind = kind,
                                .body = tryst_buffer_contiguous(bytes + header_size, size),
                                .done = free_copy};
    if (tryst_stream_queue(&peer->stream, send, false))
        tryst_free(send);
    tryst_wake_sleeper();
}

void tryst_peer_send_copy(struct tryst_peer *peer, enum tryst_record_kind kind, const void *header,
                          size_t header_size, const void *data, size_t size)
{
    tryst_peer_note_traffic(peer);
    if (!tryst_stream_write(&peer->stream, kind, header, header_size, data, size))
        queue_copy(peer, kind, header, header_size, data, size);
}

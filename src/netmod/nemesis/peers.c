/* The life of a peer, beside that of its virtual connection (VC).
 *
 * A peer in this job lasts until finalize. One of another job ends with its VC, but always from
 * tryst_peers_end: telling MPICH may free the VC, and the request for it comes from inside a poll.
 */
#include "module.h"

enum { LAST_POLLS = 64 };

struct tryst_peer *tryst_peer_create(MPIDI_VC_t *vc, struct tryst_link *link)
{
    bool local = link->transport->shared_memory;
    struct tryst_peer *peer = tryst_alloc_zeroed(sizeof *peer);
    tryst_stream_init(&peer->stream, &tryst.streams, link);
    peer->vc = vc;
    peer->lmt = tryst_lmt_add_peer(tryst.lmt, link);
    peer->fetch_min = tryst_settings_fetch_min(local);
    peer->foreign = vc->pg != MPIDI_Process.my_pg;
    LIST_INSERT_HEAD(&tryst.peers, peer, siblings);
    tryst_settings_apply_limits(vc, local);
    link->owner = peer;
    *tryst_peer_slot(vc) = peer;
    return peer;
}

int tryst_vc_init(MPIDI_VC_t *vc)
{
    tryst_send_install(vc);
    tryst_rendezvous_install(vc);
    if (vc->pg != MPIDI_Process.my_pg)
        *tryst_peer_slot(vc) = NULL;
    if (!*tryst_peer_slot(vc))
        tryst_settings_apply_limits(vc, false);
    return MPI_SUCCESS;
}

static void begin_ending(struct tryst_peer *peer, bool failed)
{
    if (peer->state == TRYST_PEER_OPEN)
        LIST_INSERT_HEAD(&tryst.ending_peers, peer, ending);
    if (peer->state != TRYST_PEER_FAILED)
        peer->state = failed ? TRYST_PEER_FAILED : TRYST_PEER_CLOSING;
    tryst_progress_is_due();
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
    bool expected = !link->cut && (tryst.finalizing || peer->answered_close);
    tryst_peer_fail(peer);
    if (!peer->foreign && !MPIR_CVAR_ENABLE_FT && !expected)
        tryst_fatal("%s. Check the network, and whether that rank has died.", tryst_error());
}

static void release(struct tryst_peer *peer)
{
    struct tryst_link *link = peer->stream.link;
    peer->state = TRYST_PEER_FAILED; /* whatever the callbacks below send fails too */
    tryst_lmt_remove_peer(peer->lmt);
    tryst_stream_abort(&peer->stream);
    tryst_answers_fail(peer);
    tryst_directory_cancel(&tryst.directory, peer);
    link->owner = NULL;
    if (!link->transport->shared_memory)
        tryst_network_remove_link(link);
    if (peer->vc)
        *tryst_peer_slot(peer->vc) = NULL;
    LIST_REMOVE(peer, siblings);
    free(peer);
}

static bool has_parted(struct tryst_peer *peer)
{
    return tryst_stream_is_idle(&peer->stream) && !tryst_lmt_peer_is_busy(peer->lmt) &&
           tryst_network_part(peer->stream.link);
}

static void fail_partial_receive(MPIDI_VC_t *vc, int error)
{
    MPIR_Request *request = vc->ch.recv_active;
    vc->ch.recv_active = NULL;
    if (request) {
        request->status.MPI_ERROR = error;
        tryst_defer_error(MPID_Request_complete(request));
    }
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

bool tryst_peers_end(void)
{
    struct tryst_peer *peer;
    LIST_FOREACH (peer, &tryst.ending_peers, ending)
        if (peer->state == TRYST_PEER_FAILED || has_parted(peer)) {
            end(peer);
            return true;
        }
    return false;
}

void tryst_peers_free(void)
{
    while (!LIST_EMPTY(&tryst.peers))
        release(LIST_FIRST(&tryst.peers));
}

int tryst_vc_terminate(MPIDI_VC_t *vc)
{
    /* What a dead rank sent before it left still counts. */
    for (int polls = 0;
         vc->state != MPIDI_VC_STATE_CLOSED && polls < LAST_POLLS && tryst_progress_in_passing();
         polls++)
        continue;
    if (vc->state == MPIDI_VC_STATE_MORIBUND || vc->state == MPIDI_VC_STATE_INACTIVE_CLOSED)
        return MPI_SUCCESS;
    struct tryst_peer *peer = *tryst_peer_slot(vc);
    tryst.rank_has_died |= vc->state != MPIDI_VC_STATE_CLOSED;
    if (peer && vc->state != MPIDI_VC_STATE_CLOSED) {
        tryst_fail("it has exited");
        tryst_peer_fail(peer);
    } else if (peer && peer->foreign) {
        tryst_peer_close(peer);
    } else {
        if (peer) {
            peer->answered_close = true;
            peer->stream.link->may_leave = !tryst_finalize_is_collective();
        }
        return MPIDI_CH3U_Handle_connection(vc, MPIDI_VC_EVENT_TERMINATED);
    }
    return MPI_SUCCESS;
}

int tryst_vc_destroy(MPIDI_VC_t *vc)
{
    /* Outside init and finalize, the slot may never have been set. */
    struct tryst_peer *peer = tryst.running ? *tryst_peer_slot(vc) : NULL;
    if (peer) {
        *tryst_peer_slot(vc) = NULL;
        peer->connecting = false;
        tryst_fail("its communicator is gone");
        tryst_peer_fail(peer);
        peer->vc = NULL;
    }
    return MPI_SUCCESS;
}

#include "vc.h"

#include "netmod/peer/foreign.h"
#include "netmod/progress/loop.h"
#include "netmod/pt2pt/packet.h"
#include "netmod/pt2pt/rendezvous.h"

enum { LAST_POLLS = 64 };

static struct tryst_peers *peers;

void tryst_vc_start(struct tryst_peers *all_peers)
{
    peers = all_peers;
}

int tryst_vc_init(MPIDI_VC_t *vc)
{
    tryst_packet_install(vc);
    tryst_rendezvous_install(vc);
    if (vc->pg != MPIDI_Process.my_pg)
        *tryst_vc_of(vc) = (struct tryst_vc){};
    if (!tryst_vc_of(vc)->peer)
        tryst_limits_apply(tryst_limits_on_network(peers->poller->fabric), vc);
    return MPI_SUCCESS;
}

int tryst_vc_terminate(MPIDI_VC_t *vc)
{
    /* What a dead rank sent before it left still counts. */
    for (int polls = 0;
         vc->state != MPIDI_VC_STATE_CLOSED && polls < LAST_POLLS && tryst_progress_poll(); polls++)
        continue;
    if (vc->state == MPIDI_VC_STATE_MORIBUND || vc->state == MPIDI_VC_STATE_INACTIVE_CLOSED)
        return MPI_SUCCESS;
    struct tryst_peer *peer = tryst_vc_of(vc)->peer;
    peers->rank_has_died |= vc->state != MPIDI_VC_STATE_CLOSED;
    if (peer && vc->state != MPIDI_VC_STATE_CLOSED) {
        tryst_fail("it has exited");
        tryst_peer_fail(peer);
    } else if (peer && peer->foreign) {
        tryst_peer_close(peer);
    } else {
        if (peer) {
            peer->answered_close = true;
            peer->stream.link->may_leave = !tryst_finalize_is_collective(peers);
        }
        return MPIDI_CH3U_Handle_connection(vc, MPIDI_VC_EVENT_TERMINATED);
    }
    return MPI_SUCCESS;
}

int tryst_vc_destroy(MPIDI_VC_t *vc)
{
    /* Outside init and finalize, the slot may never have been set. */
    if (!tryst_is_running())
        return MPI_SUCCESS;
    struct tryst_peer *peer = tryst_vc_of(vc)->peer;
    tryst_foreign_part(vc);
    if (peer) {
        tryst_vc_of(vc)->peer = nullptr;
        peer->connecting = false;
        tryst_fail("its communicator is gone");
        tryst_peer_fail(peer);
        peer->vc = nullptr;
    }
    return MPI_SUCCESS;
}

/* The life of a peer, beside that of its virtual connection (VC).
 *
 * A peer in this job lasts until finalize. One of another job ends with its VC, but always from
 * tryst_peers_end: telling MPICH may free the VC, and the request for it comes from inside a poll.
 */
#ifndef TRYST_NETMOD_PEER_H
#define TRYST_NETMOD_PEER_H

#include "bootstrap/directory.h"
#include "coll/engine.h"
#include "netmod/mpich/errors.h"
#include "netmod/mpich/request.h"
#include "netmod/mpich/settings.h"
#include "pending_acks.h"
#include "progress/background.h"
#include "progress/failure_detector.h"
#include "progress/poller.h"
#include "pt2pt/eager_choice.h"
#include "rma/window.h"
#include "tryst/lmt.h"

/* All peers, and what they have in common. */
struct tryst_peers {
    LIST_HEAD(, tryst_peer) all, ending;
    struct tryst_streams streams;
    struct tryst_lmt *lmt;
    struct tryst_windows windows;
    struct tryst_coll_engine coll;
    struct tryst_poller *poller;
    struct tryst_background *background; /* NULL if it is off */
    struct tryst_failure_detector *detector;
    struct tryst_directory *directory;
    bool finalizing, rank_has_died;
};

/* The eager message whose payload is coming in. */
struct tryst_arrival {
    MPIR_Request *request; /* NULL if there is none */
    struct tryst_buffer to;
    size_t arrived;
    uint64_t work;
    uint16_t sample;
};

/* A process that this one talks to: made on first use, or at once if it shares the node. */
struct tryst_peer {
    struct tryst_stream stream;
    struct tryst_peers *set;
    MPIDI_VC_t *vc; /* NULL once MPICH has destroyed it */
    struct tryst_lmt_peer *lmt;
    struct tryst_eager_choice eager_choice;
    struct tryst_arrival arrival;
    LIST_HEAD(, tryst_request) awaiting_payload; /* its messages whose offers are void */
    enum { TRYST_OFFERS_UNTRIED, TRYST_OFFERS_TAKEN, TRYST_OFFERS_DECLINED } its_offers;
    unsigned local_rank; /* if it shares the node */
    bool foreign;        /* of another job */
    bool connecting;     /* MPI_Comm_connect waits for it */
    bool answered_close;
    bool refused; /* it has no VC, and lasts until it has been told so */
    enum { TRYST_PEER_OPEN, TRYST_PEER_CLOSING, TRYST_PEER_FAILED } state;
    int error;
    uint64_t drain_deadline;
    struct tryst_monitored monitored;
    struct tryst_acks awaiting_acks;
    struct tryst_rma_peer rma;
    struct tryst_coll_peer coll;
    LIST_ENTRY(tryst_peer) siblings, ending;
};

/* Lives in a VC's netmod area. */
struct tryst_vc {
    struct tryst_peer *peer;
    /* For a process of another job: */
    bool was_connected, is_owed_notice;
    bool has_left; /* of its own accord */
    struct tryst_wire_place place;
    struct tryst_monitored monitored; /* while it has no peer */
};

static inline struct tryst_vc *tryst_vc_of(MPIDI_VC_t *vc)
{
    static_assert(sizeof(struct tryst_vc) <= MPIDI_NEM_VC_NETMOD_AREA_LEN, "it must fit");
    return (void *) &vc->ch.netmod_area;
}

/* A barrier would wait for the dead. */
static inline bool tryst_finalize_is_collective(const struct tryst_peers *peers)
{
    return MPIR_Process.size > 1 && !MPIR_CVAR_NO_COLLECTIVE_FINALIZE && !MPIR_CVAR_ENABLE_FT &&
           !peers->rank_has_died;
}

/* Without a VC, it is there to be refused. */
struct tryst_peer *tryst_peer_create(struct tryst_peers *peers, MPIDI_VC_t *vc,
                                     struct tryst_link *link);
/* tryst_error() says why. */
void tryst_peer_fail(struct tryst_peer *peer);
void tryst_peer_link_broke(struct tryst_link *link);
void tryst_peer_close(struct tryst_peer *peer);
/* Returns whether it ended one. */
bool tryst_peers_end(struct tryst_peers *peers);
void tryst_peers_free(struct tryst_peers *peers);

/* Sends in order, and copies what it cannot send now. */
void tryst_peer_send_copy(struct tryst_peer *peer, enum tryst_record_kind kind, const void *header,
                          size_t header_size, const void *data, size_t size);

static inline void tryst_peer_note_traffic(const struct tryst_peer *peer)
{
    if (!peer->stream.link->transport->shared_memory) {
        tryst_poller_expect_network(peer->set->poller);
        tryst_wake_sleeper();
    }
}

#endif

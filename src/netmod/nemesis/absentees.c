/* Notices the death of another job's process from which a receive waits, although the two have
 * never exchanged anything. Processes with a link are watched by the network. */
#include "module.h"
#include "netmod/probe.h"

enum { RECEIVES_SEEN = 64 };

static struct tryst_probe probe;
static const MPIDI_VC_t *probed; /* only compared: it may be gone */
static unsigned turn;

static MPIDI_VC_t *absentee_of(const MPIR_Request *request)
{
    MPIDI_VC_t *vc;
    if (request->dev.match.parts.rank == MPI_ANY_SOURCE)
        return NULL;
    MPIDI_Comm_get_vc(request->comm, request->dev.match.parts.rank, &vc);
    return vc->pg && vc->pg != MPIDI_Process.my_pg && !*tryst_peer_slot(vc) ? vc : NULL;
}

static void start_probe(MPIDI_VC_t *vc)
{
    struct tryst_card card;
    struct tryst_wire_place place;
    if (tryst_card_of(vc, &card) && tryst_directory_locate(&tryst.directory, &card, &place) &&
        tryst_probe_start(&probe, &place))
        probed = vc;
}

void tryst_absentees_forget(void)
{
    tryst_probe_end(&probe);
    probed = NULL;
}

void tryst_absentees_look(void)
{
    MPIDI_VC_t *absentees[RECEIVES_SEEN], *gone = NULL;
    unsigned count = 0, seen = 0;
    for (const MPIR_Request *request = *MPIDI_CH3U_Recvq_first_posted;
         request && seen < RECEIVES_SEEN; request = request->next, seen++) {
        MPIDI_VC_t *vc = absentees[count] = absentee_of(request);
        count += vc != NULL;
        if (vc && vc == probed && tryst_probe_look(&probe) == TRYST_GONE)
            gone = vc;
    }
    tryst_absentees_forget();
    if (gone) {
        tryst_defer_error(MPIDI_CH3U_Handle_connection(gone, MPIDI_VC_EVENT_TERMINATED));
        MPIDI_CH3_Progress_signal_completion();
    } else if (count) {
        start_probe(absentees[turn++ % count]);
    }
}

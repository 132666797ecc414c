#include "successor.h"

#include <netinet/in.h>

#include "bootstrap/interfaces.h"
#include "bootstrap/launcher.h"
#include "netmod/mpich/pmi.h"

static struct successor {
    struct tryst_monitored monitored;
    struct tryst_wire_place place;
    int rank;
    bool is_watched, is_located;
    /* Between the hosts of an RDMA network, a firewall may refuse every keepalive. */
    bool must_answer, was_asked;
} successor;

static bool is_alive(struct tryst_monitored *process)
{
    (void) process;
    return false;
}

bool tryst_successor_locate(void)
{
    if (successor.is_watched && !successor.is_located)
        tryst_pmi_get(successor.rank, "place", &successor.place, &(size_t){sizeof successor.place});
    return successor.is_located = successor.is_watched;
}

static const struct tryst_wire_place *locate(struct tryst_monitored *process)
{
    (void) process;
    tryst_successor_locate();
    successor.must_answer |= successor.was_asked; /* or there would be no next time */
    successor.was_asked = true;
    return &successor.place;
}

static void give_up(struct tryst_monitored *process, bool cut)
{
    (void) process, (void) cut;
    if (successor.must_answer)
        tryst_fatal("rank %d on %s cannot reach rank %d: %s. Check whether that rank has died.",
                    MPIR_Process.rank, MPID_nem_hostname, successor.rank, tryst_error());
}

bool tryst_successor_watch(struct tryst_peers *peers, const struct tryst_libraries *libraries)
{
    static const struct tryst_monitor_ops ops = {is_alive, locate, give_up};
    uint16_t port = peers->directory->card.port;
    struct tryst_wire_place own = {port, 1, {htonl(INADDR_LOOPBACK)}};
    bool spans_nodes = MPIR_Process.num_nodes > 1;
    successor = (struct successor){
        .rank = (MPIR_Process.rank + 1) % MPIR_Process.size,
        .is_watched = tryst_launcher_ignores_deaths() && tryst_finalize_is_collective(peers),
        .must_answer = !spans_nodes || libraries->fabric->grade == TRYST_GRADE_SOFTWARE};
    if (!successor.is_watched)
        return true;
    if (spans_nodes)
        own = tryst_interfaces_place(libraries->fabric, &libraries->job, port);
    tryst_detector_add(peers->detector, &successor.monitored, &ops);
    return tryst_pmi_put("place", &own, sizeof own);
}

void tryst_successor_forget(void)
{
    tryst_detector_remove(&successor.monitored);
}

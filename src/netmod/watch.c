/* Notices a cut link or a dead peer, which the libraries mostly do not report.
 *
 * It visits silent links in turn. Over sockets, and to another job, it sends a probe. Otherwise it
 * sends an empty frame, which the peer's device acknowledges or ours gives up on. Neither needs
 * the peer's process, so one that computes is never taken for dead. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "channel.h"

#define SILENCE TRYST_SECOND
#define ATTEMPT (2 * TRYST_SECOND) /* the kernel's own retries grow too far apart */
#define STARVATION (4 * TRYST_SECOND)

static void end_visit(struct tryst_visit *visit)
{
    tryst_probe_end(&visit->probe);
    visit->connection->visit = NULL;
    visit->connection = NULL;
}

void tryst_watch_forget(struct tryst_connection *connection)
{
    if (connection->visit)
        end_visit(connection->visit);
}

static bool is_watched(const struct tryst_connection *connection)
{
    return connection->link.endpoint && !connection->broken && !connection->link.may_leave;
}

/* Whether a frame has come since the last look. */
static bool was_heard(struct tryst_connection *connection, uint64_t clock)
{
    uint32_t frames = connection->inbound ? connection->inbound->expected : 0;
    if (frames == connection->frames_at_last_look)
        return false;
    connection->frames_at_last_look = frames;
    connection->last_seen = clock;
    return true;
}

static void give_up(struct tryst_visit *visit, enum tryst_finding finding)
{
    struct tryst_connection *connection = visit->connection;
    if (finding == TRYST_GONE)
        tryst_fail("nothing listens there any more");
    else
        tryst_fail("no answer for %g s (MPIR_CVAR_TRYST_TIMEOUT)",
                   (double) connection->network->timeout / TRYST_SECOND);
    connection->link.cut = finding != TRYST_GONE;
    end_visit(visit);
    tryst_connection_break(connection);
}

static void continue_visit(struct tryst_visit *visit, uint64_t clock)
{
    struct tryst_connection *connection = visit->connection;
    uint64_t timeout = connection->network->timeout;
    enum tryst_finding finding = !is_watched(connection) || was_heard(connection, clock)
                                     ? TRYST_PRESENT
                                     : tryst_probe_look(&visit->probe);
    /* What it sent before it left must be read first, so a refusal counts the second time. */
    bool confirmed = finding == TRYST_GONE && visit->refused;
    visit->refused = finding == TRYST_GONE;
    if (finding == TRYST_PRESENT) {
        connection->last_seen = clock;
        end_visit(visit);
    } else if (confirmed || (timeout && clock - visit->start > timeout)) {
        give_up(visit, finding);
    } else if (clock - visit->attempt_start > ATTEMPT) {
        tryst_probe_end(&visit->probe);
        visit->attempt_start = clock;
        if (!tryst_probe_start(&visit->probe, &connection->place))
            end_visit(visit);
    }
}

static void begin_visit(struct tryst_visit *visit, struct tryst_connection *connection,
                        uint64_t clock)
{
    connection->last_seen = clock;
    if (connection->network->fabric->grade != TRYST_GRADE_SOFTWARE && !connection->foreign) {
        if (STAILQ_EMPTY(&connection->under_way) && !connection->said_bye)
            tryst_outbound_signal(connection, TRYST_FRAME_CREDITS);
    } else if (connection->place.count && tryst_probe_start(&visit->probe, &connection->place)) {
        visit->connection = connection;
        visit->start = visit->attempt_start = clock;
        visit->refused = false;
        connection->visit = visit;
    }
}

/* The link that has been silent longest, if any has for long. */
static struct tryst_connection *most_overdue(struct tryst_network *network, uint64_t clock)
{
    struct tryst_connection *connection, *found = NULL;
    LIST_FOREACH (connection, &network->connections, siblings)
        if (is_watched(connection) && !connection->visit && !was_heard(connection, clock) &&
            clock - connection->last_seen >= SILENCE &&
            (!found || connection->last_seen < found->last_seen))
            found = connection;
    return found;
}

/* A library that cannot open or accept a connection tries again for ever, and says nothing. */
static bool lacks_descriptors(const struct tryst_network *network)
{
    struct pollfd work = {network->fabric->wait_fd, POLLIN, 0};
    int spare = open("/", O_PATH | O_CLOEXEC);
    if (spare >= 0)
        return close(spare), false;
    return errno == EMFILE && (!LIST_EMPTY(&network->stalled) || poll(&work, 1, 0) == 1);
}

void tryst_network_watch(struct tryst_network *network, uint64_t elapsed)
{
    uint64_t clock = network->clock += elapsed;
    network->starvation =
        !network->any_arrived && lacks_descriptors(network) ? network->starvation + elapsed : 0;
    network->any_arrived = false;
    if (network->starvation > STARVATION)
        tryst_fatal("no descriptor is left for a connection. Raise `ulimit -n`.");

    bool all_visited = false;
    for (struct tryst_visit *visit = network->visits;
         visit < network->visits + TRYST_COUNT_OF(network->visits); visit++) {
        if (visit->connection)
            continue_visit(visit, clock);
        struct tryst_connection *next =
            visit->connection || all_visited ? NULL : most_overdue(network, clock);
        if (next)
            begin_visit(visit, next, clock);
        all_visited |= !visit->connection && !next;
    }
}

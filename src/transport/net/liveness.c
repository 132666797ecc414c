/* What the network can tell a failure detector about its links, and about itself. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "connection.h"

constexpr uint64_t STARVATION = 4 * TRYST_SECOND;

bool tryst_network_is_alive(struct tryst_link *link)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    uint32_t frames = connection->inbound ? connection->inbound->expected : 0;
    bool heard = frames != connection->frames_at_last_look;
    connection->frames_at_last_look = frames;
    return heard || !link->endpoint || connection->broken || link->may_leave;
}

const struct tryst_wire_place *tryst_network_check_on(struct tryst_link *link)
{
    struct tryst_connection *connection = tryst_connection_of(link);
    if (connection->network->fabric->grade == TRYST_GRADE_SOFTWARE || connection->foreign)
        return &connection->place;
    if (STAILQ_EMPTY(&connection->under_way) && !connection->said_bye)
        tryst_outbound_signal(connection, TRYST_FRAME_CREDITS);
    return nullptr;
}

void tryst_network_give_up(struct tryst_link *link, bool cut)
{
    link->cut = cut;
    tryst_connection_break(tryst_connection_of(link));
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

void tryst_network_check_descriptors(struct tryst_network *network, uint64_t elapsed)
{
    network->starvation =
        !network->any_arrived && lacks_descriptors(network) ? network->starvation + elapsed : 0;
    network->any_arrived = false;
    if (network->starvation > STARVATION)
        tryst_fatal("no descriptor is left for a connection. Raise `ulimit -n`.");
}

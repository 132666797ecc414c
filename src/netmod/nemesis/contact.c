/* First contact: finds a peer's address, and finds the VC of a peer that calls. */
#include "module.h"

/* What a greeting shows: a rank of a process group, or a caller of a port if the group is empty. */
struct identity {
    int number; /* the rank, or the port's tag */
    char group[TRYST_IDENTITY_MAX - sizeof(int)];
};

static struct tryst_peer *add_peer(MPIDI_VC_t *vc, int port_tag)
{
    struct identity identity = {vc->pg ? MPIR_Process.rank : port_tag, ""};
    if (vc->pg)
        snprintf(identity.group, sizeof identity.group, "%s",
                 (const char *) MPIDI_Process.my_pg->id);
    size_t size = offsetof(struct identity, group) + strlen(identity.group);
    tryst_network_is_in_use();
    tryst_counters.links_opened++;
    return tryst_peer_create(vc, tryst_network_add_link(tryst.network, &identity, size));
}

int tryst_get_business_card(int rank, char **card, int *room)
{
    (void) rank;
    const struct tryst_card *own = &tryst.directory.card;
    if (!MPL_str_add_string_arg(card, room, "host", own->host) &&
        !MPL_str_add_int_arg(card, room, "port", own->port) &&
        !MPL_str_add_binary_arg(card, room, "tryst", (const char *) &own->key, sizeof own->key))
        return MPI_SUCCESS;
    tryst_fail(
        "the host name does not fit in a business card. Start the job with mpiexec's -iface");
    return tryst_mpi_error(MPI_ERR_OTHER);
}

static bool read_card(const char *text, struct tryst_card *card)
{
    int port, size;
    if (MPL_str_get_string_arg(text, "host", card->host, sizeof card->host) ||
        MPL_str_get_int_arg(text, "port", &port) ||
        MPL_str_get_binary_arg(text, "tryst", (char *) &card->key, sizeof card->key, &size))
        return tryst_fail("\"%s\" names no process that runs Tryst. Check the port name, and that "
                          "neither job uses the tcp netmod",
                          text);
    card->port = (uint16_t) port;
    return true;
}

bool tryst_card_of(MPIDI_VC_t *vc, struct tryst_card *card)
{
    char text[MPIDI_MAX_KVS_VALUE_LEN];
    return (!MPIDI_PG_GetConnString(vc->pg, vc->pg_rank, text, sizeof text) ||
            tryst_fail("its business card is missing")) &&
           read_card(text, card);
}

static bool ask_for_address(struct tryst_peer *peer, const struct tryst_card *card)
{
    return tryst_directory_ask(&tryst.directory, card, tryst_libraries_current(), peer);
}

static bool call(struct tryst_peer *peer)
{
    MPIDI_VC_t *vc = peer->vc;
    struct tryst_card card;
    if (peer->foreign)
        return tryst_card_of(vc, &card) && ask_for_address(peer, &card);
    struct tryst_address address = {.size = sizeof address.bytes};
    tryst_counters.addresses_fetched++;
    return tryst_exchange_get(vc->pg_rank, "address", address.bytes, &address.size) &&
           tryst_network_connect(peer->stream.link, &address);
}

struct tryst_peer *tryst_contact(MPIDI_VC_t *vc)
{
    if (vc->state == MPIDI_VC_STATE_MORIBUND || !vc->pg) {
        tryst_fail("the connection to rank %d has failed", vc->pg_rank);
        return NULL;
    }
    if (!tryst_libraries_open(TRYST_ANY_LIBRARY))
        return NULL;
    struct tryst_peer *peer = add_peer(vc, 0);
    if (!call(peer))
        tryst_peer_link_broke(peer->stream.link);
    return peer;
}

int tryst_connect_to_root(const char *port_name, MPIDI_VC_t *vc)
{
    struct tryst_card card;
    int tag, mpi_errno = MPIDI_GetTagFromPort(port_name, &tag);
    if (mpi_errno)
        return mpi_errno;
    if (!read_card(port_name, &card) || !tryst_libraries_open(TRYST_ANY_LIBRARY))
        return tryst_mpi_error(MPI_ERR_PORT);
    struct tryst_peer *peer = add_peer(vc, tag);
    peer->connecting = true;
    return ask_for_address(peer, &card) ? MPI_SUCCESS : tryst_mpi_error(MPI_ERR_PORT);
}

static struct tryst_link *admit_to_port(int tag)
{
    MPIDI_VC_t *vc = MPL_malloc(sizeof *vc, MPL_MEM_ADDRESS); /* ch3 frees it */
    if (!vc)
        return NULL;
    MPIDI_VC_Init(vc, NULL, 0);
    vc->port_name_tag = tag;
    struct tryst_peer *peer = add_peer(vc, tag);
    tryst_defer_error(MPIDI_CH3I_Acceptq_enqueue(vc, tag));
    return peer->stream.link;
}

static struct tryst_link *greeted(void *context, const void *bytes, size_t size)
{
    (void) context;
    struct identity identity = {0};
    MPIDI_PG_t *group = NULL;
    if (size < offsetof(struct identity, group) || size >= sizeof identity)
        return NULL;
    memcpy(&identity, bytes, size);
    if (!identity.group[0])
        return admit_to_port(identity.number);

    /* The news of its group may still be on the way. */
    MPIDI_PG_Find(identity.group, &group);
    if (!group || identity.number < 0 || identity.number >= group->size ||
        (group == MPIDI_Process.my_pg && identity.number == MPIR_Process.rank))
        return NULL;
    MPIDI_VC_t *vc = &group->vct[identity.number];
    struct tryst_peer *peer = *tryst_peer_slot(vc);
    if (vc->state == MPIDI_VC_STATE_MORIBUND ||
        (peer && (peer->state != TRYST_PEER_OPEN || peer->stream.link->transport->shared_memory)))
        return NULL;
    return (peer ? peer : add_peer(vc, 0))->stream.link;
}

static bool asked(unsigned library, struct tryst_address *address)
{
    if (!tryst_libraries_open(library))
        return false;
    tryst_network_address(tryst.network, address);
    tryst_network_is_in_use();
    return true;
}

static void answered(void *asker, const struct tryst_address *address)
{
    struct tryst_peer *peer = asker;
    if (!address || !tryst_network_connect(peer->stream.link, address))
        tryst_peer_fail(peer);
    tryst_network_is_in_use();
}

const struct tryst_network_host tryst_network_host = {{tryst_receive_record, tryst_peer_link_broke},
                                                      greeted};
const struct tryst_directory_host tryst_directory_host = {asked, answered};

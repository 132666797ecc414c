#include "contact.h"

#include "bootstrap/interfaces.h"
#include "foreign.h"
#include "netmod/mpich/pmi.h"
#include "tryst/counters.h"

/* A job that was left may be connecting again, and the news of that still on the way. */
constexpr uint64_t RECONNECTION_TIME = 2 * TRYST_SECOND;

static struct {
    struct tryst_peers *peers;
    struct tryst_poller *poller;
    struct tryst_directory *directory;
    struct tryst_libraries *libraries;
    struct tryst_network_callbacks callbacks;
} contact;

bool tryst_contact_open_network(enum tryst_library wanted)
{
    struct tryst_libraries *libraries = contact.libraries;
    int job_number;
    if (!tryst_libraries_open(libraries, wanted))
        return false;
    if (contact.poller->network)
        return true;
    MPIDI_PG_IdToNum(MPIDI_Process.my_pg, &job_number);
    struct tryst_network_setup setup = {
        .callbacks = &contact.callbacks,
        .job = (uint64_t) job_number,
        .outlives_ranks = libraries->job.outlives_ranks,
        .packets = libraries->current == TRYST_UCX ? &tryst_counters.ucx_packets
                                                   : &tryst_counters.ofi_packets,
        .place = tryst_interfaces_place(libraries->fabric, &libraries->job,
                                        contact.directory->card.port)};
    contact.poller->fabric = libraries->fabric;
    contact.poller->network = tryst_network_open(libraries->fabric, &setup);
    return true;
}

static struct tryst_peer *add_peer(MPIDI_VC_t *vc, int port_tag)
{
    bool of_port = vc && !vc->pg;
    struct tryst_wire_identity identity = {of_port ? port_tag : MPIR_Process.rank, ""};
    if (!of_port)
        snprintf(identity.group, sizeof identity.group, "%s",
                 (const char *) MPIDI_Process.my_pg->id);
    size_t size = offsetof(struct tryst_wire_identity, group) + strlen(identity.group);
    tryst_poller_expect_network(contact.poller);
    tryst_counters.links_opened++;
    return tryst_peer_create(contact.peers, vc,
                             tryst_network_add_link(contact.poller->network, &identity, size));
}

int tryst_get_business_card(int rank, char **card, int *room)
{
    (void) rank;
    const struct tryst_card *own = &contact.directory->card;
    if (!MPL_str_add_string_arg(card, room, "host", own->host) &&
        !MPL_str_add_int_arg(card, room, "port", own->port) &&
        !MPL_str_add_binary_arg(card, room, "tryst", (const char *) &own->key, sizeof own->key))
        return MPI_SUCCESS;
    tryst_fail(
        "the host name does not fit in a business card. Start the job with mpiexec's -iface");
    return tryst_mpi_error(MPI_ERR_OTHER);
}

static bool ask_for_address(struct tryst_peer *peer, const struct tryst_card *card)
{
    return tryst_directory_ask(contact.directory, card, contact.libraries->current, peer);
}

static bool call(struct tryst_peer *peer)
{
    MPIDI_VC_t *vc = peer->vc;
    struct tryst_card card;
    if (peer->foreign)
        return tryst_card_of(vc, &card) && ask_for_address(peer, &card);
    struct tryst_address address = {.size = sizeof address.bytes};
    tryst_counters.addresses_fetched++;
    return tryst_pmi_get(vc->pg_rank, "address", address.bytes, &address.size) &&
           tryst_network_connect(peer->stream.link, &address);
}

struct tryst_peer *tryst_contact(MPIDI_VC_t *vc)
{
    if (vc->state == MPIDI_VC_STATE_MORIBUND || !vc->pg) {
        tryst_fail("the connection to rank %d has failed", vc->pg_rank);
        return nullptr;
    }
    if (!tryst_contact_open_network(TRYST_ANY_LIBRARY))
        return nullptr;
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
    if (!tryst_card_read(port_name, &card) || !tryst_contact_open_network(TRYST_ANY_LIBRARY))
        return tryst_mpi_error(MPI_ERR_PORT);
    struct tryst_peer *peer = add_peer(vc, tag);
    peer->connecting = true;
    return ask_for_address(peer, &card) ? MPI_SUCCESS : tryst_mpi_error(MPI_ERR_PORT);
}

static struct tryst_link *admit_to_port(int tag)
{
    MPIDI_VC_t *vc = MPL_malloc(sizeof *vc, MPL_MEM_ADDRESS); /* ch3 frees it */
    if (!vc)
        return nullptr;
    MPIDI_VC_Init(vc, nullptr, 0);
    vc->port_name_tag = tag;
    struct tryst_peer *peer = add_peer(vc, tag);
    tryst_defer_error(MPIDI_CH3I_Acceptq_enqueue(vc, tag));
    return peer->stream.link;
}

/* A control record with nothing in it says so. */
static struct tryst_link *refuse_in_time(uint64_t waited)
{
    static const char nothing;
    if (waited < RECONNECTION_TIME)
        return nullptr;
    struct tryst_peer *peer = add_peer(nullptr, 0);
    tryst_peer_send_copy(peer, TRYST_RECORD_CONTROL, &nothing, 0, nullptr, 0);
    tryst_peer_close(peer);
    return peer->stream.link;
}

static struct tryst_link *connect_requested(void *context, const void *bytes, size_t size,
                                            uint64_t waited)
{
    (void) context;
    struct tryst_wire_identity identity = {};
    MPIDI_PG_t *group = nullptr;
    if (size < offsetof(struct tryst_wire_identity, group) || size >= sizeof identity)
        return nullptr;
    memcpy(&identity, bytes, size);
    if (!identity.group[0])
        return admit_to_port(identity.number);

    /* The news of its group may still be on the way. */
    MPIDI_PG_Find(identity.group, &group);
    if (!group)
        return tryst_foreign_was_left(identity.group) ? refuse_in_time(waited) : nullptr;
    if (identity.number < 0 || identity.number >= group->size ||
        (group == MPIDI_Process.my_pg && identity.number == MPIR_Process.rank))
        return nullptr;
    MPIDI_VC_t *vc = &group->vct[identity.number];
    struct tryst_peer *peer = tryst_vc_of(vc)->peer;
    if (vc->state == MPIDI_VC_STATE_MORIBUND ||
        (!peer && tryst_vc_of(vc)->was_connected && !MPIR_Object_get_ref(vc)))
        return refuse_in_time(waited);
    if (peer && (peer->state != TRYST_PEER_OPEN || peer->stream.link->transport->shared_memory))
        return nullptr;
    return (peer ? peer : add_peer(vc, 0))->stream.link;
}

static bool asked(unsigned library, struct tryst_address *address)
{
    if (!tryst_contact_open_network(library))
        return false;
    tryst_network_address(contact.poller->network, address);
    tryst_poller_expect_network(contact.poller);
    return true;
}

static void answered(void *asker, const struct tryst_address *address)
{
    struct tryst_peer *peer = asker;
    if (!address || !tryst_network_connect(peer->stream.link, address))
        tryst_peer_fail(peer);
    tryst_poller_expect_network(contact.poller);
}

const struct tryst_directory_callbacks tryst_contact_directory_callbacks = {
    asked, answered, tryst_foreign_note_job_left};

void tryst_contact_start(struct tryst_peers *peers, struct tryst_libraries *libraries,
                         const struct tryst_listener *listener)
{
    contact.peers = peers;
    contact.poller = peers->poller;
    contact.directory = peers->directory;
    contact.libraries = libraries;
    contact.callbacks = (struct tryst_network_callbacks){*listener, connect_requested};
}

void tryst_contact_stop(void)
{
    if (contact.poller->network)
        tryst_network_close(contact.poller->network);
    contact.poller->network = nullptr;
}

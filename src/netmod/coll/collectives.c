#include "collectives.h"

#include "forms.h"
#include "netmod/peer/contact.h"
#include "netmod/pt2pt/rendezvous.h"

static struct tryst_peers *peers;

static struct tryst_peer *peer_with(struct tryst_coll_peer *peer)
{
    return TRYST_CONTAINER(peer, struct tryst_peer, coll);
}

static struct tryst_coll_peer *reach(const struct tryst_coll_group *group, unsigned member)
{
    MPIDI_VC_t *vc;
    MPIDI_Comm_get_vc_set_active((MPIR_Comm *) group->owner, (int) member, &vc);
    struct tryst_peer *peer = tryst_peer_of(vc);
    if (!peer)
        return nullptr;
    peer->coll.eager_max = (size_t) vc->eager_max_msg_sz;
    return &peer->coll;
}

/* Jobs number their nodes apart and share no memory, so in a mixed group each member is alone. */
static struct tryst_place locate(const void *context, unsigned member)
{
    const struct tryst_coll_group *group = context;
    MPIDI_VC_t *vc = ((const MPIR_Comm *) group->owner)->dev.vcrt->vcr_table[member];
    if (group->spans_jobs)
        return (struct tryst_place){.node = member};
    struct tryst_place place = {.node = (uint32_t) MPIR_Process.node_map[vc->pg_rank]};
    const struct tryst_peer *peer = tryst_vc_of(vc)->peer;
    if (member == group->rank ? peers->poller->shm != nullptr : peer && peer->coll.buffer)
        place.domain = tryst_shm_domain(peers->poller->shm, member == group->rank
                                                                ? (unsigned) MPIR_Process.local_rank
                                                                : peer->local_rank);
    return place;
}

struct tryst_domain tryst_own_domain(void)
{
    MPIR_hwtopo_gid_t memory = MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__DDR),
                      package = MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__PACKAGE);
    return (struct tryst_domain){(uint32_t) MPIR_hwtopo_get_lid(package) << 16 |
                                     (uint32_t) MPIR_hwtopo_get_lid(memory),
                                 (uint32_t) MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__L3CACHE)};
}

static void note_traffic(struct tryst_coll_peer *peer)
{
    tryst_peer_note_traffic(peer_with(peer));
}

static void end_transfer(MPIR_Request *carrier, bool succeeded)
{
    tryst_coll_transfer_ended(tryst_carrier_free(carrier), succeeded);
}

static void send_data(struct tryst_coll_peer *peer, struct tryst_step *step,
                      struct tryst_buffer buffer, struct tryst_wire_coll header)
{
    char cookie[TRYST_COOKIE_MAX];
    size_t size;
    header.detail = tryst_carrier_send(
        peer_with(peer), (struct tryst_cargo){buffer, step, end_transfer}, cookie, &size);
    tryst_peer_send_copy(peer_with(peer), TRYST_RECORD_COLLECTIVE, &header, sizeof header, cookie,
                         size);
}

static bool receive_data(struct tryst_coll_peer *peer, struct tryst_step *step,
                         struct tryst_buffer buffer, uint32_t sender, const void *cookie,
                         size_t cookie_size)
{
    return tryst_carrier_receive(peer_with(peer), (struct tryst_cargo){buffer, step, end_transfer},
                                 sender, cookie, cookie_size);
}

struct tryst_coll_group *tryst_collectives_add_group(MPIR_Comm *comm)
{
    struct tryst_coll_group *group =
        tryst_coll_add_group(&peers->coll, comm, (uint32_t) comm->context_id,
                             (unsigned) comm->local_size, (unsigned) comm->rank);
    for (int rank = 0; rank < comm->local_size; rank++)
        group->spans_jobs |= comm->dev.vcrt->vcr_table[rank]->pg != MPIDI_Process.my_pg;
    return comm->dev.tryst.collectives = group;
}

static int remove_group(MPIR_Comm *comm, void *unused)
{
    (void) unused;
    if (!comm->dev.tryst.collectives)
        return MPI_SUCCESS;
    tryst_collectives_forget(comm);
    tryst_coll_remove_group(comm->dev.tryst.collectives);
    comm->dev.tryst.collectives = nullptr;
    return MPI_SUCCESS;
}

void tryst_collectives_revoke(MPIR_Comm *comm)
{
    if (tryst_is_running() && comm->comm_kind == MPIR_COMM_KIND__INTRACOMM)
        tryst_coll_revoke(tryst_group_of(comm));
}

int tryst_collectives_start(struct tryst_peers *all_peers)
{
    static const struct tryst_coll_callbacks callbacks = {.reach = reach,
                                                          .locate = locate,
                                                          .note_traffic = note_traffic,
                                                          .send = send_data,
                                                          .receive = receive_data,
                                                          .ended = tryst_collective_ended};
    struct tryst_shm *shm = all_peers->poller->shm;
    peers = all_peers;
    tryst_coll_open(&peers->coll, &callbacks,
                    shm ? &tryst_shm_coll_buffers(shm)[MPIR_Process.local_rank] : nullptr);
    return MPIDI_CH3U_Comm_register_destroy_hook(remove_group, nullptr);
}

void tryst_collectives_stop(void)
{
    for (struct tryst_match_entry *entry; (entry = TAILQ_FIRST(&peers->coll.groups.entries));)
        remove_group(TRYST_CONTAINER(entry, struct tryst_coll_group, entry)->owner, nullptr);
    tryst_coll_close(&peers->coll);
}

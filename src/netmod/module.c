/* The netmod's tables, and its start and end. It owns the state, and hands each part its share. */
#include <stdatomic.h>

#include "bootstrap/launcher.h"
#include "netmod/coll/collectives.h"
#include "netmod/mpich/datatype.h"
#include "netmod/mpich/pmi.h"
#include "netmod/mpich/pvars.h"
#include "netmod/mpich/reductions.h"
#include "netmod/peer/contact.h"
#include "netmod/peer/foreign.h"
#include "netmod/peer/successor.h"
#include "netmod/progress/loop.h"
#include "netmod/progress/thread.h"
#include "netmod/pt2pt/records.h"
#include "netmod/pt2pt/recv.h"
#include "netmod/pt2pt/rendezvous.h"
#include "netmod/pt2pt/send.h"
#include "netmod/rma/callbacks.h"
#include "report.h"
#include "transport/shm/attach.h"
#include "util/thread.h"
#include "vc.h"

static const struct tryst_hooks hooks = {.progress = tryst_progress,
                                         .wake = tryst_progress_wake,
                                         .send = tryst_send,
                                         .isend = tryst_isend,
                                         .ssend = tryst_ssend,
                                         .issend = tryst_issend,
                                         .rsend = tryst_rsend,
                                         .irsend = tryst_irsend,
                                         .recv = tryst_recv,
                                         .irecv = tryst_irecv,
                                         .imrecv = tryst_imrecv,
                                         .pack = tryst_pack,
                                         .unpack = tryst_unpack,
                                         .forget_type = tryst_datatype_forget,
                                         .postpone_type_free = tryst_progress_postpone_type_free};

static const struct tryst_listener listener = {tryst_records_take, tryst_peer_link_broke};

static struct tryst_poller poller;
static struct tryst_directory directory;
static struct tryst_libraries libraries;
static struct tryst_failure_detector detector;
static struct tryst_peers peers;
static void *segment;
static atomic_bool barrier_passed;

/* Takes the ranks of this node away from nemesis's own shared memory. */
static int open_shm(MPIDI_PG_t *group)
{
    unsigned ranks = (unsigned) MPID_nem_mem_region.num_local,
             own = (unsigned) MPID_nem_mem_region.local_rank;
    poller.crowd = (struct tryst_crowd){1, 1};
    if (ranks == 1)
        return MPI_SUCCESS;
    int mpi_errno = MPIDU_Init_shm_alloc(tryst_shm_segment_size(ranks), &segment);
    if (mpi_errno)
        return mpi_errno;
    poller.shm = tryst_shm_open(segment, ranks, own, tryst_own_domain(), &listener, &poller.bell);
    tryst_attach_admit(tryst_launcher_pid());
    for (unsigned local = 0; local < ranks; local++) {
        int rank = MPID_nem_mem_region.local_procs[local];
        if (local == own)
            continue;
        MPID_nem_mem_region.local_ranks[rank] = MPID_NEM_NON_LOCAL;
        struct tryst_peer *peer =
            tryst_peer_create(&peers, &group->vct[rank], tryst_shm_link(poller.shm, local));
        peer->local_rank = local;
        peer->coll.buffer = &tryst_shm_coll_buffers(poller.shm)[local];
    }
    mpi_errno = MPIDU_Init_shm_barrier();
    struct tryst_peer *peer;
    LIST_FOREACH (peer, &peers.all, siblings)
        peer->coll.is_distant = tryst_shm_domain(poller.shm, peer->local_rank).cache !=
                                tryst_shm_domain(poller.shm, own).cache;
    poller.crowd = tryst_shm_crowd(poller.shm);
    if (poller.crowd.ranks > poller.crowd.cores)
        tryst_shm_rely_on_announcements(poller.shm);
    return mpi_errno;
}

static int fall_back_to_tcp(MPIDI_PG_t *group, int rank, char **card, int *room)
{
    extern MPID_nem_netmod_funcs_t MPIDI_nem_tcp_funcs;
    if (rank == 0)
        fprintf(stderr, "Tryst: using MPICH's tcp netmod. %s.\n", tryst_error());
    tryst_directory_close(&directory);
    tryst_doorbell_close(&poller.bell);
    MPID_nem_netmod_func = &MPIDI_nem_tcp_funcs;
    return MPID_nem_netmod_func->init(group, rank, card, room);
}

static bool open_directory(void)
{
    const char *host =
        MPIR_CVAR_CH3_INTERFACE_HOSTNAME ? MPIR_CVAR_CH3_INTERFACE_HOSTNAME : MPID_nem_hostname;
    return tryst_directory_open(&directory, &tryst_contact_directory_callbacks, host,
                                MPIR_CVAR_CH3_PORT_RANGE.low, MPIR_CVAR_CH3_PORT_RANGE.high,
                                tryst_settings()->timeout, TRYST_LAYOUT_VERSION);
}

static bool is_near(struct tryst_pci_address device)
{
    return MPIR_hwtopo_is_dev_close_by_pci(device.domain, device.bus, device.device,
                                           device.function);
}

/* A job on one node needs a library only to meet another job. One that the user named is opened all
 * the same, so that its absence is an error now. */
static bool open_network(enum tryst_library library)
{
    struct tryst_exchange exchange = tryst_pmi_exchange();
    struct tryst_address address;
    libraries = (struct tryst_libraries){.allowed = library,
                                         .job = {.ranks = (size_t) MPIR_Process.size,
                                                 .local_rank = (size_t) MPIR_Process.local_rank,
                                                 .is_near = is_near,
                                                 .outlives_ranks = MPIR_CVAR_ENABLE_FT},
                                         .rank = MPIR_Process.rank};
    tryst_contact_start(&peers, &libraries, &listener);
    if (!MPID_nem_mem_region.ext_procs)
        return library == TRYST_ANY_LIBRARY || tryst_contact_open_network(library);
    if (!tryst_libraries_agree(&libraries, &exchange) || !tryst_contact_open_network(library))
        return false;
    tryst_network_address(poller.network, &address);
    return tryst_pmi_put("address", address.bytes, address.size); /* nemesis's barrier follows */
}

static int init(enum tryst_library library, MPIDI_PG_t *group, int rank, char **card, int *room)
{
    poller = (struct tryst_poller){};
    detector = (struct tryst_failure_detector){.timeout = tryst_settings()->timeout};
    peers = (struct tryst_peers){.poller = &poller, .detector = &detector, .directory = &directory};
    MPIDI_CH3U_SRBuf_pool = nullptr; /* an earlier MPID_Finalize freed it and kept the pointer */
    tryst_lock_init(&tryst_global_lock); /* much cheaper before a library has started threads */
    if (!tryst_doorbell_open(&poller.bell) || !open_directory())
        return tryst_mpi_error(MPI_ERR_OTHER);
    if (!open_network(library))
        return libraries.none_works && library == TRYST_ANY_LIBRARY
                   ? fall_back_to_tcp(group, rank, card, room)
                   : tryst_mpi_error(MPI_ERR_OTHER);

    if (!tryst_successor_watch(&peers, &libraries))
        return tryst_mpi_error(MPI_ERR_OTHER);
    tryst_streams_init(&peers.streams);
    peers.lmt = tryst_lmt_open(&tryst_lmt_callbacks, tryst_settings()->protocol);
    tryst_reductions_init();
    tryst_rma_start(&peers);
    for (int other = 0; other < group->size; other++)
        *tryst_vc_of(&group->vct[other]) = (struct tryst_vc){};
    int mpi_errno = open_shm(group);
    if (!mpi_errno)
        mpi_errno = MPIDI_CH3U_Comm_register_create_hook(tryst_foreign_note_comm, nullptr);
    if (!mpi_errno)
        mpi_errno = tryst_collectives_start(&peers);
    if (mpi_errno)
        return mpi_errno;
    tryst_vc_start(&peers);
    tryst_foreign_start(&detector, &directory);
    tryst_progress_start(&peers);
    tryst_records_init();
    tryst_pvars_register();
    if (tryst_settings()->background && !tryst_progress_thread_start(&peers))
        return tryst_mpi_error(MPI_ERR_OTHER);
    tryst_hooks = hooks;
    tryst_hooks.locks = peers.background || MPIR_ThreadInfo.thread_provided == MPI_THREAD_MULTIPLE;
    tryst_report_start(&poller, peers.lmt);
    return tryst_get_business_card(rank, card, room);
}

static void *wait_in_barrier(void *mpi_errno)
{
    *(int *) mpi_errno = MPIR_pmi_barrier();
    atomic_store(&barrier_passed, true);
    tryst_doorbell_ring(&poller.bell, &poller.bell.name);
    return nullptr;
}

static bool barrier_is_passed(void *unused)
{
    (void) unused;
    return atomic_load(&barrier_passed);
}

/* A program may free its requests and go straight on to MPI_Finalize. */
static bool all_is_settled(void *unused)
{
    (void) unused;
    return !peers.streams.busy_count && !tryst_lmt_is_receiving(peers.lmt) &&
           LIST_EMPTY(&peers.ending);
}

/* Until every rank is here, one may still need this one: to answer a cancel or a close, or for its
 * library to finish a send. PMI's barrier blocks, so another thread waits in it. */
static void serve_until_all_finalize(void)
{
    pthread_t thread;
    int mpi_errno;
    bool is_watched = tryst_successor_locate();
    atomic_store(&barrier_passed, false);
    if (tryst_thread_start(&thread, wait_in_barrier, &mpi_errno)) {
        wait_in_barrier(&mpi_errno);
    } else {
        tryst_defer_error(
            tryst_progress_until((struct tryst_goal){barrier_is_passed, nullptr, nullptr}));
        pthread_join(thread, nullptr);
    }
    tryst_defer_error(mpi_errno);
    /* Nobody is to poll, and take it for a failure, while another closes its endpoints. */
    if (MPIR_Process.num_nodes > 1 || is_watched)
        tryst_defer_error(MPIR_pmi_barrier());
}

static int finalize(void)
{
    tryst_progress_thread_stop();
    peers.finalizing = true;
    tryst_foreign_part_from_all();
    tryst_defer_error(tryst_progress_until((struct tryst_goal){all_is_settled, nullptr, nullptr}));
    bool together = tryst_finalize_is_collective(&peers);
    if (together)
        serve_until_all_finalize();
    tryst_successor_forget();
    tryst_report_end(together);

    tryst_hooks = (struct tryst_hooks){};
    tryst_foreign_stop();
    tryst_progress_stop();
    tryst_peers_free(&peers);
    tryst_collectives_stop();
    tryst_windows_withdraw(&peers.windows);
    tryst_contact_stop();
    tryst_windows_close(&peers.windows);
    tryst_lmt_close(peers.lmt);
    tryst_datatypes_forget();
    tryst_spare_requests_free();
    tryst_lock_destroy(&tryst_global_lock);
    tryst_directory_close(&directory);
    tryst_doorbell_close(&poller.bell);
    if (poller.shm) {
        tryst_shm_close(poller.shm);
        tryst_defer_error(MPIDU_Init_shm_free(segment));
    }
    return tryst_take_deferred_error();
}

static int get_ordering(int *ordered)
{
    *ordered = 1;
    return MPI_SUCCESS;
}

/* There is no poll hook: progress/loop.c replaces the loop that would call it. */
#define NETMOD(name, library)                                                                      \
    static int init_##name(MPIDI_PG_t *group, int rank, char **card, int *room)                    \
    {                                                                                              \
        return init(library, group, rank, card, room);                                             \
    }                                                                                              \
    MPID_nem_netmod_funcs_t MPIDI_nem_##name##_funcs = {                                           \
        .init = init_##name,                                                                       \
        .finalize = finalize,                                                                      \
        .get_business_card = tryst_get_business_card,                                              \
        .connect_to_root = tryst_connect_to_root,                                                  \
        .vc_init = tryst_vc_init,                                                                  \
        .vc_destroy = tryst_vc_destroy,                                                            \
        .vc_terminate = tryst_vc_terminate,                                                        \
        .get_ordering = get_ordering,                                                              \
    }

NETMOD(tryst, TRYST_ANY_LIBRARY);
NETMOD(ucx, TRYST_UCX);
NETMOD(ofi, TRYST_OFI);

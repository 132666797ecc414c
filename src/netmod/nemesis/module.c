/* The netmod's tables, and its start and end. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "module.h"

struct tryst_module tryst;

static void *segment;
static atomic_bool barrier_passed;

static const struct tryst_listener shm_listener = {tryst_receive_record, tryst_peer_link_broke};

/* Takes the ranks of this node away from nemesis's own shared memory. */
static int open_shm(MPIDI_PG_t *group)
{
    unsigned ranks = (unsigned) MPID_nem_mem_region.num_local,
             own = (unsigned) MPID_nem_mem_region.local_rank;
    if (ranks == 1)
        return MPI_SUCCESS;
    int mpi_errno = MPIDU_Init_shm_alloc(tryst_shm_segment_size(ranks), &segment);
    if (mpi_errno)
        return mpi_errno;
    tryst.shm =
        tryst_shm_open(segment, ranks, own, MPIR_ThreadInfo.thread_provided == MPI_THREAD_MULTIPLE,
                       &shm_listener, &tryst.bell);
    for (unsigned local = 0; local < ranks; local++) {
        int rank = MPID_nem_mem_region.local_procs[local];
        if (local == own)
            continue;
        MPID_nem_mem_region.local_ranks[rank] = MPID_NEM_NON_LOCAL;
        tryst_peer_create(&group->vct[rank], tryst_shm_link(tryst.shm, local))->local_rank = local;
    }
    return MPI_SUCCESS;
}

static int fall_back_to_tcp(MPIDI_PG_t *group, int rank, char **card, int *room)
{
    extern MPID_nem_netmod_funcs_t MPIDI_nem_tcp_funcs;
    if (rank == 0)
        fprintf(stderr, "Tryst: using MPICH's tcp netmod. %s.\n", tryst_error());
    tryst_directory_close(&tryst.directory);
    tryst_doorbell_close(&tryst.bell);
    MPID_nem_netmod_func = &MPIDI_nem_tcp_funcs;
    return MPID_nem_netmod_func->init(group, rank, card, room);
}

static bool open_directory(void)
{
    const char *host =
        MPIR_CVAR_CH3_INTERFACE_HOSTNAME ? MPIR_CVAR_CH3_INTERFACE_HOSTNAME : MPID_nem_hostname;
    return tryst_directory_open(&tryst.directory, &tryst_directory_host, host,
                                MPIR_CVAR_CH3_PORT_RANGE.low, MPIR_CVAR_CH3_PORT_RANGE.high,
                                tryst_options.timeout);
}

static int init(enum tryst_library library, MPIDI_PG_t *group, int rank, char **card, int *room)
{
    bool none_works = false;
    tryst = (struct tryst_module){0};
    MPIDI_CH3U_SRBuf_pool = NULL; /* an earlier MPID_Finalize freed it and kept the pointer */
    tryst_exchange_begin();
    tryst_libraries_allow(library);
    if (!tryst_doorbell_open(&tryst.bell) || !open_directory())
        return tryst_mpi_error(MPI_ERR_OTHER);

    /* A job on one node needs a library only to meet another job. One that the user named is opened
     * all the same, so that its absence is an error now. */
    if (MPID_nem_mem_region.ext_procs
            ? !tryst_libraries_agree(&none_works)
            : library != TRYST_ANY_LIBRARY && !tryst_libraries_open(library))
        return none_works && library == TRYST_ANY_LIBRARY
                   ? fall_back_to_tcp(group, rank, card, room)
                   : tryst_mpi_error(MPI_ERR_OTHER);

    tryst_streams_init(&tryst.streams);
    tryst.lmt = tryst_lmt_open(&tryst_lmt_host, tryst_options.protocol);
    for (int other = 0; other < group->size; other++)
        *tryst_peer_slot(&group->vct[other]) = NULL;
    int mpi_errno = open_shm(group);
    if (mpi_errno)
        return mpi_errno;
    tryst_receive_init();
    tryst_pvars_register();
    tryst_progress_start();
    tryst_collectives_enable(true);
    tryst_shortcuts_enable(true);
    tryst.running = true;
    tryst_report_start();
    return tryst_get_business_card(rank, card, room);
}

static void *wait_in_barrier(void *mpi_errno)
{
    *(int *) mpi_errno = MPIR_pmi_barrier();
    atomic_store(&barrier_passed, true);
    tryst_doorbell_ring(&tryst.bell, &tryst.bell.name);
    return NULL;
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
    return !tryst.streams.busy_count && !tryst_lmt_is_receiving(tryst.lmt) &&
           LIST_EMPTY(&tryst.ending_peers);
}

/* Until every rank is here, one may still need this one: to answer a cancel or a close, or for its
 * library to finish a send. PMI's barrier blocks, so another thread waits in it. */
static void serve_until_all_finalize(void)
{
    sigset_t all, before;
    pthread_t thread;
    int mpi_errno;
    atomic_store(&barrier_passed, false);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failed = pthread_create(&thread, NULL, wait_in_barrier, &mpi_errno);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failed) {
        wait_in_barrier(&mpi_errno);
    } else {
        tryst_defer_error(tryst_progress_until(barrier_is_passed, NULL));
        pthread_join(thread, NULL);
    }
    tryst_defer_error(mpi_errno);
    /* Nobody is to poll, and take it for a failure, while another closes its endpoints. */
    if (MPIR_Process.num_nodes > 1)
        tryst_defer_error(MPIR_pmi_barrier());
}

static int finalize(void)
{
    tryst.finalizing = true;
    tryst_defer_error(tryst_progress_until(all_is_settled, NULL));
    bool together = tryst_finalize_is_collective();
    if (together) {
        tryst_report_submit();
        serve_until_all_finalize();
    }
    tryst_report_end(together);

    tryst.running = false;
    tryst_shortcuts_enable(false);
    tryst_collectives_enable(false);
    tryst_progress_stop();
    tryst_peers_free();
    tryst_libraries_close();
    tryst_lmt_close(tryst.lmt);
    tryst_directory_close(&tryst.directory);
    tryst_doorbell_close(&tryst.bell);
    if (tryst.shm) {
        tryst_shm_close(tryst.shm);
        tryst_defer_error(MPIDU_Init_shm_free(segment));
    }
    return tryst.error;
}

static int get_ordering(int *ordered)
{
    *ordered = 1;
    return MPI_SUCCESS;
}

/* There is no poll hook: progress.c replaces the loop that would call it. */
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

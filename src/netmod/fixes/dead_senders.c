/* Ends the waits that ch3 leaves hanging when a process dies: probes, receives from any source, and
 * the synchronisation of windows. */
#include "netmod/mpich/queues.h"
#include "netmod/peer/foreign.h"

/* A dead member may hold a lock at a living target, which only time can show. */
constexpr uint64_t WINDOW_SILENCE = 2 * TRYST_SECOND;

static bool has_died(MPIDI_VC_t *vc)
{
    return vc->state == MPIDI_VC_STATE_MORIBUND &&
           !(tryst_is_running() && tryst_vc_of(vc)->has_left);
}

static const struct tryst_comm_state *look_at_members(MPIR_Comm *comm)
{
    struct tryst_comm_state *state = &comm->dev.tryst;
    int dead = 0, others = comm->remote_size - (comm->comm_kind == MPIR_COMM_KIND__INTRACOMM);
    if (state->failures_seen == MPIDI_Failed_vc_count + 1)
        return state;
    state->failures_seen = MPIDI_Failed_vc_count + 1;
    for (int rank = 0; rank < comm->remote_size; rank++) {
        MPIDI_VC_t *vc = comm->dev.vcrt->vcr_table[rank];
        tryst_foreign_monitor(vc);
        dead += has_died(vc);
        /* Deaths within the job can be acknowledged, with MPIX_Comm_failure_ack. */
        state->lost_senders |= has_died(vc) && vc->pg != MPIDI_Process.my_pg;
    }
    state->lost_member = dead > 0;
    state->lost_senders |= dead > 0 && dead == others;
    return state;
}

#define HAS_DIED "a process that this call waits for has died"

static int fail_for_the_dead(void)
{
    tryst_fail(HAS_DIED);
    return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
}

int tryst_check_source(MPIR_Comm *comm, int source)
{
    if (source == MPI_ANY_SOURCE)
        return look_at_members(comm)->lost_senders || !comm->dev.anysource_enabled
                   ? fail_for_the_dead()
                   : MPI_SUCCESS;
    MPIDI_VC_t *vc = comm->dev.vcrt->vcr_table[source];
    tryst_foreign_monitor(vc);
    return has_died(vc) ? fail_for_the_dead() : MPI_SUCCESS;
}

/* A living member may have left the collective when it met the dead one. Higher tags are those of
 * calls that leave the dead out. */
static bool is_in_broken_collective(MPIR_Request *request)
{
    return TRYST_COLLECTIVES_STOP_AT_ERRORS &&
           request->dev.match.parts.context_id != request->comm->recvcontext_id &&
           request->dev.match.parts.tag >= 0 && request->dev.match.parts.tag < MPIR_SHRINK_TAG &&
           look_at_members(request->comm)->lost_member;
}

static bool waits_in_vain(MPIR_Request *receive, void *unused)
{
    (void) unused;
    int source = receive->dev.match.parts.rank;
    if (source == MPI_ANY_SOURCE)
        return look_at_members(receive->comm)->lost_senders;
    tryst_foreign_monitor(receive->comm->dev.vcrt->vcr_table[source]);
    return is_in_broken_collective(receive);
}

void tryst_check_posted_receives(void)
{
    tryst_queues_fail_receives(waits_in_vain, nullptr, MPIX_ERR_PROC_FAILED, HAS_DIED);
}

bool tryst_has_lost_member(MPIR_Comm *comm)
{
    return look_at_members(comm)->lost_member;
}

int tryst_wait_among_survivors(bool (*is_over)(void *context), void *context)
{
    int mpi_errno = MPI_SUCCESS, before = tryst_completions();
    for (uint64_t start = tryst_now();
         !mpi_errno && tryst_completions() == before && !(is_over && is_over(context));)
        mpi_errno = tryst_now() - start > WINDOW_SILENCE ? fail_for_the_dead()
                                                         : MPID_Progress_test(nullptr);
    return mpi_errno;
}

int tryst_window_wait(MPIR_Win *window)
{
    MPID_Progress_state state;
    if (tryst_has_lost_member(window->comm_ptr))
        return tryst_wait_among_survivors(nullptr, nullptr);
    MPID_Progress_start(&state);
    int mpi_errno = MPID_Progress_wait(&state);
    MPID_Progress_end(&state);
    return mpi_errno;
}

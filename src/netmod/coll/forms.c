#include "forms.h"

#include "collectives.h"
#include "netmod/mpich/collective_hooks.h"
#include "netmod/mpich/datatype.h"
#include "netmod/progress/loop.h"
#include "tryst/counters.h"

enum { CALLS_PER_POLL = 1024, KEPT_STEPS_MAX = 64, KEPT_SCRATCH_MAX = 16 * 1024 };

struct tryst_held_type {
    struct tryst_held_type *next;
    MPIR_Datatype *type;
};

struct tryst_collective *tryst_recent_collectives[1 << TRYST_RECENT_BITS];

struct tryst_collective *tryst_collective_create(const struct tryst_collective_key *key,
                                                 bool is_persistent)
{
    struct tryst_coll_group *group = tryst_group_of(key->comm);
    struct tryst_collective *collective =
        tryst_coll_memory_take(&group->engine->memory, sizeof *collective);
    tryst_coll_call_init(&collective->call, group, is_persistent);
    collective->key = *key;
    collective->is_abandoned = false;
    collective->held_op = nullptr;
    collective->held_types = nullptr;
    return collective;
}

void tryst_collective_hold_type(struct tryst_collective *collective, MPIR_Datatype *type)
{
    if (collective->held_types && collective->held_types->type == type)
        return;
    struct tryst_held_type *held = tryst_plan_scratch(&collective->call, sizeof *held);
    *held = (struct tryst_held_type){collective->held_types, type};
    collective->held_types = held;
    MPIR_Datatype_ptr_add_ref(type);
}

static void apply_operation(const struct tryst_reduction *reduction, const char *left,
                            const char *right, char *result, size_t size)
{
    tryst_operation_apply(
        TRYST_CONTAINER(reduction, struct tryst_collective, call.reduction)->operation, left, right,
        result, size);
}

[[gnu::noinline]] static void set_any_operation(struct tryst_collective *collective, MPI_Op op,
                                                MPI_Datatype type)
{
    struct tryst_coll_call *call = &collective->call;
    MPI_Aint size;
    MPIR_Datatype_get_size_macro(type, size);
    call->reduction =
        (struct tryst_reduction){.element_size = (size_t) size, .combine = apply_operation};
    call->commutes = MPIR_Op_is_commutative(op);
    call->calls_program = !HANDLE_IS_BUILTIN(op);
    collective->operation =
        (struct tryst_operation){op, type, tryst_plan_scratch(call, tryst_operation_room(type))};
    if (!HANDLE_IS_BUILTIN(type)) {
        MPIR_Datatype *derived;
        MPIR_Datatype_get_ptr(type, derived);
        tryst_collective_hold_type(collective, derived);
    }
    if (call->calls_program) {
        MPIR_Op_get_ptr(op, collective->held_op);
        MPIR_Op_ptr_add_ref(collective->held_op);
    }
}

void tryst_collective_set_operation(struct tryst_collective *collective, MPI_Op op,
                                    MPI_Datatype type)
{
    tryst_combine *kernel = HANDLE_IS_BUILTIN(op) ? tryst_reduction_of(op, type).combine : nullptr;
    if (!kernel) {
        set_any_operation(collective, op, type);
        return;
    }
    collective->call.reduction.combine = kernel;
    collective->call.reduction.element_size = tryst_basic_size(1, type);
    collective->call.commutes = true;
}

static void destroy(struct tryst_collective *collective)
{
    for (struct tryst_held_type *held = collective->held_types; held; held = held->next)
        MPIR_Datatype_ptr_release(held->type);
    if (collective->held_op)
        MPIR_Op_ptr_release(collective->held_op);
    tryst_coll_call_free(&collective->call);
    tryst_coll_memory_give(&collective->call.engine->memory, collective, sizeof *collective);
}

/* For one that has ended, and is not persistent. */
static inline void retire(struct tryst_collective *collective)
{
    const struct tryst_coll_call *call = &collective->call;
    if (!collective->key.is_whole || call->error || call->scratch_size > KEPT_SCRATCH_MAX ||
        call->step_count > KEPT_STEPS_MAX) {
        destroy(collective);
        return;
    }
    struct tryst_collective **slot = tryst_recent_slot(collective->key);
    if (*slot)
        destroy(*slot);
    *slot = collective;
}

void tryst_collectives_forget(const MPIR_Comm *comm)
{
    for (size_t i = 0; i < TRYST_COUNT_OF(tryst_recent_collectives); i++)
        if (tryst_recent_collectives[i] && tryst_recent_collectives[i]->key.comm == comm) {
            destroy(tryst_recent_collectives[i]);
            tryst_recent_collectives[i] = nullptr;
        }
}

[[gnu::noinline]] static int error_of(const struct tryst_collective *collective)
{
    enum tryst_coll_error error = collective->call.error;
    if (error == TRYST_COLL_REVOKED || collective->key.comm->revoked)
        return tryst_revoked_error();
    if (error == TRYST_COLL_DEAD_MEMBER || tryst_has_lost_member(collective->key.comm)) {
        tryst_fail("a member of this collective has died, or cannot be reached");
        return tryst_mpi_error(MPIX_ERR_PROC_FAILED);
    }
    tryst_fail("%sthe ranks disagree on the size of this collective, on its root, or on which it "
               "is. Make the same calls in the same order, with counts that match",
               error == TRYST_COLL_GIVEN_UP ? "another rank has met an error, or else " : "");
    return tryst_mpi_error(MPI_ERR_TRUNCATE);
}

static inline int outcome_of(const struct tryst_collective *collective)
{
    return unlikely(collective->call.error) ? error_of(collective) : MPI_SUCCESS;
}

/* Returns whether it has ended. */
static inline bool start(struct tryst_collective *collective)
{
    bool has_ended = tryst_coll_start(&collective->call);
    if (has_ended && tryst_counters.collectives % CALLS_PER_POLL == 0)
        tryst_progress_poll(); /* or a rank that only sends would never serve the others */
    return has_ended;
}

struct wait {
    const struct tryst_coll_call *call;
    int completions;
    unsigned checks; /* a death may have been announced before the wait began */
};

static bool has_news(void *context)
{
    const struct wait *wait = context;
    return !wait->call->is_active || tryst_completions() != wait->completions ||
           wait->call->checks != wait->checks;
}

/* Even after an error, nothing may use the buffers once the call has returned. */
static inline int await(struct tryst_coll_call *call)
{
    int mpi_errno = MPI_SUCCESS;
    struct wait wait = {call, tryst_completions(), 0};
    while (call->is_active) {
        tryst_keep_first(&mpi_errno,
                         tryst_progress_toward((struct tryst_goal){has_news, &wait, nullptr}));
        wait = (struct wait){call, tryst_completions(), call->checks};
        if (call->is_active) /* MPICH hears of deaths from the launcher */
            tryst_keep_first(&mpi_errno, MPID_Progress_test(nullptr));
        if (mpi_errno)
            tryst_coll_fail(call, TRYST_COLL_INTERRUPTED);
    }
    tryst_progress_note_wait_ended();
    return mpi_errno;
}

int tryst_collective_run(struct tryst_collective *collective)
{
    collective->request = nullptr;
    int mpi_errno = start(collective) ? MPI_SUCCESS : await(&collective->call);
    if (!mpi_errno)
        mpi_errno = outcome_of(collective);
    retire(collective);
    return mpi_errno;
}

static void complete(struct tryst_collective *collective)
{
    MPIR_Request *request = collective->request;
    request->status.MPI_ERROR = outcome_of(collective);
    if (!collective->call.is_persistent)
        retire(collective);
    else if (collective->is_abandoned)
        destroy(collective);
    tryst_request_complete(request);
}

void tryst_collective_ended(struct tryst_coll_call *call)
{
    struct tryst_collective *collective = TRYST_CONTAINER(call, struct tryst_collective, call);
    if (!collective->request)
        tryst_wake_sleeper();
    else
        complete(collective);
}

int tryst_collective_start(struct tryst_collective *collective, MPIR_Request **request)
{
    MPIR_Request *started = tryst_request_create(MPIR_REQUEST_KIND__COLL);
    MPIDI_Request_set_type(started, MPIDI_REQUEST_TYPE_SEND);
    started->u.nbc.coll.host_sendbuf = started->u.nbc.coll.host_recvbuf = nullptr;
    tryst_request_set_comm(started, collective->key.comm);
    *request = collective->request = started;
    if (start(collective))
        complete(collective);
    else
        tryst_wake_sleeper();
    return MPI_SUCCESS;
}

int tryst_collective_persist(struct tryst_collective *collective, MPIR_Request **request)
{
    MPIR_Request *persistent = MPIR_Request_create(MPIR_REQUEST_KIND__PREQUEST_COLL);
    tryst_request_set_comm(persistent, collective->key.comm);
    MPIR_Comm_save_inactive_request(collective->key.comm, persistent);
    persistent->u.persist_coll.sched_type = MPIR_SCHED_INVALID;
    persistent->u.persist_coll.sched = collective;
    persistent->u.persist_coll.real_request = nullptr;
    *request = persistent;
    return MPI_SUCCESS;
}

void tryst_persistent_collective_start(MPIR_Request *request)
{
    tryst_collective_start(request->u.persist_coll.sched, &request->u.persist_coll.real_request);
}

void tryst_persistent_collective_free(MPIR_Request *request)
{
    struct tryst_collective *collective = request->u.persist_coll.sched;
    collective->is_abandoned = true;
    if (!collective->call.is_active)
        destroy(collective);
}

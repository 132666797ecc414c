/* MPICH's internal headers, and all that differs among the supported releases. */
#ifndef TRYST_MPICH_H
#define TRYST_MPICH_H

/* Our warnings do not apply to MPICH's headers. */
#pragma GCC system_header

#include "mpid_nem_impl.h"

#include "dataloop_internal.h"
#include "mpit.h"

#if MPICH_NUMVERSION < 40300000
#define TRYST_RUN_PROGRESS_HOOKS(made_progress) MPIR_Progress_hook_exec_all(made_progress)
#define TRYST_REQUEST_BLOCK_MASK REQUEST_BLOCK_MASK
#define TRYST_REQUEST_POOL_BITS REQUEST_POOL_MASK
#define TRYST_COLLECTIVES_STOP_AT_ERRORS false
#else
#define TRYST_RUN_PROGRESS_HOOKS(made_progress) MPIR_Progress_hook_exec_all(-1, made_progress)
#define TRYST_REQUEST_BLOCK_MASK REQUEST_BLOCK_MASK0
#define TRYST_REQUEST_POOL_BITS REQUEST_POOL_FLAG
#define TRYST_COLLECTIVES_STOP_AT_ERRORS true
#endif

#if MPICH_NUMVERSION < 50000000
#define TRYST_COLLECTIVE_FLAGS MPIR_Errflag_t
#define TRYST_UNSIGNED MPI_UNSIGNED
#define TRYST_BYTE MPI_BYTE
#define TRYST_MAKE_INTERNAL(type) ((void) 0)
#define TRYST_OP_TAKES(op, type) (MPIR_OP_HDL_TO_DTYPE_FN(op)(type) == MPI_SUCCESS)
#else
#define TRYST_COLLECTIVE_FLAGS int
#define TRYST_UNSIGNED MPIR_UINT32
#define TRYST_BYTE MPIR_BYTE_INTERNAL
#define TRYST_MAKE_INTERNAL(type) MPIR_DATATYPE_REPLACE_BUILTIN(type)
#define TRYST_OP_TAKES(op, type) MPIR_Internal_op_dt_check(op, type)
#endif

extern void (*MPII_Request_watcher)(MPI_Request request, char event);

/* One global lock covers all of Tryst. The progress loop lets go of it, but never inside a poll. */
static inline bool tryst_holds_lock(void)
{
    return !MPIR_ThreadInfo.isThreaded || tryst_lock_is_own(&tryst_global_lock);
}

/* It changes whenever a request completes. */
static inline int tryst_completions(void)
{
    return MPL_atomic_relaxed_load_int(&MPIDI_CH3I_progress_completion_count);
}

/* Work was left for progress to do: a thread asleep in there must hear of it. */
static inline void tryst_wake_sleeper(void)
{
    if (tryst_asleep)
        tryst_hooks.wake();
}

#endif

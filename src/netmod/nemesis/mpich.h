/* MPICH's internal headers, and all that differs among the supported releases. */
#ifndef TRYST_MPICH_H
#define TRYST_MPICH_H

/* Our warnings do not apply to MPICH's headers. */
#pragma GCC system_header

#include "mpid_nem_impl.h"

#include "dataloop.h"
#include "mpit.h"

extern MPIR_Request *const *const MPIDI_CH3U_Recvq_first_posted; /* posted-receives.patch */
extern int (*MPIDI_CH3I_Postpone_unlock)(MPIR_Win *window);      /* postpone-unlock.patch */

#if MPICH_NUMVERSION < 40300000
#define TRYST_RUN_PROGRESS_HOOKS(made_progress) MPIR_Progress_hook_exec_all(made_progress)
#else
#define TRYST_RUN_PROGRESS_HOOKS(made_progress) MPIR_Progress_hook_exec_all(-1, made_progress)
#endif

#endif

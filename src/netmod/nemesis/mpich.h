/* MPICH's internal headers, and all that differs among the supported releases. */
#ifndef TRYST_MPICH_H
#define TRYST_MPICH_H

/* Our warnings do not apply to MPICH's headers. */
#pragma GCC system_header

#include "mpid_nem_impl.h"

#include "dataloop.h"
#include "mpit.h"

/* From maint/patches: posted-receives, send-at-once and postpone-unlock. */
extern MPIR_Request **const MPIDI_CH3U_Recvq_first_posted, **const MPIDI_CH3U_Recvq_last_posted;
extern __typeof__(MPID_Send) MPIDI_CH3_Send, *MPIDI_CH3_Send_hook;
extern int (*MPIDI_CH3_Isend_at_once)(MPIDI_VC_t *vc, MPIR_Request *request);
extern int (*MPIDI_CH3I_Postpone_unlock)(MPIR_Win *window);

#if MPICH_NUMVERSION < 40300000
#define TRYST_RUN_PROGRESS_HOOKS(made_progress) MPIR_Progress_hook_exec_all(made_progress)
#else
#define TRYST_RUN_PROGRESS_HOOKS(made_progress) MPIR_Progress_hook_exec_all(-1, made_progress)
#endif

#if MPICH_NUMVERSION < 50000000
typedef MPIR_Errflag_t tryst_collective_flags;
#define TRYST_BYTE MPI_BYTE
#else
typedef int tryst_collective_flags;
#define TRYST_BYTE MPIR_BYTE_INTERNAL
#endif

#endif

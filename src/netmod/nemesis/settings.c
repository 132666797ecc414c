#include "module.h"

/* clang-format off */
/*
=== BEGIN_MPI_T_CVAR_INFO_BLOCK ===

categories:
    - name        : TRYST
      description : cvars that control the Tryst network module

cvars:
    - name        : MPIR_CVAR_TRYST_LMT
      category    : TRYST
      type        : string
      default     : "auto"
      class       : none
      verbosity   : MPI_T_VERBOSITY_USER_BASIC
      scope       : MPI_T_SCOPE_ALL_EQ
      description : >-
        The protocol for large messages, one of auto, get, put, split and copy.
        With auto, Tryst picks one for each peer and size.

    - name        : MPIR_CVAR_TRYST_REPORT
      category    : TRYST
      type        : string
      default     : "0"
      class       : none
      verbosity   : MPI_T_VERBOSITY_USER_BASIC
      scope       : MPI_T_SCOPE_ALL_EQ
      description : >-
        With 1, rank 0 prints the transports and protocols at the start, and the
        job's traffic, fallbacks and stalls at the end.

    - name        : MPIR_CVAR_TRYST_STUCK
      category    : TRYST
      type        : string
      default     : "0"
      class       : none
      verbosity   : MPI_T_VERBOSITY_USER_BASIC
      scope       : MPI_T_SCOPE_LOCAL
      description : >-
        A rank that has waited this many seconds prints what it waits for. 0 means
        never.

    - name        : MPIR_CVAR_TRYST_TIMEOUT
      category    : TRYST
      type        : string
      default     : "30"
      class       : none
      verbosity   : MPI_T_VERBOSITY_USER_BASIC
      scope       : MPI_T_SCOPE_LOCAL
      description : >-
        The seconds for which a peer's host may fail to answer before the link counts
        as cut. A peer that computes is not affected. 0 means no limit.

=== END_MPI_T_CVAR_INFO_BLOCK ===
*/
/* clang-format on */

enum {
    STOCK_EAGER_MAX = 131072,    /* the default of MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE */
    SHM_EAGER_LEAST = 64 * 1024, /* as in stock nemesis */
    SOCKET_EAGER_MAX = 256 * 1024,
    DEVICE_FETCH_MIN = 64 * 1024,
    HEADER_ALLOWANCE = 128 /* ch3 counts its header as part of a message */
};

struct tryst_options tryst_options;

bool tryst_settings_read(void)
{
    static bool warned;
    if (MPIR_Process.rank == 0 && !warned)
        tryst_options_warn_of_misspellings();
    warned = true;
    tryst_options = (struct tryst_options){.timeout = 30 * TRYST_SECOND}; /* for an empty value */
#define READ(name) tryst_options_set(&tryst_options, #name, name)
    return READ(MPIR_CVAR_TRYST_LMT) && READ(MPIR_CVAR_TRYST_REPORT) &&
           READ(MPIR_CVAR_TRYST_STUCK) && READ(MPIR_CVAR_TRYST_TIMEOUT);
}

static bool uses_sockets(void)
{
    return !tryst.fabric || tryst.fabric->grade == TRYST_GRADE_SOFTWARE;
}

/* A message that fits a fastbox twice over gains nothing from a handshake. */
static int shm_eager_max(void)
{
    return (int) tryst_max(SHM_EAGER_LEAST, tryst_shm_capacity(tryst.shm) / 2);
}

static int eager_max(bool local)
{
    if (local)
        return MPIR_CVAR_NEMESIS_SHM_EAGER_MAX_SZ == -1 ? shm_eager_max() + HEADER_ALLOWANCE
                                                        : MPIR_CVAR_NEMESIS_SHM_EAGER_MAX_SZ;
    if (MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE != STOCK_EAGER_MAX ||
        getenv("MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE"))
        return MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE;
    return (uses_sockets() ? SOCKET_EAGER_MAX : (int) tryst.fabric->frame_max) + HEADER_ALLOWANCE;
}

size_t tryst_settings_eager_max(bool local)
{
    return (size_t) MPL_MAX(eager_max(local) - (int) sizeof(MPIDI_CH3_Pkt_eager_send_t), 0);
}

void tryst_settings_apply_limits(MPIDI_VC_t *vc, bool local)
{
    vc->eager_max_msg_sz = vc->ready_eager_max_msg_sz = MPL_MAX(eager_max(local), 0);
    if (local && MPIR_CVAR_NEMESIS_SHM_READY_EAGER_MAX_SZ != -2)
        vc->ready_eager_max_msg_sz = MPIR_CVAR_NEMESIS_SHM_READY_EAGER_MAX_SZ;
}

size_t tryst_settings_fetch_min(bool local)
{
    return (local            ? shm_eager_max()
            : uses_sockets() ? SOCKET_EAGER_MAX
                             : DEVICE_FETCH_MIN) +
           HEADER_ALLOWANCE;
}

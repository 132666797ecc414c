#include "settings.h"

/* clang-format off */
/*
=== BEGIN_MPI_T_CVAR_INFO_BLOCK ===

categories:
    - name        : TRYST
      description : cvars that control the Tryst network module

cvars:
    - name        : MPIR_CVAR_TRYST_BACKGROUND
      category    : TRYST
      type        : string
      default     : "1"
      class       : none
      verbosity   : MPI_T_VERBOSITY_USER_BASIC
      scope       : MPI_T_SCOPE_LOCAL
      description : >-
        With 1, a thread keeps communication going while the program is outside MPI.
        With 0 there is no such thread, and no send is held for a burst.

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

    - name        : MPIR_CVAR_TRYST_UNATTACHED
      category    : TRYST
      type        : string
      default     : "0"
      class       : none
      verbosity   : MPI_T_VERBOSITY_USER_BASIC
      scope       : MPI_T_SCOPE_LOCAL
      description : >-
        With 1, a dynamic window reaches all memory of the rank, attached or not, and
        nothing is checked. OpenCoarrays needs that for pointer components.

=== END_MPI_T_CVAR_INFO_BLOCK ===
*/
/* clang-format on */

enum {
    STOCK_EAGER_MAX = 131072,    /* the default of MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE */
    SHM_EAGER_LEAST = 64 * 1024, /* as in stock nemesis */
    SOCKET_EAGER_MAX = 256 * 1024,
    SHM_RMA_EAGER_MAX = 32 * 1024,
    DEVICE_RMA_EAGER_MAX = 64 * 1024,
    HEADER_ALLOWANCE = 128 /* ch3 counts its header as part of a message */
};

static struct tryst_options options;

bool tryst_settings_read(void)
{
    static bool warned;
    if (MPIR_Process.rank == 0 && !warned)
        tryst_options_warn_of_misspellings();
    warned = true;
    options =
        (struct tryst_options){.background = true, .timeout = 30 * TRYST_SECOND}; /* if empty */
#define READ(name) tryst_options_set(&options, #name, name)
    return READ(MPIR_CVAR_TRYST_BACKGROUND) && READ(MPIR_CVAR_TRYST_LMT) &&
           READ(MPIR_CVAR_TRYST_REPORT) && READ(MPIR_CVAR_TRYST_STUCK) &&
           READ(MPIR_CVAR_TRYST_TIMEOUT) && READ(MPIR_CVAR_TRYST_UNATTACHED);
}

const struct tryst_options *tryst_settings(void)
{
    return &options;
}

struct tryst_limits tryst_limits_in_node(size_t fastbox_capacity)
{
    /* A message that fits a fastbox twice over gains nothing from a handshake. */
    int usual = (int) tryst_max(SHM_EAGER_LEAST, fastbox_capacity / 2) + HEADER_ALLOWANCE;
    int given = MPIR_CVAR_NEMESIS_SHM_EAGER_MAX_SZ,
        ready = MPIR_CVAR_NEMESIS_SHM_READY_EAGER_MAX_SZ;
    int eager_max = given == -1 ? usual : MPL_MAX(given, 0);
    return (struct tryst_limits){eager_max, ready == -2 ? eager_max : ready, SHM_RMA_EAGER_MAX + 1};
}

struct tryst_limits tryst_limits_on_network(const struct tryst_fabric *fabric)
{
    bool sockets = !fabric || fabric->grade == TRYST_GRADE_SOFTWARE;
    int eager_max = (sockets ? SOCKET_EAGER_MAX : (int) fabric->frame_max) + HEADER_ALLOWANCE;
    if (MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE != STOCK_EAGER_MAX ||
        getenv("MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE"))
        eager_max = MPL_MAX(MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE, 0);
    return (struct tryst_limits){eager_max, eager_max,
                                 (sockets ? SOCKET_EAGER_MAX : DEVICE_RMA_EAGER_MAX) + 1};
}

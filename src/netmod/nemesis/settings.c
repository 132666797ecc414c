#include <ctype.h>
#include <strings.h>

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

bool tryst_settings_protocol(enum tryst_protocol_id *protocol)
{
    static const char *const names[] = {[TRYST_AUTO] = "auto",
                                        [TRYST_GET] = "get",
                                        [TRYST_PUT] = "put",
                                        [TRYST_SPLIT] = "split",
                                        [TRYST_COPY] = "copy"};
    const char *value = MPIR_CVAR_TRYST_LMT + strspn(MPIR_CVAR_TRYST_LMT, " \t");
    size_t length = strlen(value);
    while (length && isspace((unsigned char) value[length - 1]))
        length--;
    for (*protocol = TRYST_AUTO; *protocol <= TRYST_COPY; ++*protocol)
        if (!length ||
            (strlen(names[*protocol]) == length && !strncasecmp(value, names[*protocol], length)))
            return true;
    return tryst_fail("MPIR_CVAR_TRYST_LMT is \"%s\". Use auto, get, put, split or copy",
                      MPIR_CVAR_TRYST_LMT);
}

static bool uses_sockets(void)
{
    return !tryst.fabric || tryst.fabric->grade == TRYST_GRADE_SOFTWARE;
}

/* A message that fits a fastbox several times over gains nothing from a handshake. */
static int shm_eager_max(void)
{
    return (int) tryst_max(SHM_EAGER_LEAST, tryst_shm_capacity(tryst.shm) / 4);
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

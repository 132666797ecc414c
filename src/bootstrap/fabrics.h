/* The network libraries of this build, and which is preferred where several work. */
#ifndef TRYST_FABRICS_H
#define TRYST_FABRICS_H

#include "tryst/fabric.h"

enum tryst_library { TRYST_UCX, TRYST_OFI, TRYST_ANY_LIBRARY };

/* As MPIR_CVAR_NEMESIS_NETMOD has it. */
const char *tryst_fabric_name(enum tryst_library library);
/* For an RDMA device. Otherwise the libraries keep to sockets. */
bool tryst_fabric_may_lock_enough(void);
/* NULL with tryst_error(). Either way, the survey says what was found. */
struct tryst_fabric *tryst_fabric_open(enum tryst_library library, const struct tryst_job *job,
                                       struct tryst_survey *survey);

/* The later is preferred. */
enum tryst_preference {
    TRYST_UNUSABLE,
    TRYST_ROUNDABOUT,
    TRYST_UCX_SOCKETS,
    TRYST_OFI_SOCKETS,
    TRYST_UCX_GENERIC,
    TRYST_OFI_GENERIC,
    TRYST_UCX_ETHERNET, /* where there is a fabric too, such a port is for management */
    TRYST_OFI_NATIVE,
    TRYST_UCX_NATIVE,
    TRYST_MOST_PREFERRED = TRYST_UCX_NATIVE
};

/* Takes what tryst_fabric_open returned. */
enum tryst_preference tryst_fabric_preference(enum tryst_library library,
                                              const struct tryst_fabric *fabric);

#endif

/* Tryst's control variables, and the limits that follow from MPICH's. */
#ifndef TRYST_NETMOD_SETTINGS_H
#define TRYST_NETMOD_SETTINGS_H

#include "bootstrap/options.h"
#include "mpich.h"
#include "tryst/fabric.h"
#include "tryst/shm_layout.h"

/* Of all that processes exchange or share. ch3's packets differ among MPICH's releases. */
#define TRYST_LAYOUT_VERSION                                                                       \
    ((uint32_t) MPICH_NUMVERSION / 1000 << 12 | TRYST_SHM_VERSION << 6 | TRYST_WIRE_VERSION)

bool tryst_settings_read(void);
const struct tryst_options *tryst_settings(void);

/* For one path. The first two count ch3's header too. */
struct tryst_limits {
    int eager_max, ready_eager_max;
    size_t rma_rendezvous_min; /* for puts and gets that go as messages */
};

struct tryst_limits tryst_limits_in_node(size_t fastbox_capacity);
/* The fabric is NULL until a library is open. */
struct tryst_limits tryst_limits_on_network(const struct tryst_fabric *fabric);

static inline void tryst_limits_apply(struct tryst_limits limits, MPIDI_VC_t *vc)
{
    vc->eager_max_msg_sz = limits.eager_max;
    vc->ready_eager_max_msg_sz = limits.ready_eager_max;
}

#endif

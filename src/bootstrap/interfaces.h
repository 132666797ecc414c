/* Finds the network interfaces that cannot lead to another host: those, like docker0 and lo, that
 * have the same address on several hosts. Libraries would pick them as readily as any other. */
#ifndef TRYST_INTERFACES_H
#define TRYST_INTERFACES_H

#include "tryst/fabric.h"
#include "tryst/wire.h"

#define TRYST_INTERFACES_MAX 32

/* IPv4, in network order. */
struct tryst_ip_addresses {
    uint32_t count;
    uint32_t list[TRYST_INTERFACES_MAX];
};

enum { TRYST_SIGHTINGS_MAX = 2 * TRYST_INTERFACES_MAX };

/* What some nodes have. Nodes with just the same addresses count as one host. Of many addresses it
 * remembers those that end lowest, as that of a bridge does. */
struct tryst_sightings {
    struct tryst_ip_addresses shared;
    uint32_t count;
    struct tryst_sighting {
        uint32_t address, host;
    } list[TRYST_SIGHTINGS_MAX];
};

/* They are zero at first. */
void tryst_interfaces_sight_own(struct tryst_sightings *sightings);
void tryst_interfaces_merge(void *sightings, const void *others);
/* Adds this host's interfaces with those addresses to the ones that the job avoids. */
void tryst_interfaces_avoid(const struct tryst_ip_addresses *shared, struct tryst_job *job);
/* The addresses at which peers can tell that this fabric's host is within reach. */
struct tryst_wire_place tryst_interfaces_place(const struct tryst_fabric *fabric,
                                               const struct tryst_job *job, uint16_t port);

#endif

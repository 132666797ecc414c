#include "interfaces.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdlib.h>

static bool holds(const struct tryst_ip_addresses *addresses, uint32_t address)
{
    for (uint32_t i = 0; i < addresses->count && i < TRYST_INTERFACES_MAX; i++)
        if (addresses->list[i] == address)
            return true;
    return false;
}

static void add(struct tryst_ip_addresses *addresses, uint32_t address)
{
    if (addresses->count < TRYST_INTERFACES_MAX && !holds(addresses, address))
        addresses->list[addresses->count++] = address;
}

/* 0 if it is of another family. */
static uint32_t address_of(const struct ifaddrs *interface)
{
    const struct sockaddr_in *address = (const void *) interface->ifa_addr;
    return address && address->sin_family == AF_INET ? address->sin_addr.s_addr : 0;
}

void tryst_interfaces_own_addresses(struct tryst_ip_addresses *own)
{
    struct ifaddrs *all;
    *own = (struct tryst_ip_addresses){};
    if (getifaddrs(&all))
        return;
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next)
        if (address_of(interface))
            add(own, address_of(interface));
    freeifaddrs(all);
}

struct sighting {
    uint32_t address;
    const struct tryst_ip_addresses *node;
};

static int by_address(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint32_t));
}

void tryst_interfaces_find_shared(const struct tryst_ip_addresses *nodes, size_t count,
                                  struct tryst_ip_addresses *shared)
{
    struct sighting *sightings = tryst_alloc(count * TRYST_INTERFACES_MAX * sizeof *sightings);
    size_t total = 0;
    for (size_t node = 0; node < count; node++)
        for (uint32_t i = 0; i < nodes[node].count && i < TRYST_INTERFACES_MAX; i++)
            sightings[total++] = (struct sighting){nodes[node].list[i], &nodes[node]};
    qsort(sightings, total, sizeof *sightings, by_address);
    *shared = (struct tryst_ip_addresses){};
    for (size_t i = 1; i < total; i++)
        if (sightings[i].address == sightings[i - 1].address &&
            memcmp(sightings[i].node, sightings[i - 1].node, sizeof *nodes) != 0)
            add(shared, sightings[i].address);
    free(sightings);
}

void tryst_interfaces_avoid(const struct tryst_ip_addresses *shared, struct tryst_job *job)
{
    struct ifaddrs *all;
    if (!shared->count || getifaddrs(&all))
        return;
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next)
        if (address_of(interface) && holds(shared, address_of(interface)))
            tryst_list_add(job->avoided, sizeof job->avoided, interface->ifa_name);
    freeifaddrs(all);
}

struct tryst_wire_place tryst_interfaces_place(const struct tryst_fabric *fabric,
                                               const struct tryst_job *job, uint16_t port)
{
    struct tryst_wire_place place = {.port = port};
    struct ifaddrs *all;
    if (getifaddrs(&all))
        return place;
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next)
        if (address_of(interface) && place.count < TRYST_WIRE_ADDRESSES &&
            (fabric->grade == TRYST_GRADE_SOFTWARE
                 ? tryst_list_holds(fabric->interfaces, interface->ifa_name)
                 : !tryst_list_holds(job->avoided, interface->ifa_name)))
            place.addresses[place.count++] = address_of(interface);
    freeifaddrs(all);
    return place;
}

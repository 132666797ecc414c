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

void tryst_interfaces_sight_own(struct tryst_sightings *sightings)
{
    struct tryst_ip_addresses own = {};
    struct ifaddrs *all;
    uint32_t host = 0;
    if (getifaddrs(&all))
        return;
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next)
        if (address_of(interface))
            add(&own, address_of(interface));
    freeifaddrs(all);
    for (uint32_t i = 0; i < own.count; i++)
        host = (host + own.list[i]) * 2654435761U;
    for (uint32_t i = 0; i < own.count; i++)
        sightings->list[sightings->count++] = (struct tryst_sighting){own.list[i], host};
}

static int by_ending(const void *a, const void *b)
{
    uint32_t first = __builtin_bswap32(ntohl(((const struct tryst_sighting *) a)->address)),
             second = __builtin_bswap32(ntohl(((const struct tryst_sighting *) b)->address));
    return (first > second) - (first < second);
}

void tryst_interfaces_merge(void *sightings, const void *others)
{
    struct tryst_sightings *own = sightings;
    const struct tryst_sightings *its = others;
    struct tryst_sighting all[2 * TRYST_SIGHTINGS_MAX];
    size_t more = tryst_min(its->count, TRYST_SIGHTINGS_MAX), count = own->count + more;
    memcpy(mempcpy(all, own->list, own->count * sizeof *all), its->list, more * sizeof *all);
    qsort(all, count, sizeof *all, by_ending);
    for (uint32_t i = 0; i < its->shared.count && i < TRYST_INTERFACES_MAX; i++)
        add(&own->shared, its->shared.list[i]);
    own->count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_repeated = i && all[i].address == all[i - 1].address;
        if (is_repeated && all[i].host != all[i - 1].host)
            add(&own->shared, all[i].address);
        if (!is_repeated && own->count < TRYST_SIGHTINGS_MAX)
            own->list[own->count++] = all[i];
    }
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

/* Loads libfabric and picks a provider. */
#include <net/if.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "ofi.h"
#include "tryst_config.h"
#include "util/environment.h"

struct tryst_ofi_api tryst_ofi_api;

/* The best first. Others are used only if FI_PROVIDER leaves no choice. Among those is 1.17's
 * "net", which drops messages when two ranks connect to each other at once. */
static const struct tryst_ofi_provider known[] = {
    {"cxi", TRYST_GRADE_NATIVE, .offloads_rma = true, .least_completions = 1 << 17},
    {"efa", TRYST_GRADE_NATIVE, .may_offload_rma = true, .caches_registrations = true},
    {"opx", .grade = TRYST_GRADE_NATIVE},
    {"psm2", TRYST_GRADE_NATIVE, .never_signals = true},
    {"verbs;ofi_rxm", TRYST_GRADE_GENERIC, .offloads_rma = true},
    {"tcp", .grade = TRYST_GRADE_SOFTWARE},
    {"tcp;ofi_rxm", .grade = TRYST_GRADE_SOFTWARE},
    {"psm3", TRYST_GRADE_GENERIC, .never_signals = true},
};

bool tryst_ofi_is_layered_tcp(const struct fi_info *info)
{
    return !strcmp(info->fabric_attr->prov_name, "tcp;ofi_rxm");
}

bool tryst_ofi_check(ssize_t result, const char *call)
{
    return !result || tryst_fail("%s: %s%s", call, tryst_ofi_api.fi_strerror((int) -result),
                                 result == -FI_EMFILE ? " (raise `ulimit -n`)" : "");
}

enum tryst_status tryst_ofi_started(struct tryst_ofi *ofi, ssize_t result, const char *call)
{
    if (result == -FI_EAGAIN)
        return TRYST_AGAIN;
    if (!tryst_ofi_check(result, call))
        return TRYST_REFUSED;
    ofi->transmit_room--;
    return TRYST_STARTED;
}

static void suggest_settings(size_t ranks)
{
    char count[32];
    snprintf(count, sizeof count, "%zu", tryst_max(ranks, 8));
    tryst_environment_suggest("FI_UNIVERSE_SIZE",
                              count); /* or rxm asks small devices for too large a queue */
    /* Its default for verbs. Over TCP, rxm would fill 4,096 buffers of 16 KiB. */
    tryst_environment_suggest("FI_OFI_RXM_MSG_RX_SIZE", "128");
    /* With a staging buffer, a send can complete and yet wait here for our next call. */
    tryst_environment_suggest("FI_TCP_STAGING_SBUF_SIZE", "0");
}

static size_t place_of(const struct fi_info *info)
{
    size_t place = 0;
    while (place < TRYST_COUNT_OF(known) &&
           strcmp(known[place].name, info->fabric_attr->prov_name) != 0)
        place++;
    return place;
}

const struct tryst_ofi_provider *tryst_ofi_provider(const struct fi_info *info)
{
    static const struct tryst_ofi_provider other = {.grade = TRYST_GRADE_SOFTWARE};
    size_t place = place_of(info);
    return place < TRYST_COUNT_OF(known) ? &known[place] : &other;
}

static struct fi_info *hints_for(uint64_t capabilities, uint64_t order)
{
    struct fi_info *hints = tryst_ofi_api.fi_dupinfo(nullptr);
    if (!hints)
        tryst_fatal("out of memory in libfabric. Raise the limit, or run fewer ranks a node.");
    hints->caps = capabilities;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = order;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    return hints;
}

static bool is_near(const struct tryst_job *job, const struct fi_info *info)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : nullptr;
    return job->is_near && bus && bus->bus_type == FI_BUS_PCI &&
           job->is_near((struct tryst_pci_address){bus->attr.pci.domain_id, bus->attr.pci.bus_id,
                                                   bus->attr.pci.device_id,
                                                   bus->attr.pci.function_id});
}

/* Among the devices on the same network as the first, the node's ranks take the nearest in turn. */
static struct fi_info *pick_device(const struct tryst_job *job, struct fi_info *first)
{
    struct fi_info *devices[32];
    char names[2048] = "";
    size_t count = 0;
    bool any_near = false;
    if (tryst_ofi_provider(first)->grade == TRYST_GRADE_SOFTWARE)
        return first;
    for (struct fi_info *info = first; info; info = info->next) {
        const char *name = info->domain_attr->name;
        bool near = is_near(job, info);
        if (strcmp(info->fabric_attr->prov_name, first->fabric_attr->prov_name) != 0 ||
            strcmp(info->fabric_attr->name, first->fabric_attr->name) != 0 ||
            info->addr_format != first->addr_format || tryst_list_holds(names, name) ||
            tryst_list_holds(job->avoided, name) || near < any_near)
            continue;
        count = near > any_near ? 0 : count;
        any_near = near;
        tryst_list_add(names, sizeof names, name);
        if (count < TRYST_COUNT_OF(devices))
            devices[count++] = info;
    }
    return count ? devices[job->local_rank % count] : first;
}

/* Changes the choice if these hints find a better provider. It frees them. */
static void consider(const struct tryst_job *job, struct tryst_survey *survey,
                     struct fi_info *hints, struct tryst_ofi_choice *choice)
{
    uint32_t version = (uint32_t) tryst_min(tryst_ofi_api.fi_version(), FI_VERSION(1, 18));
    bool registers = hints->domain_attr->mr_mode & FI_MR_LOCAL;
    struct fi_info *found = nullptr;
    tryst_ofi_api.fi_getinfo(version, nullptr, nullptr, 0, hints, &found);
    for (struct fi_info *info = found; info; info = info->next) {
        const struct tryst_ofi_provider *provider = tryst_ofi_provider(info);
        char device[128];
        snprintf(device, sizeof device, "%s/%s", info->fabric_attr->prov_name,
                 info->domain_attr->name);
        tryst_list_add(survey->devices, sizeof survey->devices, device);
        /* efa-direct is the bare device, whose messages are smaller than a frame. */
        if (tryst_list_holds(job->avoided, info->domain_attr->name) ||
            !strcmp(info->fabric_attr->name, "efa-direct"))
            continue;
        size_t best = choice->info ? place_of(choice->info) : TRYST_COUNT_OF(known);
        if (registers ? place_of(info) >= best && (choice->info || !getenv("FI_PROVIDER"))
                      : !choice->info || place_of(info) != best ||
                            !(choice->info->domain_attr->mr_mode & FI_MR_LOCAL))
            continue;
        if (job->sockets_only && provider->grade != TRYST_GRADE_SOFTWARE) {
            choice->passed_over_device = true;
            continue;
        }
        tryst_ofi_api.fi_freeinfo(choice->info);
        choice->info = tryst_ofi_api.fi_dupinfo(pick_device(job, info));
    }
    tryst_ofi_api.fi_freeinfo(found);
    tryst_ofi_api.fi_freeinfo(hints);
}

/* Told that we register our own buffers, efa turns its cache of registrations off. */
static void leave_registering_to_provider(const struct tryst_job *job, struct tryst_survey *survey,
                                          struct tryst_ofi_choice *choice)
{
    struct fi_info *hints = hints_for(choice->info->caps & (FI_MSG | FI_RMA),
                                      choice->info->tx_attr->msg_order & FI_ORDER_SAW);
    hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
    consider(job, survey, hints, choice);
}

/* libfabric 1.17 would take any other without a word. */
static bool interface_exists(void)
{
    const char *name = getenv("FI_TCP_IFACE");
    return !name || !*name || if_nametoindex(name) ||
           tryst_fail("FI_TCP_IFACE is \"%s\", which is no interface here. See `ip link`", name);
}

static bool explain_failure(const struct tryst_survey *survey,
                            const struct tryst_ofi_choice *choice)
{
    if (choice->passed_over_device)
        return tryst_fail(TRYST_DEVICES_ONLY);
    if (survey->devices[0])
        return tryst_fail("none of %s leads to another host. Check FI_PROVIDER and FI_TCP_IFACE",
                          survey->devices);
    return tryst_fail(
        "no provider offers reliable messages here (FI_PROVIDER is %s). See `fi_info -t "
        "FI_EP_RDM`",
        getenv("FI_PROVIDER") ? getenv("FI_PROVIDER") : "not set");
}

bool tryst_ofi_choose(const struct tryst_job *job, struct tryst_survey *survey,
                      struct tryst_ofi_choice *choice)
{
#define SYMBOL(name) {#name, &tryst_ofi_api.name},
    const struct tryst_symbol symbols[] = {TRYST_OFI_FUNCTIONS(SYMBOL)};
    suggest_settings(job->ranks);
    if (!tryst_library_load(TRYST_OFI_LIBRARY, symbols, TRYST_COUNT_OF(symbols), survey) ||
        !interface_exists())
        return false;
    tryst_append(survey->version, sizeof survey->version, "%u.%u",
                 FI_MAJOR(tryst_ofi_api.fi_version()), FI_MINOR(tryst_ofi_api.fi_version()));

    *choice = (struct tryst_ofi_choice){};
    consider(job, survey, hints_for(FI_MSG | FI_RMA, FI_ORDER_SAW), choice);
    consider(job, survey, hints_for(FI_MSG | FI_RMA, 0), choice);
    if (!choice->info)
        consider(job, survey, hints_for(FI_MSG, 0), choice);
    if (!choice->info)
        return explain_failure(survey, choice);
    if (tryst_ofi_provider(choice->info)->caches_registrations)
        leave_registering_to_provider(job, survey, choice);
    survey->has_device = tryst_ofi_provider(choice->info)->grade != TRYST_GRADE_SOFTWARE;
    if (tryst_ofi_is_layered_tcp(choice->info))
        tryst_environment_suggest("FI_OFI_RXM_EAGER_LIMIT",
                                  "262144"); /* or it cuts frames into 16 KiB */
    return true;
}

/* Opens and closes the one endpoint, and adds peers to it. */
#include <rdma/fi_cm.h>
#include <stdlib.h>

#include "ofi.h"

enum { TRANSMITS_MAX = 1024 };

static void *connect_to(struct tryst_fabric *fabric, const void *address, size_t size, bool foreign)
{
    (void) foreign;
    struct tryst_ofi *ofi = tryst_ofi_of(fabric);
    struct tryst_ofi_address other = {};
    memcpy(&other, address, tryst_min(size, sizeof other - 1));
    fi_addr_t *peer = tryst_alloc(sizeof *peer);
    if (!memcmp(other.provider, ofi->address.provider, sizeof other.provider) &&
        fi_av_insert(ofi->addresses, other.name, 1, peer, 0, nullptr) == 1)
        return peer;
    free(peer);
    tryst_fail(
        "provider %s cannot use its address, which is of %.*s. Give all ranks the same FI_PROVIDER",
        ofi->address.provider, (int) sizeof other.provider, other.provider);
    return nullptr;
}

static bool learn_address(struct tryst_ofi *ofi)
{
    struct tryst_ofi_address *own = &ofi->address;
    size_t size = sizeof own->name;
    int result = fi_getname(&ofi->endpoint->fid, own->name, &size);
    tryst_append(own->provider, sizeof own->provider, "%s", ofi->info->fabric_attr->prov_name);
    ofi->fabric.address_size = sizeof own->provider + size;
    return tryst_ofi_check(result, "fi_getname");
}

/* The address stays known: removing it would cut a newer link to the same process. The provider
 * drops the connection when that process exits. */
static void disconnect(struct tryst_fabric *fabric, void *endpoint)
{
    (void) fabric;
    free(endpoint);
}

static bool arm(struct tryst_fabric *fabric)
{
    struct tryst_ofi *ofi = tryst_ofi_of(fabric);
    struct fid *completions = &ofi->completions->fid;
    return fabric->wait_fd < 0 || fi_trywait(ofi->provider, &completions, 1) == FI_SUCCESS;
}

#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0)

static void stop(struct tryst_fabric *fabric)
{
    struct tryst_ofi *ofi = tryst_ofi_of(fabric);
    CLOSE(ofi->endpoint);
    ofi->endpoint = nullptr;
    while (!LIST_EMPTY(&ofi->rma_in_flight))
        tryst_ofi_release_rma(LIST_FIRST(&ofi->rma_in_flight));
}

static void close_fabric(struct tryst_fabric *fabric)
{
    struct tryst_ofi *ofi = tryst_ofi_of(fabric);
    stop(fabric);
    tryst_ofi_deregister(&ofi->block_region);
    CLOSE(ofi->completions);
    CLOSE(ofi->addresses);
    CLOSE(ofi->domain);
    CLOSE(ofi->provider);
    tryst_ofi_api.fi_freeinfo(ofi->info);
    free(ofi->block_memory);
    free(ofi->blocks);
    free(ofi);
}

static bool open_completions(struct tryst_ofi *ofi)
{
    const struct tryst_ofi_provider *provider = tryst_ofi_provider(ofi->info);
    struct fi_cq_attr attributes = {
        .size = tryst_max(ofi->transmit_room + ofi->block_count, provider->least_completions),
        .format = FI_CQ_FORMAT_MSG,
        .wait_obj = FI_WAIT_FD};
    if (!provider->never_signals &&
        !fi_cq_open(ofi->domain, &attributes, &ofi->completions, nullptr)) {
        fi_control(&ofi->completions->fid, FI_GETWAIT, &ofi->fabric.wait_fd);
        return true;
    }
    attributes.wait_obj = FI_WAIT_NONE; /* several providers have nothing to wait on */
    return tryst_ofi_check(fi_cq_open(ofi->domain, &attributes, &ofi->completions, nullptr),
                           "fi_cq_open");
}

static bool open_endpoint(struct tryst_ofi *ofi, size_t ranks)
{
    struct fi_av_attr table = {.type = FI_AV_TABLE, .count = ranks};
    return tryst_ofi_check(tryst_ofi_api.fi_fabric(ofi->info->fabric_attr, &ofi->provider, nullptr),
                           "fi_fabric") &&
           tryst_ofi_check(fi_domain(ofi->provider, ofi->info, &ofi->domain, nullptr),
                           "fi_domain") &&
           tryst_ofi_check(fi_av_open(ofi->domain, &table, &ofi->addresses, nullptr),
                           "fi_av_open") &&
           open_completions(ofi) &&
           tryst_ofi_check(fi_endpoint(ofi->domain, ofi->info, &ofi->endpoint, nullptr),
                           "fi_endpoint") &&
           tryst_ofi_check(fi_ep_bind(ofi->endpoint, &ofi->addresses->fid, 0), "fi_ep_bind") &&
           tryst_ofi_check(fi_ep_bind(ofi->endpoint, &ofi->completions->fid, FI_TRANSMIT | FI_RECV),
                           "fi_ep_bind") &&
           tryst_ofi_check(fi_enable(ofi->endpoint), "fi_enable") && learn_address(ofi);
}

size_t tryst_ofi_limit(const struct tryst_ofi *ofi, enum tryst_ofi_option option, size_t size)
{
    size_t limit;
    return fi_getopt(&ofi->endpoint->fid, FI_OPT_ENDPOINT, option, &limit, &(size_t){sizeof limit})
               ? size
               : tryst_min(size, limit);
}

static bool take_limits(struct tryst_ofi *ofi)
{
    ofi->fabric.frame_max = tryst_ofi_limit(ofi, TRYST_OFI_MAX_MSG_SIZE, ofi->fabric.frame_max);
    ofi->inject_max = tryst_ofi_limit(ofi, TRYST_OFI_INJECT_MSG_SIZE, ofi->inject_max);
    ofi->fabric.memory = tryst_ofi_memory(ofi);
    return ofi->fabric.frame_max >= 4 * TRYST_KIB ||
           tryst_fail(
               "its messages end at %zu bytes, and Tryst needs 4096. Name another in FI_PROVIDER",
               ofi->fabric.frame_max);
}

struct tryst_fabric *tryst_ofi_open(const struct tryst_job *job, struct tryst_survey *survey)
{
    struct tryst_ofi_choice choice;
    if (!tryst_ofi_choose(job, survey, &choice))
        return nullptr;
    struct fi_info *info = choice.info;

    /* Over sockets, large frames save system calls; and an inject could linger unseen behind a full
     * socket. On a device, a frame stays within what providers send eagerly. */
    bool software = tryst_ofi_provider(info)->grade == TRYST_GRADE_SOFTWARE;
    struct tryst_ofi *ofi = tryst_alloc(sizeof *ofi);
    *ofi = (struct tryst_ofi){
        .fabric = {.grade = tryst_ofi_provider(info)->grade,
                   .passed_over_device = choice.passed_over_device,
                   .roundabout = tryst_ofi_is_layered_tcp(info),
                   .frame_max = tryst_min(software ? TRYST_SOCKET_FRAME : 16 * TRYST_KIB,
                                          info->ep_attr->max_msg_size),
                   .gathers = software && info->tx_attr->iov_limit >= TRYST_FRAME_PIECES &&
                              !(info->domain_attr->mr_mode & FI_MR_LOCAL),
                   .address = &ofi->address,
                   .wait_fd = -1,
                   .connect = connect_to,
                   .disconnect = disconnect,
                   .send = tryst_ofi_send,
                   .forget = tryst_ofi_forget,
                   .poll = tryst_ofi_poll,
                   .arm = arm,
                   .stop = stop,
                   .close = close_fabric},
        .info = info,
        .inject_max = software ? 0 : info->tx_attr->inject_size,
        .transmit_room = tryst_min(info->tx_attr->size, TRANSMITS_MAX),
        .last_key = tryst_random(),
        .block_count = tryst_min(info->rx_attr->size, software ? 4 : 128),
    };
    tryst_list_add(ofi->fabric.interfaces, sizeof ofi->fabric.interfaces, info->domain_attr->name);
    tryst_append(ofi->fabric.description, sizeof ofi->fabric.description,
                 "libfabric %s, provider %s on %s", survey->version, info->fabric_attr->prov_name,
                 info->domain_attr->name);
    if (open_endpoint(ofi, job->ranks) && take_limits(ofi) && tryst_ofi_post_blocks(ofi))
        return &ofi->fabric;
    tryst_fail("provider %s on %s: %s", info->fabric_attr->prov_name, info->domain_attr->name,
               tryst_error());
    close_fabric(&ofi->fabric);
    return nullptr;
}

/* Registration, get and put. Registering again is cheap where the provider keeps a cache. */
#include <rdma/fi_rma.h>

#include "ofi.h"

static struct tryst_ofi *ofi_of_memory(struct tryst_memory *memory)
{
    return TRYST_CONTAINER(memory, struct tryst_ofi, fabric.memory);
}

void tryst_ofi_deregister(struct fid_mr **region)
{
    if (*region)
        fi_close(&(*region)->fid);
    *region = nullptr;
}

static bool register_memory(struct tryst_ofi *ofi, void *base, size_t size, uint64_t access,
                            struct fid_mr **region)
{
    size_t key_bytes = ofi->info->domain_attr->mr_key_size;
    uint64_t key = ++ofi->last_key &
                   (key_bytes && key_bytes < 8 ? (UINT64_C(1) << 8 * key_bytes) - 1 : INT64_MAX);
    struct fid_mr *handle;
    int result = fi_mr_reg(ofi->domain, base, size, access, 0, key, 0, &handle, nullptr);
    if (!result && ofi->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        result = fi_mr_bind(handle, &ofi->endpoint->fid, 0);
        result = result ? result : fi_mr_enable(handle);
        if (result)
            fi_close(&handle->fid);
    }
    *region = result ? nullptr : handle;
    tryst_ofi_check(result, "registering memory (see `ulimit -l`)");
    return !result;
}

bool tryst_ofi_register_local(struct tryst_ofi *ofi, void *base, size_t size, uint64_t access,
                              struct fid_mr **region)
{
    *region = nullptr;
    return !(ofi->info->domain_attr->mr_mode & FI_MR_LOCAL) ||
           register_memory(ofi, base, size, access, region);
}

static bool expose(struct tryst_memory *memory, void *base, size_t size, unsigned access,
                   struct tryst_region *region)
{
    struct tryst_ofi *ofi = ofi_of_memory(memory);
    struct fid_mr *handle;
    if (!register_memory(ofi, base, size,
                         (access & TRYST_READ ? FI_REMOTE_READ : 0) |
                             (access & TRYST_WRITE ? FI_REMOTE_WRITE : 0),
                         &handle))
        return false;
    *region = (struct tryst_region){
        .address = ofi->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t) base : 0,
        .key = &region->short_key,
        .key_size = sizeof region->short_key,
        .handle = handle,
        .short_key = fi_mr_key(handle),
    };
    return true;
}

static void withdraw(struct tryst_memory *memory, struct tryst_region *region)
{
    (void) memory;
    struct fid_mr *handle = region->handle;
    tryst_ofi_deregister(&handle);
}

void tryst_ofi_release_rma(struct tryst_ofi_operation *operation)
{
    LIST_REMOVE(operation, siblings);
    tryst_ofi_deregister(&operation->local);
}

static enum tryst_status start(struct tryst_memory *memory, struct tryst_link *link,
                               struct tryst_rma *rma)
{
    struct tryst_ofi *ofi = ofi_of_memory(memory);
    struct tryst_ofi_operation *operation = (void *) rma->scratch;
    struct fi_rma_iov remote = {.addr = rma->remote, .len = rma->size};
    bool writing = rma->access == TRYST_WRITE;
    if (!ofi->transmit_room)
        return TRYST_AGAIN;
    if (rma->key_size != sizeof remote.key ||
        !tryst_ofi_register_local(ofi, rma->local, rma->size, writing ? FI_WRITE : FI_READ,
                                  &operation->local))
        return TRYST_REFUSED;
    memcpy(&remote.key, rma->key, sizeof remote.key);
    operation->kind = TRYST_OFI_RMA;
    LIST_INSERT_HEAD(&ofi->rma_in_flight, operation, siblings);

    struct iovec local = {rma->local, rma->size};
    void *descriptor = tryst_ofi_descriptor(operation->local);
    struct fi_msg_rma message = {.msg_iov = &local,
                                 .desc = &descriptor,
                                 .iov_count = 1,
                                 .addr = *(fi_addr_t *) link->endpoint,
                                 .rma_iov = &remote,
                                 .rma_iov_count = 1,
                                 .context = &operation->context};
    bool must_land = rma->confirm || !(ofi->info->tx_attr->msg_order & FI_ORDER_SAW);
    ssize_t result = writing ? fi_writemsg(ofi->endpoint, &message,
                                           FI_COMPLETION | (must_land ? FI_DELIVERY_COMPLETE : 0))
                             : fi_readmsg(ofi->endpoint, &message, FI_COMPLETION);
    enum tryst_status status = tryst_ofi_started(ofi, result, "get or put");
    if (status != TRYST_STARTED)
        tryst_ofi_release_rma(operation);
    return status;
}

static bool is_emulated(const struct tryst_ofi *ofi, enum tryst_ofi_option option)
{
    bool answer;
    return fi_getopt(&ofi->endpoint->fid, FI_OPT_ENDPOINT, option, &answer,
                     &(size_t){sizeof answer}) ||
           answer;
}

struct tryst_memory tryst_ofi_memory(const struct tryst_ofi *ofi)
{
    const struct tryst_ofi_provider *provider = tryst_ofi_provider(ofi->info);
    bool is_offloaded = provider->offloads_rma || (provider->may_offload_rma &&
                                                   !is_emulated(ofi, TRYST_OFI_EFA_EMULATED_READ) &&
                                                   !is_emulated(ofi, TRYST_OFI_EFA_EMULATED_WRITE));
    enum tryst_rma_style style = is_offloaded ? TRYST_RMA_OFFLOADED : TRYST_RMA_BY_BOTH;
    return (struct tryst_memory){
        .style = ofi->info->caps & FI_RMA ? style : TRYST_RMA_NONE,
        .rma_max =
            tryst_ofi_limit(ofi, TRYST_OFI_MAX_RMA_SIZE,
                            tryst_min(ofi->info->ep_attr->max_msg_size, TRYST_NETWORK_RMA_MAX)),
        .segment_min = TRYST_NETWORK_SEGMENT_MIN,
        .expose = expose,
        .withdraw = withdraw,
        .start = start,
    };
}

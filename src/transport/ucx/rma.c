/* Registration, through UCX's cache, and get and put. */
#include "ucx.h"

/* Lives in the scratch space of a get or put. */
struct tryst_ucx_rma {
    struct tryst_ucx *ucx;
    ucp_rkey_h key;
    unsigned requests;
    bool failed;
    LIST_ENTRY(tryst_ucx_rma) siblings;
};

static struct tryst_ucx *ucx_of_memory(struct tryst_memory *memory)
{
    return TRYST_CONTAINER(memory, struct tryst_ucx, fabric.memory);
}

static bool expose(struct tryst_memory *memory, void *base, size_t size, unsigned access,
                   struct tryst_region *region)
{
    ucp_context_h context = ucx_of_memory(memory)->context;
    ucp_mem_map_params_t parameters = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_PROT,
        .address = base,
        .length = size,
        .prot =
            (access & TRYST_READ ? UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ : 0) |
            (access & TRYST_WRITE ? UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_WRITE
                                  : 0)};
    ucp_mem_h handle;
    void *key;
    if (tryst_ucx_api.ucp_mem_map(context, &parameters, &handle) != UCS_OK)
        return false;
    if (tryst_ucx_api.ucp_rkey_pack(context, handle, &key, &region->key_size) != UCS_OK) {
        tryst_ucx_api.ucp_mem_unmap(context, handle);
        return false;
    }
    region->address = (uintptr_t) base;
    region->key = key;
    region->handle = handle;
    return true;
}

static void withdraw(struct tryst_memory *memory, struct tryst_region *region)
{
    tryst_ucx_api.ucp_rkey_buffer_release((void *) region->key);
    tryst_ucx_api.ucp_mem_unmap(ucx_of_memory(memory)->context, region->handle);
}

static void release(struct tryst_ucx_rma *operation)
{
    LIST_REMOVE(operation, siblings);
    tryst_ucx_api.ucp_rkey_destroy(operation->key);
}

void tryst_ucx_abandon_rma(struct tryst_ucx *ucx)
{
    while (!LIST_EMPTY(&ucx->rma_in_flight))
        release(LIST_FIRST(&ucx->rma_in_flight));
}

static void request_ended(void *request, ucs_status_t status, void *context)
{
    struct tryst_rma *rma = context;
    struct tryst_ucx_rma *operation = (void *) rma->scratch;
    tryst_ucx_api.ucp_request_free(request);
    operation->failed |= status != UCS_OK;
    if (--operation->requests || operation->ucx->stopped)
        return;
    release(operation);
    rma->done(rma, !operation->failed);
}

static void account(struct tryst_ucx_rma *operation, ucs_status_ptr_t request)
{
    operation->requests += UCS_PTR_IS_PTR(request);
    operation->failed |= UCS_PTR_IS_ERR(request);
}

static enum tryst_status start(struct tryst_memory *memory, struct tryst_link *link,
                               struct tryst_rma *rma)
{
    const struct tryst_ucx_api *api = &tryst_ucx_api;
    ucp_ep_h endpoint = ((struct tryst_ucx_endpoint *) link->endpoint)->handle;
    struct tryst_ucx_rma *operation = (void *) rma->scratch;
    static_assert(sizeof *operation <= sizeof rma->scratch, "it must fit");
    *operation = (struct tryst_ucx_rma){.ucx = ucx_of_memory(memory), .requests = 1};
    if (!rma->key_size || api->ucp_ep_rkey_unpack(endpoint, rma->key, &operation->key) != UCS_OK)
        return TRYST_REFUSED;
    LIST_INSERT_HEAD(&operation->ucx->rma_in_flight, operation, siblings);

    ucp_request_param_t parameters = {.op_attr_mask =
                                          UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                      .cb.send = request_ended,
                                      .user_data = rma};
    if (rma->access == TRYST_READ) {
        account(operation, api->ucp_get_nbx(endpoint, rma->local, rma->size, rma->remote,
                                            operation->key, &parameters));
    } else {
        account(operation, api->ucp_put_nbx(endpoint, rma->local, rma->size, rma->remote,
                                            operation->key, &parameters));
        /* Nothing else orders a put before an active message. */
        account(operation, api->ucp_ep_flush_nbx(endpoint, &parameters));
    }
    if (--operation->requests)
        return TRYST_STARTED;
    release(operation);
    return operation->failed ? TRYST_REFUSED : TRYST_DONE;
}

struct tryst_memory tryst_ucx_memory(enum tryst_fabric_grade grade)
{
    return (struct tryst_memory){
        .style = grade == TRYST_GRADE_SOFTWARE ? TRYST_RMA_BY_BOTH : TRYST_RMA_OFFLOADED,
        .rma_max = TRYST_NETWORK_RMA_MAX,
        .segment_min = TRYST_NETWORK_SEGMENT_MIN,
        .expose = expose,
        .withdraw = withdraw,
        .start = start,
    };
}

/* Endpoints, and the frames sent on them.
 *
 * UCX pairs our endpoint with the peer's, and closing one needs the other's help. So an endpoint
 * lasts until the worker ends, or until its peer, of another job, is reported gone. */
#include <stdlib.h>

#include "ucx.h"

constexpr uint64_t PARTING_TIME = 2 * TRYST_SECOND;

static void endpoint_failed(void *context, ucp_ep_h handle, ucs_status_t status)
{
    (void) handle;
    struct tryst_ucx_endpoint *endpoint = context;
    struct tryst_ucx *ucx = endpoint->ucx;
    endpoint->failed = ucx->has_dead_endpoints = true;
    tryst_ucx_check(status, "UCX");
    if (!ucx->stopped)
        ucx->fabric.listener->lost(ucx->fabric.listener, endpoint);
}

/* Only another job can be met more than once. */
static struct tryst_ucx_endpoint *find(struct tryst_ucx *ucx, const void *address, size_t size)
{
    struct tryst_ucx_endpoint *endpoint;
    LIST_FOREACH (endpoint, &ucx->endpoints, siblings)
        if (endpoint->address_size == size && !endpoint->failed &&
            !memcmp(endpoint->address, address, size))
            break;
    return endpoint;
}

static struct tryst_ucx_endpoint *create(struct tryst_ucx *ucx, const void *address, size_t size,
                                         bool foreign)
{
    struct tryst_ucx_endpoint *endpoint = tryst_alloc_zeroed(sizeof *endpoint + size);
    endpoint->ucx = ucx;
    endpoint->foreign = foreign;
    endpoint->address_size = size;
    memcpy(endpoint->address, address, size);
    /* Watching for a peer's exit costs UCX some of its fast paths. In our own job, the launcher
     * mostly ends all ranks. */
    ucp_ep_params_t parameters = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = address,
        .err_mode = foreign || ucx->outlives_ranks ? UCP_ERR_HANDLING_MODE_PEER
                                                   : UCP_ERR_HANDLING_MODE_NONE,
        .err_handler = {endpoint_failed, endpoint}};
    if (!tryst_ucx_check(tryst_ucx_api.ucp_ep_create(ucx->worker, &parameters, &endpoint->handle),
                         "ucp_ep_create")) {
        free(endpoint);
        return nullptr;
    }
    LIST_INSERT_HEAD(&ucx->endpoints, endpoint, siblings);
    return endpoint;
}

void *tryst_ucx_connect(struct tryst_fabric *fabric, const void *address, size_t size, bool foreign)
{
    struct tryst_ucx *ucx = tryst_ucx_of(fabric);
    struct tryst_ucx_endpoint *endpoint = foreign ? find(ucx, address, size) : nullptr;
    if (!endpoint)
        endpoint = create(ucx, address, size, foreign);
    if (endpoint)
        endpoint->links++;
    return endpoint;
}

void tryst_ucx_disconnect(struct tryst_fabric *fabric, void *link_endpoint)
{
    struct tryst_ucx_endpoint *endpoint = link_endpoint;
    endpoint->links--;
    tryst_ucx_of(fabric)->has_dead_endpoints |= endpoint->failed;
}

void tryst_ucx_sever(struct tryst_fabric *fabric, void *link_endpoint)
{
    (void) fabric;
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    struct tryst_ucx_endpoint *endpoint = link_endpoint;
    ucs_status_ptr_t request =
        endpoint->handle ? tryst_ucx_api.ucp_ep_close_nbx(endpoint->handle, &force) : nullptr;
    if (UCS_PTR_IS_PTR(request))
        tryst_ucx_api.ucp_request_free(request);
    endpoint->handle = nullptr;
    endpoint->failed = true;
}

void tryst_ucx_close_dead_endpoints(struct tryst_ucx *ucx)
{
    ucx->has_dead_endpoints = false;
    for (struct tryst_ucx_endpoint *endpoint = LIST_FIRST(&ucx->endpoints), *next; endpoint;
         endpoint = next) {
        next = LIST_NEXT(endpoint, siblings);
        if (!endpoint->foreign || !endpoint->failed || endpoint->links)
            continue;
        tryst_ucx_sever(&ucx->fabric, endpoint);
        LIST_REMOVE(endpoint, siblings);
        free(endpoint);
    }
}

/* Our job's ranks have met at a barrier, but a goodbye to another job may still sit in a device. */
void tryst_ucx_flush_foreign_endpoints(struct tryst_ucx *ucx)
{
    if (ucx->fabric.grade == TRYST_GRADE_SOFTWARE)
        return; /* the kernel has it */
    const ucp_request_param_t plain = {};
    uint64_t deadline = tryst_now() + PARTING_TIME;
    struct tryst_ucx_endpoint *endpoint;
    LIST_FOREACH (endpoint, &ucx->endpoints, siblings) {
        if (!endpoint->foreign || endpoint->failed)
            continue;
        ucs_status_ptr_t request = tryst_ucx_api.ucp_ep_flush_nbx(endpoint->handle, &plain);
        if (!UCS_PTR_IS_PTR(request))
            continue;
        while (tryst_ucx_api.ucp_request_check_status(request) == UCS_INPROGRESS &&
               tryst_now() < deadline)
            tryst_ucx_api.ucp_worker_progress(ucx->worker);
        tryst_ucx_api.ucp_request_free(request);
    }
}

static void frame_sent(void *request, ucs_status_t status, void *context)
{
    struct tryst_frame *frame = context;
    struct tryst_ucx *ucx = frame->scratch[0];
    tryst_ucx_api.ucp_request_free(request);
    if (!ucx->stopped)
        ucx->fabric.listener->sent(frame, tryst_ucx_check(status, "ucp_am_send_nbx"));
}

ucp_request_param_t tryst_ucx_send_parameters(void)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_AM_SEND_FLAG_EAGER,
                                 .cb.send = frame_sent};
}

static inline enum tryst_status send_message(const struct tryst_ucx_endpoint *endpoint,
                                             const void *buffer, size_t count,
                                             const ucp_request_param_t *parameters)
{
    ucs_status_ptr_t request = tryst_ucx_api.ucp_am_send_nbx(endpoint->handle, TRYST_UCX_FRAME_ID,
                                                             nullptr, 0, buffer, count, parameters);
    if (UCS_PTR_IS_PTR(request))
        return TRYST_STARTED;
    return tryst_ucx_check(UCS_PTR_STATUS(request), "ucp_am_send_nbx") ? TRYST_DONE : TRYST_REFUSED;
}

[[gnu::noinline]] static enum tryst_status send_with_loan(const struct tryst_ucx_endpoint *endpoint,
                                                          struct tryst_frame *frame)
{
    ucp_request_param_t parameters = endpoint->ucx->send_parameters;
    struct iovec pieces[TRYST_FRAME_PIECES];
    ucp_dt_iov_t *list = (void *) &frame->scratch[1]; /* UCX keeps referring to it */
    size_t count = 0;
    tryst_frame_pieces(frame, pieces);
    for (; count < TRYST_FRAME_PIECES && pieces[count].iov_len; count++)
        list[count] = (ucp_dt_iov_t){pieces[count].iov_base, pieces[count].iov_len};
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    parameters.datatype = ucp_dt_make_iov();
    return send_message(endpoint, list, count, &parameters);
}

enum tryst_status tryst_ucx_send(struct tryst_fabric *fabric, void *endpoint,
                                 struct tryst_frame *frame)
{
    struct tryst_ucx *ucx = frame->scratch[0] = tryst_ucx_of(fabric);
    ucx->send_parameters.user_data = frame;
    return frame->loan.iov_len
               ? send_with_loan(endpoint, frame)
               : send_message(endpoint, frame->bytes, frame->size, &ucx->send_parameters);
}

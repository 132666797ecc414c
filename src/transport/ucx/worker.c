/* The one UCP worker. */
#include <stdlib.h>

#include "ucx.h"

static ucs_status_t frame_arrived(void *context, const void *header, size_t header_size,
                                  void *bytes, size_t size, const ucp_am_recv_param_t *details)
{
    (void) header, (void) header_size;
    struct tryst_ucx *ucx = context;
    if (!ucx->stopped && !(details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        ucx->fabric.listener->arrived(ucx->fabric.listener, bytes, size);
    return UCS_OK;
}

static bool poll_worker(struct tryst_fabric *fabric)
{
    struct tryst_ucx *ucx = tryst_ucx_of(fabric);
    if (ucx->has_dead_endpoints)
        tryst_ucx_close_dead_endpoints(ucx);
    return tryst_ucx_api.ucp_worker_progress(ucx->worker);
}

static bool arm(struct tryst_fabric *fabric)
{
    return tryst_ucx_api.ucp_worker_arm(tryst_ucx_of(fabric)->worker) == UCS_OK;
}

static void forget(struct tryst_fabric *fabric, struct tryst_frame *frame)
{
    (void) fabric, (void) frame;
}

static void stop(struct tryst_fabric *fabric)
{
    struct tryst_ucx *ucx = tryst_ucx_of(fabric);
    ucx->stopped = true;
    if (!ucx->worker)
        return;
    tryst_ucx_flush_foreign_endpoints(ucx);
    tryst_ucx_abandon_rma(ucx);
    if (ucx->address)
        tryst_ucx_api.ucp_worker_release_address(ucx->worker, ucx->address);
    tryst_ucx_api.ucp_worker_destroy(ucx->worker);
    ucx->worker = nullptr;
}

static void close_fabric(struct tryst_fabric *fabric)
{
    struct tryst_ucx *ucx = tryst_ucx_of(fabric);
    stop(fabric);
    for (struct tryst_ucx_endpoint *endpoint = LIST_FIRST(&ucx->endpoints), *next; endpoint;
         endpoint = next) {
        next = LIST_NEXT(endpoint, siblings);
        free(endpoint);
    }
    if (ucx->context)
        tryst_ucx_api.ucp_cleanup(ucx->context);
    free(ucx);
}

static bool open_worker(struct tryst_ucx *ucx)
{
    const struct tryst_ucx_api *api = &tryst_ucx_api;
    /* One at a time, but not always the same thread. */
    ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
        .id = TRYST_UCX_FRAME_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = frame_arrived,
        .arg = ucx};
    return tryst_ucx_check(api->ucp_worker_create(ucx->context, &worker, &ucx->worker),
                           "ucp_worker_create") &&
           tryst_ucx_check(api->ucp_worker_set_am_recv_handler(ucx->worker, &handler),
                           "ucp_worker_set_am_recv_handler") &&
           tryst_ucx_check(api->ucp_worker_get_efd(ucx->worker, &ucx->fabric.wait_fd),
                           "ucp_worker_get_efd") &&
           tryst_ucx_check(
               api->ucp_worker_get_address(ucx->worker, &ucx->address, &ucx->fabric.address_size),
               "ucp_worker_get_address") &&
           (ucx->fabric.address_size <= TRYST_ADDRESS_MAX ||
            tryst_fail(
                "the address of so many devices is too long. Name fewer in UCX_NET_DEVICES"));
}

struct tryst_fabric *tryst_ucx_open(const struct tryst_job *job, struct tryst_survey *survey)
{
    struct tryst_ucx *ucx = tryst_alloc(sizeof *ucx);
    *ucx = (struct tryst_ucx){.fabric = {.connect = tryst_ucx_connect,
                                         .disconnect = tryst_ucx_disconnect,
                                         .sever = tryst_ucx_sever,
                                         .send = tryst_ucx_send,
                                         .forget = forget,
                                         .poll = poll_worker,
                                         .arm = arm,
                                         .stop = stop,
                                         .close = close_fabric}};
    ucx->send_parameters = tryst_ucx_send_parameters();
    ucx->outlives_ranks = job->outlives_ranks;
    ucx->context = tryst_ucx_open_context(job, survey, &ucx->fabric);
    if (!ucx->context || !open_worker(ucx)) {
        close_fabric(&ucx->fabric);
        return nullptr;
    }
    ucx->fabric.address = ucx->address;
    /* A frame fits one of UCX's own buffers. */
    ucx->fabric.frame_max =
        ucx->fabric.grade == TRYST_GRADE_SOFTWARE ? TRYST_SOCKET_FRAME : 8 * TRYST_KIB;
    ucx->fabric.gathers = ucx->fabric.grade == TRYST_GRADE_SOFTWARE;
    ucx->fabric.memory = tryst_ucx_memory(ucx->fabric.grade);
    /* UCX aborts if it cannot send the reply to an emulated get, whose caller may have died. */
    if (job->outlives_ranks && ucx->fabric.grade == TRYST_GRADE_SOFTWARE)
        ucx->fabric.memory.style = TRYST_RMA_NONE;
    return &ucx->fabric;
}

/* The UCX fabric's own state. */
#ifndef TRYST_UCX_H
#define TRYST_UCX_H

#include <ucp/api/ucp.h>

#include "tryst/fabric.h"
#include "util/library.h"

#define TRYST_UCX_FUNCTIONS(X)                                                                     \
    X(ucp_config_read)                                                                             \
    X(ucp_config_modify)                                                                           \
    X(ucp_config_release)                                                                          \
    X(ucp_init_version)                                                                            \
    X(ucp_get_version_string)                                                                      \
    X(ucp_cleanup)                                                                                 \
    X(ucp_context_print_info)                                                                      \
    X(ucp_worker_create)                                                                           \
    X(ucp_worker_destroy)                                                                          \
    X(ucp_worker_get_address)                                                                      \
    X(ucp_worker_release_address)                                                                  \
    X(ucp_worker_set_am_recv_handler)                                                              \
    X(ucp_worker_progress)                                                                         \
    X(ucp_worker_get_efd)                                                                          \
    X(ucp_worker_arm)                                                                              \
    X(ucp_ep_create)                                                                               \
    X(ucp_ep_close_nbx)                                                                            \
    X(ucp_ep_flush_nbx)                                                                            \
    X(ucp_am_send_nbx)                                                                             \
    X(ucp_request_free)                                                                            \
    X(ucp_request_check_status)                                                                    \
    X(ucp_mem_map)                                                                                 \
    X(ucp_mem_unmap)                                                                               \
    X(ucp_rkey_pack)                                                                               \
    X(ucp_rkey_buffer_release)                                                                     \
    X(ucp_ep_rkey_unpack)                                                                          \
    X(ucp_rkey_destroy)                                                                            \
    X(ucp_get_nbx)                                                                                 \
    X(ucp_put_nbx)                                                                                 \
    X(ucs_status_string)

extern struct tryst_ucx_api {
    TRYST_UCX_FUNCTIONS(TRYST_FUNCTION)
} tryst_ucx_api;

enum { TRYST_UCX_FRAME_ID = 0 };

struct tryst_ucx_endpoint {
    ucp_ep_h handle;
    struct tryst_ucx *ucx;
    LIST_ENTRY(tryst_ucx_endpoint) siblings;
    unsigned links;
    bool foreign, failed;
    size_t address_size;
    char address[];
};

struct tryst_ucx {
    struct tryst_fabric fabric;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    ucp_request_param_t send_parameters; /* filled in once */
    LIST_HEAD(, tryst_ucx_endpoint) endpoints;
    LIST_HEAD(, tryst_ucx_rma) rma_in_flight;
    bool outlives_ranks, has_dead_endpoints, stopped;
};

static inline struct tryst_ucx *tryst_ucx_of(struct tryst_fabric *fabric)
{
    return TRYST_CONTAINER(fabric, struct tryst_ucx, fabric);
}

/* False, with tryst_error(), unless the status is UCS_OK. */
static inline bool tryst_ucx_check(ucs_status_t status, const char *call)
{
    return status == UCS_OK || tryst_fail("%s: %s", call, tryst_ucx_api.ucs_status_string(status));
}

/* context.c */
/* NULL with tryst_error(). Fills in the fabric's grade, description and interfaces. */
ucp_context_h tryst_ucx_open_context(const struct tryst_job *job, struct tryst_survey *survey,
                                     struct tryst_fabric *fabric);

/* endpoint.c */
void *tryst_ucx_connect(struct tryst_fabric *fabric, const void *address, size_t size,
                        bool foreign);
void tryst_ucx_disconnect(struct tryst_fabric *fabric, void *endpoint);
void tryst_ucx_sever(struct tryst_fabric *fabric, void *endpoint);
ucp_request_param_t tryst_ucx_send_parameters(void);
enum tryst_status tryst_ucx_send(struct tryst_fabric *fabric, void *endpoint,
                                 struct tryst_frame *frame);
void tryst_ucx_close_dead_endpoints(struct tryst_ucx *ucx);
void tryst_ucx_flush_foreign_endpoints(struct tryst_ucx *ucx);

/* rma.c */
struct tryst_memory tryst_ucx_memory(enum tryst_fabric_grade grade);
void tryst_ucx_abandon_rma(struct tryst_ucx *ucx);

#endif

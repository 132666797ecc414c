/* The libfabric fabric's own state. */
#ifndef TRYST_OFI_H
#define TRYST_OFI_H

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "tryst/fabric.h"
#include "util/library.h"

/* The rest of libfabric's interface is inline. */
#define TRYST_OFI_FUNCTIONS(X)                                                                     \
    X(fi_getinfo)                                                                                  \
    X(fi_dupinfo)                                                                                  \
    X(fi_freeinfo)                                                                                 \
    X(fi_fabric)                                                                                   \
    X(fi_strerror)                                                                                 \
    X(fi_version)

extern struct tryst_ofi_api {
    TRYST_OFI_FUNCTIONS(TRYST_FUNCTION)
} tryst_ofi_api;

/* Lives in the scratch space of a frame or of a get or put, or in a receive block. */
struct tryst_ofi_operation {
    struct fi_context2 context;
    enum { TRYST_OFI_SEND, TRYST_OFI_RECEIVE, TRYST_OFI_RMA } kind;
    struct fid_mr *local; /* where the provider wants local memory registered */
    LIST_ENTRY(tryst_ofi_operation) siblings;
};

/* One provider would take another's name without a word, and never reach it. */
struct tryst_ofi_address {
    char provider[32];
    char name[FI_NAME_MAX * 4];
};

struct tryst_ofi {
    struct tryst_fabric fabric;
    struct fi_info *info;
    struct fid_fabric *provider;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_ep *endpoint;
    struct tryst_ofi_address address;
    size_t inject_max;
    size_t transmit_room; /* with the receive blocks, this is all that the queue can hold */
    uint64_t last_key;
    uint64_t unregistrable_since; /* 0 unless the last frame could not be registered */
    LIST_HEAD(, tryst_ofi_operation) rma_in_flight, unposted;
    size_t block_count;
    struct tryst_ofi_operation *blocks;
    char *block_memory;
    struct fid_mr *block_region;
};

static inline struct tryst_ofi *tryst_ofi_of(struct tryst_fabric *fabric)
{
    return TRYST_CONTAINER(fabric, struct tryst_ofi, fabric);
}

static inline void *tryst_ofi_descriptor(struct fid_mr *region)
{
    return region ? fi_mr_desc(region) : nullptr;
}

/* provider.c */
struct tryst_ofi_provider {
    const char *name;
    enum tryst_fabric_grade grade;
    bool offloads_rma;
    bool may_offload_rma;      /* efa: its endpoint tells */
    bool caches_registrations; /* unless it is offered FI_MR_LOCAL */
    bool never_signals;        /* only a poll makes its descriptor ready */
    size_t least_completions;  /* it stops sending when its queue is half full */
};
struct tryst_ofi_choice {
    struct fi_info *info;
    bool passed_over_device;
};
/* Loads libfabric and picks the best provider. False with tryst_error(). */
bool tryst_ofi_choose(const struct tryst_job *job, struct tryst_survey *survey,
                      struct tryst_ofi_choice *choice);
/* What fi_info does not say. */
const struct tryst_ofi_provider *tryst_ofi_provider(const struct fi_info *info);
/* Before 1.18, TCP goes through rxm, which adds a third to a short message's time. */
bool tryst_ofi_is_layered_tcp(const struct fi_info *info);
/* False, with tryst_error(), unless the result is 0. */
bool tryst_ofi_check(ssize_t result, const char *call);
/* What became of an operation, by the result of the call that started it. */
enum tryst_status tryst_ofi_started(struct tryst_ofi *ofi, ssize_t result, const char *call);

/* endpoint.c */
/* Options that the headers of libfabric 1.17 lack. */
enum tryst_ofi_option {
    TRYST_OFI_MAX_MSG_SIZE = 12,
    TRYST_OFI_MAX_RMA_SIZE = 14,
    TRYST_OFI_INJECT_MSG_SIZE = 16,
    TRYST_OFI_EFA_EMULATED_READ = -(0xEFA << 16) + 1,
    TRYST_OFI_EFA_EMULATED_WRITE
};
/* The lesser of that size and the endpoint's own limit, if it states one. */
size_t tryst_ofi_limit(const struct tryst_ofi *ofi, enum tryst_ofi_option option, size_t size);

/* messages.c */
bool tryst_ofi_post_blocks(struct tryst_ofi *ofi);
enum tryst_status tryst_ofi_send(struct tryst_fabric *fabric, void *endpoint,
                                 struct tryst_frame *frame);
void tryst_ofi_forget(struct tryst_fabric *fabric, struct tryst_frame *frame);
bool tryst_ofi_poll(struct tryst_fabric *fabric);

/* rma.c */
/* Once the endpoint is open. */
struct tryst_memory tryst_ofi_memory(const struct tryst_ofi *ofi);
/* Does nothing, and succeeds, where the provider needs no local registration. */
bool tryst_ofi_register_local(struct tryst_ofi *ofi, void *base, size_t size, uint64_t access,
                              struct fid_mr **region);
void tryst_ofi_deregister(struct fid_mr **region);
void tryst_ofi_release_rma(struct tryst_ofi_operation *operation);

#endif

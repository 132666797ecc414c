/* Preloaded over libfabric, this makes its TCP provider as demanding as efa, cxi, psm3 and opx
 * together, and ends the process at the first breach:
 *
 * - every operation has a context of its own, which belongs to the provider until it completes
 * - every local buffer has a descriptor with the right access
 * - a region works once it is bound to the endpoint and enabled, by virtual address and a 4-byte
 * key
 * - a send may overtake a write, so a write must ask for delivery
 * - one RMA iov, a small largest message, a queue that must not overrun, and nothing to wait on
 *
 * With TRYST_TEST_NO_RMA set, it has no RMA either. With TRYST_TEST_FLAKY, a third of the
 * registrations after start-up fail. With TRYST_TEST_EFA it poses as two EFA devices, listed after
 * efa-direct, whose endpoints state their limits; with the value "broken" they do not open. */
#include <dlfcn.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <string.h>

#include "../../include/tryst/wire.h"
#include "../check.h"

#define EXPORTED [[gnu::visibility("default")]]
#define NEXT(name) ((typeof(name) *) dlsym(RTLD_NEXT, #name))

enum {
    SCRIBBLE = 0xC5,
    MESSAGE_MAX = 300000,
    LOW = 4096,
    EFA_SEND_MAX = 8000,
    EFA_INJECT_MAX = 56
};
static const int mr_demands =
    FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;

struct region {
    struct fid_mr visible;
    struct fid_mr *real;
    const char *base;
    size_t size;
    uint64_t access;
    bool bound, enabled;
};

static struct fi_ops_fabric real_fabric, own_fabric;
static struct fi_ops_domain real_domain, own_domain;
static struct fi_ops_mr real_mr, own_mr;
static struct fi_ops_cq real_cq, own_cq;
static struct fi_ops_msg real_msg, own_msg;
static struct fi_ops_rma real_rma, own_rma;
static struct fi_ops_ep own_endpoint;
static size_t queue_room, regions_open;
static struct fi_info *behind_efa; /* NULL unless it poses */
static bool was_offered_registering;

static int close_region(struct fid *fid)
{
    struct region *region = (struct region *) fid;
    int result = fi_close(&region->real->fid);
    region->enabled = false; /* kept, so that a late use is caught */
    regions_open--;
    return result;
}

static int bind_region(struct fid *fid, struct fid *target, uint64_t flags)
{
    CHECK(target->fclass == FI_CLASS_EP && !flags);
    ((struct region *) fid)->bound = true;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
    struct region *region = (struct region *) fid;
    CHECK(command == FI_ENABLE && !argument && region->bound);
    region->enabled = true;
    region->visible.key = fi_mr_key(region->real);
    return 0;
}

static int register_region(struct fid *domain, const void *base, size_t size, uint64_t access,
                           uint64_t offset, uint64_t wanted_key, uint64_t flags,
                           struct fid_mr **result, void *context)
{
    static struct fi_ops operations = {.size = sizeof operations,
                                       .close = close_region,
                                       .bind = bind_region,
                                       .control = enable_region};
    static uint32_t last_key;
    static uint64_t state;
    if (getenv("TRYST_TEST_FLAKY") && !(access & FI_RECV) && draw(&state, 3) == 0)
        return -FI_ENOMEM;
    struct region *region = calloc(1, sizeof *region);
    CHECK(region && size && wanted_key <= UINT32_MAX);
    *region =
        (struct region){.visible = {{FI_CLASS_MR, context, &operations}, region, FI_KEY_NOTAVAIL},
                        .base = base,
                        .size = size,
                        .access = access};
    /* The real provider takes offsets, which in a region from LOW on are nearly addresses. */
    const void *low = (const char *) base - ((uintptr_t) base - LOW);
    CHECK(!real_mr.reg(domain, low, (uintptr_t) base + size - LOW, access, offset, ++last_key,
                       flags, &region->real, context));
    regions_open++;
    *result = &region->visible;
    return 0;
}

static void check_local(const void *descriptor, const void *buffer, size_t size, uint64_t access)
{
    const struct region *region = descriptor;
    CHECK(region && region->enabled && region->access & access && size <= MESSAGE_MAX);
    CHECK((const char *) buffer >= region->base &&
          (const char *) buffer + size <= region->base + region->size);
}

static bool is_scribbled(const unsigned char *context)
{
    return context[0] == SCRIBBLE && !memcmp(context, context + 1, sizeof(struct fi_context2) - 1);
}

static ssize_t take_context(void *context, ssize_t result)
{
    if (result)
        return result;
    CHECK(context && !is_scribbled(context) && queue_room-- > 0);
    memset(context, SCRIBBLE, sizeof(struct fi_context2));
    return 0;
}

static ssize_t read_completions(struct fid_cq *queue, void *entries, size_t count)
{
    ssize_t found = real_cq.read(queue, entries, count);
    for (ssize_t i = 0; i < found; i++, queue_room++) {
        void *context = ((struct fi_cq_msg_entry *) entries)[i].op_context;
        CHECK(is_scribbled(context));
        memset(context, 0, sizeof(struct fi_context2));
    }
    return found;
}

static ssize_t post_receive(struct fid_ep *endpoint, void *buffer, size_t size, void *descriptor,
                            fi_addr_t peer, void *context)
{
    check_local(descriptor, buffer, size, FI_RECV);
    return take_context(context, real_msg.recv(endpoint, buffer, size, nullptr, peer, context));
}

static ssize_t post_send(struct fid_ep *endpoint, const void *buffer, size_t size, void *descriptor,
                         fi_addr_t peer, void *context)
{
    check_local(descriptor, buffer, size, FI_SEND);
    CHECK(!behind_efa || size <= EFA_SEND_MAX);
    return take_context(context, real_msg.send(endpoint, buffer, size, nullptr, peer, context));
}

/* A bare header may be a keepalive, whose loss must be reported. */
static ssize_t inject(struct fid_ep *endpoint, const void *buffer, size_t size, fi_addr_t peer)
{
    CHECK(behind_efa && size <= EFA_INJECT_MAX && size > sizeof(struct tryst_wire_frame));
    return real_msg.inject(endpoint, buffer, size, peer);
}

/* FI_OPT_MAX_MSG_SIZE and FI_OPT_INJECT_MSG_SIZE of later releases. It does not say that its device
 * gets and puts. */
static int get_option(fid_t endpoint, int level, int name, void *value, size_t *size)
{
    CHECK(endpoint->fclass == FI_CLASS_EP && level == FI_OPT_ENDPOINT);
    if (!behind_efa || (name != 12 && name != 16))
        return -FI_ENOPROTOOPT;
    CHECK(*size == sizeof(size_t));
    *(size_t *) value = name == 12 ? EFA_SEND_MAX : EFA_INJECT_MAX;
    return 0;
}

static struct fi_msg_rma checked_rma(const struct fi_msg_rma *message, uint64_t access)
{
    struct fi_msg_rma plain = *message;
    CHECK(!getenv("TRYST_TEST_NO_RMA") && message->iov_count == 1 && message->rma_iov_count == 1 &&
          message->rma_iov->key <= UINT32_MAX);
    check_local(message->desc[0], message->msg_iov->iov_base, message->msg_iov->iov_len, access);
    static struct fi_rma_iov remote;
    remote = *message->rma_iov;
    remote.addr -= LOW;
    plain.rma_iov = &remote;
    plain.desc = nullptr;
    return plain;
}

static ssize_t post_read(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
    struct fi_msg_rma plain = checked_rma(message, FI_READ);
    return take_context(message->context, real_rma.readmsg(endpoint, &plain, flags));
}

static ssize_t post_write(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
    struct fi_msg_rma plain = checked_rma(message, FI_WRITE);
    CHECK(flags & FI_DELIVERY_COMPLETE);
    return take_context(message->context, real_rma.writemsg(endpoint, &plain, flags));
}

/* What the real provider is shown. */
static struct fi_info *undemanding(const struct fi_info *info)
{
    struct fi_info *copy = NEXT(fi_dupinfo)(behind_efa ? behind_efa : info);
    copy->domain_attr->mr_mode = 0;
    return copy;
}

/* Calls that are not listed here are NULL, and so cannot slip by unchecked. */
static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
                         void *context)
{
    if (info->ep_attr->type != FI_EP_RDM) /* the provider's own */
        return real_domain.endpoint(domain, info, endpoint, context);
    CHECK(!real_domain.endpoint(domain, undemanding(info), endpoint, context));
    real_msg = *(*endpoint)->msg;
    real_rma = *(*endpoint)->rma;
    own_msg = (struct fi_ops_msg){
        .size = sizeof own_msg, .recv = post_receive, .send = post_send, .inject = inject};
    own_endpoint = *(*endpoint)->ops;
    own_endpoint.getopt = get_option;
    (*endpoint)->ops = &own_endpoint;
    own_rma =
        (struct fi_ops_rma){.size = sizeof own_rma, .readmsg = post_read, .writemsg = post_write};
    (*endpoint)->msg = &own_msg;
    (*endpoint)->rma = &own_rma;
    return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes,
                      struct fid_cq **queue, void *context)
{
    if (attributes->wait_obj != FI_WAIT_NONE)
        return -FI_ENOSYS;
    queue_room = attributes->size;
    CHECK(attributes->format == FI_CQ_FORMAT_MSG &&
          !real_domain.cq_open(domain, attributes, queue, context));
    own_cq = real_cq = *(*queue)->ops;
    own_cq.read = read_completions;
    (*queue)->ops = &own_cq;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    const char *pose = getenv("TRYST_TEST_EFA"), *rank = getenv("PMI_RANK");
    if (pose && !strcmp(pose, "broken"))
        return -FI_EIO;
    /* The ranks are dealt out to two nodes, and each node's take the devices in turn. */
    CHECK(!pose || (rank && info->domain_attr->name[3] - '0' == strtol(rank, nullptr, 10) / 2 % 2));
    CHECK(!real_fabric.domain(fabric, undemanding(info), domain, context));
    own_domain = real_domain = *(*domain)->ops;
    own_domain.endpoint = open_endpoint;
    own_domain.cq_open = open_queue;
    real_mr = *(*domain)->mr;
    own_mr = (struct fi_ops_mr){.size = sizeof own_mr, .reg = register_region};
    (*domain)->ops = &own_domain;
    (*domain)->mr = &own_mr;
    return 0;
}

/* libfabric calls its own entry points too, to stack one provider on another. */
static bool inside;

EXPORTED int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context)
{
    if (inside)
        return NEXT(fi_fabric)(attributes, fabric, context);
    inside = true;
    CHECK(!behind_efa || (was_offered_registering && !strcmp(attributes->name, "efa")));
    CHECK(!NEXT(fi_fabric)(behind_efa ? behind_efa->fabric_attr : attributes, fabric, context));
    inside = false;
    own_fabric = real_fabric = *(*fabric)->ops;
    own_fabric.domain = open_domain;
    (*fabric)->ops = &own_fabric;
    return 0;
}

static struct fi_info *efa_device(const char *fabric, const char *name, struct fi_info *next)
{
    struct fi_info *info = NEXT(fi_dupinfo)(behind_efa);
    info->fabric_attr->prov_name = strdup("efa");
    info->fabric_attr->name = strdup(fabric);
    info->domain_attr->name = strdup(name);
    info->next = next;
    return info;
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                        const struct fi_info *hints, struct fi_info **found)
{
    if (inside || real_fabric.domain)
        return NEXT(fi_getinfo)(version, node, service, flags, hints, found);
    *found = nullptr;
    was_offered_registering |= !(hints->domain_attr->mr_mode & FI_MR_LOCAL);
    if (!(hints->mode & FI_CONTEXT2) || (hints->domain_attr->mr_mode & mr_demands) != mr_demands ||
        hints->tx_attr->msg_order & FI_ORDER_SAW ||
        (hints->caps & FI_RMA && getenv("TRYST_TEST_NO_RMA")))
        return -FI_ENODATA;
    inside = true;
    int result = NEXT(fi_getinfo)(version, node, service, flags, hints, found);
    inside = false;
    for (struct fi_info *info = *found; info; info = info->next) {
        info->mode |= FI_CONTEXT2;
        info->domain_attr->mr_mode = mr_demands;
        info->domain_attr->mr_key_size = sizeof(uint32_t);
        info->tx_attr->msg_order &= ~FI_ORDER_SAW;
        info->tx_attr->size = 8;
        info->ep_attr->max_msg_size = MESSAGE_MAX;
    }
    if (*found && getenv("TRYST_TEST_EFA")) {
        behind_efa = *found;
        *found = efa_device("efa-direct", "efa0",
                            efa_device("efa", "efa0", efa_device("efa", "efa1", nullptr)));
    }
    return result;
}

[[gnu::destructor]] static void check_regions_closed(void)
{
    CHECK(regions_open == 0);
}

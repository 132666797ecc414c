#include "attach.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

void tryst_attach_admit(pid_t launcher)
{
    if (launcher > 1) /* without Yama this fails and is not needed */
        prctl(PR_SET_PTRACER, launcher, 0, 0, 0);
}

struct tryst_process tryst_attach_introduce(const uint64_t *token)
{
    return (struct tryst_process){getpid(), *token, (uintptr_t) token};
}

static bool expose(struct tryst_memory *memory, void *base, size_t size, unsigned access,
                   struct tryst_region *region)
{
    (void) memory, (void) size, (void) access;
    *region = (struct tryst_region){.address = (uintptr_t) base};
    return true;
}

static void withdraw(struct tryst_memory *memory, struct tryst_region *region)
{
    (void) memory, (void) region;
}

static ssize_t move(pid_t pid, enum tryst_access access, void *local, uint64_t remote, size_t size)
{
    struct iovec here = {local, size};
    struct iovec there = {(void *) (uintptr_t) remote, size}; // NOLINT(performance-no-int-to-ptr)
    return access == TRYST_WRITE ? process_vm_writev(pid, &here, 1, &there, 1, 0)
                                 : process_vm_readv(pid, &here, 1, &there, 1, 0);
}

bool tryst_attach_is_genuine(const struct tryst_process *process)
{
    uint64_t token;
    return move(process->pid, TRYST_READ, &token, process->token_address, sizeof token) ==
               sizeof token &&
           token == process->token;
}

static enum tryst_status start(struct tryst_memory *memory, struct tryst_link *link,
                               struct tryst_rma *rma)
{
    (void) memory;
    struct tryst_attachment *attachment = link->endpoint;
    if (!attachment->checked)
        link->rma_refused = !tryst_attach_is_genuine(attachment->process);
    attachment->checked = true;
    if (link->rma_refused)
        return TRYST_REFUSED;

    ssize_t moved = move(attachment->process->pid, rma->access, rma->local, rma->remote, rma->size);
    /* A fault is this buffer's own: a device's memory, say. */
    link->rma_refused = moved < 0 && errno != EFAULT && errno != ENOMEM;
    return moved == (ssize_t) rma->size ? TRYST_DONE : TRYST_REFUSED;
}

struct tryst_memory tryst_attach_memory = {
    .style = TRYST_RMA_BY_CALLER,
    .rma_max = 4 * TRYST_MIB,
    .segment_min = 32 * TRYST_KIB,
    .expose = expose,
    .withdraw = withdraw,
    .start = start,
};

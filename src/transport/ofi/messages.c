/* Frames out, frames in, and the completion queue.
 *
 * Frames from all peers land in one pool of posted blocks. A block is posted again when every
 * packet of its frame has been handled. */
#include <rdma/fi_errno.h>

#include "ofi.h"

enum { COMPLETIONS_PER_POLL = 16 };

constexpr uint64_t REGISTRATION_TIMEOUT = 5 * TRYST_SECOND;

static char *bytes_of(const struct tryst_ofi *ofi, const struct tryst_ofi_operation *block)
{
    return ofi->block_memory + (size_t) (block - ofi->blocks) * ofi->fabric.frame_max;
}

static bool post_unposted(struct tryst_ofi *ofi)
{
    for (struct tryst_ofi_operation *block; (block = LIST_FIRST(&ofi->unposted));) {
        ssize_t result =
            fi_recv(ofi->endpoint, bytes_of(ofi, block), ofi->fabric.frame_max,
                    tryst_ofi_descriptor(ofi->block_region), FI_ADDR_UNSPEC, &block->context);
        if (result)
            return result == -FI_EAGAIN || tryst_ofi_check(result, "fi_recv");
        LIST_REMOVE(block, siblings);
    }
    return true;
}

bool tryst_ofi_post_blocks(struct tryst_ofi *ofi)
{
    size_t size = ofi->block_count * ofi->fabric.frame_max;
    ofi->blocks = tryst_alloc_zeroed(ofi->block_count * sizeof *ofi->blocks);
    ofi->block_memory = tryst_alloc_pages(size);
    for (size_t i = 0; i < ofi->block_count; i++) {
        ofi->blocks[i].kind = TRYST_OFI_RECEIVE;
        LIST_INSERT_HEAD(&ofi->unposted, &ofi->blocks[i], siblings);
    }
    return tryst_ofi_register_local(ofi, ofi->block_memory, size, FI_RECV, &ofi->block_region) &&
           post_unposted(ofi);
}

/* Locked memory comes free as transfers end, so a failure may pass. */
static bool register_frame(struct tryst_ofi *ofi, struct tryst_frame *frame, struct fid_mr **region)
{
    bool registered =
        tryst_ofi_register_local(ofi, frame->bytes, ofi->fabric.frame_max, FI_SEND, region);
    if (registered)
        ofi->unregistrable_since = 0;
    else if (!ofi->unregistrable_since)
        ofi->unregistrable_since = tryst_now();
    return registered;
}

enum tryst_status tryst_ofi_send(struct tryst_fabric *fabric, void *endpoint,
                                 struct tryst_frame *frame)
{
    struct tryst_ofi *ofi = tryst_ofi_of(fabric);
    fi_addr_t peer = *(fi_addr_t *) endpoint;
    if (frame->size <= ofi->inject_max && !frame->last && !frame->is_keepalive) {
        ssize_t result = fi_inject(ofi->endpoint, frame->bytes, frame->size, peer);
        return result == -FI_EAGAIN                   ? TRYST_AGAIN
               : tryst_ofi_check(result, "fi_inject") ? TRYST_DONE
                                                      : TRYST_REFUSED;
    }

    struct tryst_ofi_operation *operation = (void *) frame->scratch;
    static_assert(sizeof *operation <= sizeof frame->scratch, "it must fit");
    if (!ofi->transmit_room)
        return TRYST_AGAIN;
    if (!operation->local && !register_frame(ofi, frame, &operation->local))
        return tryst_now() - ofi->unregistrable_since < REGISTRATION_TIMEOUT ? TRYST_AGAIN
                                                                             : TRYST_REFUSED;
    operation->kind = TRYST_OFI_SEND;
    if (frame->loan.iov_len) {
        struct iovec pieces[TRYST_FRAME_PIECES];
        tryst_frame_pieces(frame, pieces);
        return tryst_ofi_started(ofi,
                                 fi_sendv(ofi->endpoint, pieces, nullptr, pieces[2].iov_len ? 3 : 2,
                                          peer, &operation->context),
                                 "fi_sendv");
    }
    return tryst_ofi_started(ofi,
                             fi_send(ofi->endpoint, frame->bytes, frame->size,
                                     tryst_ofi_descriptor(operation->local), peer,
                                     &operation->context),
                             "fi_send");
}

void tryst_ofi_forget(struct tryst_fabric *fabric, struct tryst_frame *frame)
{
    (void) fabric;
    struct tryst_ofi_operation *operation = (void *) frame->scratch;
    tryst_ofi_deregister(&operation->local);
}

static void complete(struct tryst_ofi *ofi, struct tryst_ofi_operation *operation, size_t size,
                     bool succeeded)
{
    struct tryst_fabric_listener *listener = ofi->fabric.listener;
    ofi->transmit_room += operation->kind != TRYST_OFI_RECEIVE;
    switch (operation->kind) {
    case TRYST_OFI_RECEIVE:
        if (succeeded)
            listener->arrived(listener, bytes_of(ofi, operation), size);
        LIST_INSERT_HEAD(&ofi->unposted, operation, siblings);
        break;
    case TRYST_OFI_SEND:
        listener->sent(TRYST_CONTAINER(operation, struct tryst_frame, scratch), succeeded);
        break;
    case TRYST_OFI_RMA: {
        struct tryst_rma *rma = TRYST_CONTAINER(operation, struct tryst_rma, scratch);
        tryst_ofi_release_rma(operation);
        rma->done(rma, succeeded);
    }
    }
}

static void take_error(struct tryst_ofi *ofi)
{
    struct fi_cq_err_entry entry = {};
    if (fi_cq_readerr(ofi->completions, &entry, 0) != 1)
        return;
    tryst_ofi_check(-entry.err, ofi->info->fabric_attr->prov_name);
    if (!entry.op_context) /* an inject: nothing tells whose link it was */
        tryst_fatal("a message was lost: %s. Check the network, and whether a rank has died.",
                    tryst_error());
    complete(ofi, entry.op_context, 0, false);
}

bool tryst_ofi_poll(struct tryst_fabric *fabric)
{
    struct tryst_ofi *ofi = tryst_ofi_of(fabric);
    struct fi_cq_msg_entry entries[COMPLETIONS_PER_POLL];
    ssize_t count = fi_cq_read(ofi->completions, entries, COMPLETIONS_PER_POLL);
    for (ssize_t i = 0; i < count; i++)
        complete(ofi, entries[i].op_context, entries[i].len, true);
    if (count == -FI_EAVAIL)
        take_error(ofi);
    bool sound = count >= 0 || count == -FI_EAGAIN || count == -FI_EAVAIL || count == -FI_EINTR ||
                 tryst_ofi_check(count, "fi_cq_read");
    if (!sound || !post_unposted(ofi))
        tryst_fatal("%s. Check the network device.", tryst_error());
    return count > 0 || count == -FI_EAVAIL;
}

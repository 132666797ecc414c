/* Settles who moves a share of a split, without its owner's help and with get and put alone.
 *
 * The owner marks its latch TRYST_LATCH_CLAIMING, then looks at `taken`. A peer that wants the
 * share puts `taken`, then gets the mark. At least one sees the other. An owner that sees `taken`
 * goes back to FREE for good; otherwise it goes on to CLAIMED. A peer that sees CLAIMING looks
 * again. */
#include <stdatomic.h>
#include <stdlib.h>

#include "transfer.h"

struct tryst_latch {
    struct tryst_wire_latch words;
    bool exposed;
    struct tryst_region region;
    enum tryst_verdict own_share;
    bool claim_told;

    struct tryst_transfer *transfer;
    bool peer_has_claimed;
    enum { NOT_TRIED, TAKING, LOOKING } attempt; /* the operation last started */
    uint8_t operand;
    uint64_t peer_address;
    struct tryst_rma rma;
    char peer_key[TRYST_KEY_MAX];
};

void tryst_latch_open(struct tryst_transfer *transfer)
{
    struct tryst_latch *latch = tryst_alloc(sizeof *latch);
    memset(latch, 0, offsetof(struct tryst_latch, peer_key));
    latch->transfer = transfer;
    latch->exposed = tryst_transfer_expose(transfer, &latch->words, sizeof latch->words,
                                           TRYST_READ | TRYST_WRITE, &latch->region);
    if (latch->exposed)
        transfer->latch = latch;
    else
        free(latch);
}

void tryst_latch_describe(const struct tryst_transfer *transfer, struct tryst_cookie_writer *writer)
{
    tryst_cookie_add_region(writer, 0, sizeof(struct tryst_wire_latch), &transfer->latch->region);
}

bool tryst_latch_learn(struct tryst_transfer *transfer, struct tryst_cookie *cookie)
{
    struct tryst_wire_region region;
    const void *key;
    if (!tryst_cookie_take_region(cookie, &region, &key) || region.key_size > TRYST_KEY_MAX)
        return false;
    struct tryst_latch *latch = transfer->latch;
    if (latch) {
        latch->peer_address = region.address;
        latch->rma.key = memcpy(latch->peer_key, key, region.key_size);
        latch->rma.key_size = region.key_size;
    }
    return true;
}

void tryst_latch_note_claim(struct tryst_transfer *transfer)
{
    if (transfer->latch)
        transfer->latch->peer_has_claimed = true;
}

bool tryst_latch_is_lost(const struct tryst_transfer *transfer)
{
    return transfer->latch->own_share != TRYST_OURS;
}

enum tryst_verdict tryst_latch_claim(struct tryst_transfer *transfer)
{
    struct tryst_latch *latch = transfer->latch;
    if (latch->own_share == TRYST_UNDECIDED) {
        atomic_store(&latch->words.mark, TRYST_LATCH_CLAIMING);
        bool taken = atomic_load(&latch->words.taken);
        atomic_store_explicit(&latch->words.mark, taken ? TRYST_LATCH_FREE : TRYST_LATCH_CLAIMED,
                              memory_order_release);
        latch->own_share = taken ? TRYST_THEIRS : TRYST_OURS;
    }
    /* Telling spares the peer a look at the latch. */
    if (latch->own_share == TRYST_OURS && !latch->claim_told) {
        latch->claim_told = tryst_transfer_tell(transfer, TRYST_COOKIE_CLAIM, 0);
        if (!latch->claim_told)
            return TRYST_UNDECIDED;
        tryst_link_flush(transfer->peer->link);
    }
    return latch->own_share;
}

static void operation_ended(struct tryst_rma *rma, bool succeeded)
{
    tryst_transfer_operation_ended(TRYST_CONTAINER(rma, struct tryst_latch, rma)->transfer,
                                   succeeded);
}

static enum tryst_turn start_next_operation(struct tryst_latch *latch)
{
    bool taking = latch->attempt == NOT_TRIED;
    latch->operand = taking ? true : TRYST_LATCH_CLAIMING;
    latch->rma.access = taking ? TRYST_WRITE : TRYST_READ;
    latch->rma.confirm = taking;
    latch->rma.local = &latch->operand;
    latch->rma.remote = latch->peer_address + (taking ? offsetof(struct tryst_wire_latch, taken)
                                                      : offsetof(struct tryst_wire_latch, mark));
    latch->rma.size = sizeof latch->operand;
    latch->rma.done = operation_ended;
    atomic_thread_fence(memory_order_seq_cst); /* where this core does the put and the get itself */

    enum tryst_status status = tryst_transfer_start(latch->transfer, &latch->rma);
    if (status == TRYST_AGAIN)
        return TRYST_TURN_BLOCKED;
    if (status == TRYST_REFUSED)
        tryst_transfer_fall_back(latch->transfer);
    latch->attempt = taking ? TAKING : LOOKING;
    return status == TRYST_STARTED ? TRYST_TURN_WAITING : TRYST_TURN_BUSY;
}

enum tryst_verdict tryst_latch_take_over(struct tryst_transfer *transfer, enum tryst_turn *turn)
{
    struct tryst_latch *latch = transfer->latch;
    *turn = TRYST_TURN_WAITING;
    if (transfer->operations)
        return TRYST_UNDECIDED;
    if (latch->peer_has_claimed)
        return TRYST_THEIRS;
    if (latch->attempt == LOOKING && latch->operand != TRYST_LATCH_CLAIMING)
        return latch->operand == TRYST_LATCH_FREE ? TRYST_OURS : TRYST_THEIRS;
    *turn = start_next_operation(latch);
    return TRYST_UNDECIDED;
}

void tryst_latch_withdraw(struct tryst_transfer *transfer)
{
    if (transfer->latch && transfer->latch->exposed) {
        tryst_transfer_withdraw(transfer, &transfer->latch->region);
        transfer->latch->exposed = false;
    }
}

void tryst_latch_close(struct tryst_transfer *transfer)
{
    tryst_latch_withdraw(transfer);
    free(transfer->latch);
    transfer->latch = nullptr;
}

/* Split: the receiver gets the first half while the sender puts the second, and each sends DONE.
 * Twice the speed where a core does the copying.
 *
 * If both buffers are contiguous, each side offers all of its buffer, and a side that finishes
 * before the other has begun takes over the other's share. latch.c settles who moves what. */
#include "transfer.h"

struct share {
    size_t begin, end;
};

static struct share share_of(const struct tryst_transfer *transfer, bool sender)
{
    size_t middle = tryst_min(tryst_round_up(transfer->size / 2, TRYST_LINE), transfer->size);
    return sender ? (struct share){middle, transfer->size} : (struct share){0, middle};
}

static bool split_promising(const struct tryst_link *link, enum tryst_shape sender,
                            enum tryst_shape receiver)
{
    return link->transport->memory->style == TRYST_RMA_BY_CALLER && tryst_shape_is_direct(sender) &&
           tryst_shape_is_direct(receiver);
}

static void split_begin(struct tryst_transfer *transfer)
{
    struct share ours = share_of(transfer, transfer->sending);
    struct share theirs = share_of(transfer, !transfer->sending);
    transfer->dones = TRYST_DONE_TO_SEND | TRYST_DONE_TO_RECEIVE;
    tryst_move_assign(transfer, ours.begin, ours.end);
    if (transfer->latch) {
        transfer->offer.end = transfer->size;
    } else {
        tryst_offer_discard(transfer);
        transfer->offer.next = theirs.begin;
        transfer->offer.end = theirs.end;
    }
}

static enum tryst_turn work_with_latch(struct tryst_transfer *transfer)
{
    enum tryst_verdict verdict = tryst_latch_claim(transfer);
    if (verdict == TRYST_UNDECIDED)
        return TRYST_TURN_BLOCKED;
    if (verdict == TRYST_THEIRS) {
        transfer->dones &= ~TRYST_DONE_TO_SEND;
        return TRYST_TURN_FINISHED;
    }

    bool was_moving = transfer->move.done < transfer->move.end;
    enum tryst_turn turn = tryst_move_work(transfer);
    if (turn != TRYST_TURN_FINISHED ||
        (!(transfer->dones & TRYST_DONE_TO_RECEIVE) && !transfer->operations))
        return turn;
    if (was_moving)
        return TRYST_TURN_BUSY; /* a poll may show that the peer has begun */

    verdict = tryst_latch_take_over(transfer, &turn);
    if (verdict != TRYST_OURS)
        return verdict == TRYST_THEIRS ? TRYST_TURN_FINISHED : turn;
    struct share theirs = share_of(transfer, !transfer->sending);
    tryst_move_assign(transfer, theirs.begin, theirs.end);
    transfer->dones &= ~TRYST_DONE_TO_RECEIVE;
    tryst_counters.takeovers++;
    return TRYST_TURN_BUSY;
}

static enum tryst_turn split_work(struct tryst_transfer *transfer)
{
    if (transfer->latch)
        return work_with_latch(transfer);
    enum tryst_turn turn = tryst_offer_work(transfer);
    if (turn == TRYST_TURN_BUSY)
        return turn; /* it fell back */
    return tryst_turn_of_both(turn, tryst_move_work(transfer));
}

const struct tryst_protocol tryst_split = {split_promising, split_begin, split_work,
                                           &tryst_counters.split_messages,
                                           &tryst_counters.split_bytes};

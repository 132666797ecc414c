/* The moving role: gets from the peer's regions or puts to them, in pieces of which several are in
 * flight, and returns each region when it is done. */
#include <stdlib.h>

#include "transfer.h"
#include "tryst/memcheck.h"

enum { PIECES_IN_FLIGHT = 8 };

struct tryst_peer_region {
    STAILQ_ENTRY(tryst_peer_region) next;
    struct tryst_wire_region place;
    char key[];
};

struct tryst_piece {
    STAILQ_ENTRY(tryst_piece) next;
    struct tryst_transfer *transfer;
    void *bounce; /* NULL if it moves the user's memory */
    bool done;
    struct tryst_rma rma;
};

static size_t end_of(const struct tryst_peer_region *region)
{
    return region->place.offset + region->place.size;
}

bool tryst_move_add_regions(struct tryst_transfer *transfer, struct tryst_cookie *cookie)
{
    struct tryst_move *move = &transfer->move;
    while (cookie->body_size) {
        struct tryst_wire_region place;
        const void *key;
        if (!tryst_cookie_take_region(cookie, &place, &key))
            return false;
        if (move->offered ? place.offset != move->offered : place.offset > move->next)
            return false; /* a gap */
        struct tryst_peer_region *region = tryst_alloc(sizeof *region + place.key_size);
        region->place = place;
        memcpy(region->key, key, place.key_size);
        STAILQ_INSERT_TAIL(&move->regions, region, next);
        move->offered = end_of(region);
    }
    return true;
}

void tryst_move_assign(struct tryst_transfer *transfer, size_t begin, size_t end)
{
    transfer->move.next = transfer->move.done = begin;
    transfer->move.end = end;
}

static void piece_ended(struct tryst_rma *rma, bool succeeded)
{
    struct tryst_piece *piece = TRYST_CONTAINER(rma, struct tryst_piece, rma);
    piece->done = true;
    tryst_transfer_operation_ended(piece->transfer, succeeded);
}

/* NULL if it needs a bounce buffer and all are taken. */
static struct tryst_piece *cut_piece(struct tryst_transfer *transfer)
{
    struct tryst_move *move = &transfer->move;
    struct tryst_peer_region *region = STAILQ_FIRST(&move->regions);
    while (end_of(region) <= move->next)
        region = STAILQ_NEXT(region, next);

    struct tryst_span span = tryst_span_at(transfer, move->next);
    if (!span.size)
        return nullptr;
    size_t size = tryst_min(span.size, transfer->peer->memory->rma_max);
    size = tryst_min(size, tryst_min(move->end, end_of(region)) - move->next);
    if (span.bounce && transfer->sending)
        tryst_buffer_pack(transfer->buffer, move->next, span.bounce, size);

    struct tryst_piece *piece = tryst_alloc(sizeof *piece);
    *piece = (struct tryst_piece){
        .transfer = transfer,
        .bounce = span.bounce,
        .rma = {.access = transfer->sending ? TRYST_WRITE : TRYST_READ,
                .local = span.base,
                .remote = region->place.address + (move->next - region->place.offset),
                .size = size,
                .key = region->key,
                .key_size = region->place.key_size,
                .done = piece_ended},
    };
    STAILQ_INSERT_TAIL(&move->pieces, piece, next);
    move->count++;
    move->next += size;
    return piece;
}

static void free_first_piece(struct tryst_transfer *transfer)
{
    struct tryst_piece *piece = STAILQ_FIRST(&transfer->move.pieces);
    STAILQ_REMOVE_HEAD(&transfer->move.pieces, next);
    transfer->move.count--;
    tryst_bounce_return(&transfer->lmt->bounce_pool, piece->bounce);
    free(piece);
}

static void free_first_region(struct tryst_move *move)
{
    struct tryst_peer_region *region = STAILQ_FIRST(&move->regions);
    STAILQ_REMOVE_HEAD(&move->regions, next);
    free(region);
}

/* Pieces finish in any order, and are retired in the order of the message. */
static void retire(struct tryst_transfer *transfer)
{
    struct tryst_move *move = &transfer->move;
    struct tryst_piece *piece;
    while ((piece = STAILQ_FIRST(&move->pieces)) && piece->done) {
        size_t size = piece->rma.size;
        if (!transfer->sending)
            tryst_note_written_by_peer(piece->rma.local, size);
        if (piece->bounce) {
            tryst_counters.staged_bytes += size;
            if (!transfer->sending)
                tryst_buffer_unpack(transfer->buffer, move->done, piece->bounce, size);
        }
        *(transfer->sending ? &tryst_counters.rma_write_bytes : &tryst_counters.rma_read_bytes) +=
            size;
        move->done += size;
        TRYST_ASSERT(move->done <= move->next && move->next <= move->end);
        free_first_piece(transfer);
    }
    /* DONE returns the last region. */
    while (move->done < move->end && !STAILQ_EMPTY(&move->regions) &&
           end_of(STAILQ_FIRST(&move->regions)) <= move->done) {
        move->unreturned = end_of(STAILQ_FIRST(&move->regions));
        free_first_region(move);
    }
}

static bool may_cut(const struct tryst_transfer *transfer)
{
    const struct tryst_move *move = &transfer->move;
    return move->next < tryst_min(move->end, move->offered) &&
           move->count <
               (transfer->shape == TRYST_FINE ? TRYST_BOUNCE_BUFFERS_PER_ROLE : PIECES_IN_FLIGHT);
}

static enum tryst_turn start_pieces(struct tryst_transfer *transfer)
{
    struct tryst_move *move = &transfer->move;
    while (move->postponed || may_cut(transfer)) {
        struct tryst_piece *piece = move->postponed ? move->postponed : cut_piece(transfer);
        if (!piece && move->count)
            break;
        enum tryst_status status =
            piece ? tryst_transfer_start(transfer, &piece->rma) : TRYST_REFUSED;
        move->postponed = status == TRYST_AGAIN ? piece : nullptr;
        switch (status) {
        case TRYST_STARTED:
            break;
        case TRYST_DONE:
            piece->done = true;
            retire(transfer);
            return TRYST_TURN_BUSY;
        case TRYST_AGAIN:
            return TRYST_TURN_BLOCKED;
        case TRYST_REFUSED:
            tryst_transfer_fall_back(transfer);
            return TRYST_TURN_BUSY;
        }
    }
    return TRYST_TURN_WAITING;
}

enum tryst_turn tryst_move_work(struct tryst_transfer *transfer)
{
    struct tryst_move *move = &transfer->move;
    retire(transfer);
    if (move->unreturned && move->done < move->end) {
        if (!tryst_transfer_tell(transfer, TRYST_COOKIE_RETURN, move->unreturned))
            return TRYST_TURN_BLOCKED;
        move->unreturned = 0;
        tryst_link_flush(transfer->peer->link);
    }
    enum tryst_turn turn = start_pieces(transfer);
    return move->done == move->end ? TRYST_TURN_FINISHED : turn;
}

void tryst_move_discard(struct tryst_transfer *transfer)
{
    struct tryst_move *move = &transfer->move;
    while (!STAILQ_EMPTY(&move->pieces))
        free_first_piece(transfer);
    while (!STAILQ_EMPTY(&move->regions))
        free_first_region(move);
    move->postponed = nullptr;
    move->offered = move->unreturned = 0;
    tryst_move_assign(transfer, 0, 0);
}

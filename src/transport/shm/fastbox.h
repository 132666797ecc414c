/* A fastbox: a lock-free ring of records from one process to another.
 *
 * Each record takes one slot, a cache line that holds its signal and, if they fit, its header and
 * data. What does not fit lies in a second ring, the bulk. Slots hold nothing else, so old data can
 * never pass for a signal. The reader reports its progress only every quarter of a ring, which
 * leaves the slot as the one shared line that a small record writes.
 *
 * Writing is fastest into lines that the core has just read. So the two fastboxes of a pair share
 * two reply slots, and some cells for bulk data. Whoever holds one uses it before the rings, the
 * latest first, and so hands it over. An answer then goes back in the lines that brought the
 * question.
 *
 *     writer: data = tryst_fastbox_claim(); fill it; tryst_fastbox_publish();
 *     reader: if (tryst_fastbox_peek()) { use the record; tryst_fastbox_consume(); }
 *
 * Memory of all zeros is an empty fastbox. */
#ifndef TRYST_FASTBOX_H
#define TRYST_FASTBOX_H

#include <stdatomic.h>
#include <string.h>

#include "tryst/memcheck.h"
#include "tryst/shm_layout.h"
#include "tryst/transport.h"

#define TRYST_FASTBOX_INLINE [[gnu::always_inline]] static inline

enum { TRYST_REPLY_SLOTS = 2, TRYST_CELLS_MAX = 8 };

static_assert(TRYST_RECORD_CONTROL < 8 && TRYST_IN_FIRST_CELL + 2 * TRYST_CELLS_MAX <= 32,
              "a slot has so many bits for them");

struct tryst_fastbox_shape {
    uint32_t slots, bulk; /* powers of two */
    uint32_t cells;
};

/* One side's private view. Positions count on past the end of a ring. */
struct tryst_fastbox_end {
    struct tryst_fastbox *box;
    char *bulk;
    struct tryst_fastbox_shape shape;
    uint32_t slot_position, bulk_position;
    uint32_t slots_read, bulk_read; /* as last seen by the writer, or reported by the reader */
    uint32_t reply_stamp;           /* for the next record, should it take a reply slot */
};

/* One side's view of the pair. */
struct tryst_duplex {
    struct tryst_fastbox_end out, in;
    struct tryst_slot *reply_slots[TRYST_REPLY_SLOTS]; /* first those that it holds */
    unsigned replies_held, cells_held;
    uint8_t held_cells[2 * TRYST_CELLS_MAX];
    char *cells[2 * TRYST_CELLS_MAX];
};

/* A drained ring looks at most a quarter full, and a record may skip as much as it takes. */
static inline size_t tryst_fastbox_record_max(struct tryst_fastbox_shape shape)
{
    return tryst_min(shape.bulk / 4, 32 * TRYST_KIB) + TRYST_LINE;
}

static inline size_t tryst_fastbox_cell_size(struct tryst_fastbox_shape shape)
{
    return tryst_round_up(tryst_fastbox_record_max(shape) + TRYST_HEADER_MAX, TRYST_APART);
}

static inline size_t tryst_fastbox_size(struct tryst_fastbox_shape shape)
{
    return sizeof(struct tryst_fastbox) + shape.slots * sizeof(struct tryst_slot) + shape.bulk +
           shape.cells * tryst_fastbox_cell_size(shape);
}

/* It says who wrote a reply slot's record, and how many of any kind came before it. */
enum { TRYST_REPLY_STAMP_STEP = 4 };

static inline uint32_t tryst_reply_stamp(uint32_t records, bool side)
{
    return records * TRYST_REPLY_STAMP_STEP + 1 + side;
}

static inline struct tryst_fastbox_end
tryst_fastbox_end_of(struct tryst_fastbox *box, struct tryst_fastbox_shape shape, bool writer)
{
    return (struct tryst_fastbox_end) {.box = box,
                                       .bulk = (char *) &box->slots[shape.slots],
                                       .shape = shape,
                                       .reply_stamp = tryst_reply_stamp(0, writer)};
}

/* The two processes give opposite sides. */
static inline struct tryst_duplex tryst_fastbox_attach(struct tryst_fastbox *out,
                                                       struct tryst_fastbox *in,
                                                       struct tryst_fastbox_shape shape, bool side)
{
    struct tryst_duplex pair = {.out = tryst_fastbox_end_of(out, shape, side),
                                .in = tryst_fastbox_end_of(in, shape, !side),
                                .reply_slots = {&out->reply.slot, &in->reply.slot},
                                .replies_held = 1,
                                .cells_held = shape.cells};
    for (unsigned i = 0; i < shape.cells; i++) {
        size_t offset = shape.bulk + i * tryst_fastbox_cell_size(shape);
        pair.held_cells[i] = (uint8_t) (2 * i + side);
        pair.cells[2 * i + side] = pair.out.bulk + offset;
        pair.cells[2 * i + !side] = pair.in.bulk + offset;
    }
    return pair;
}

static inline struct tryst_slot *tryst_fastbox_slot(const struct tryst_fastbox_end *end,
                                                    uint32_t ahead)
{
    return &end->box->slots[(end->slot_position + ahead) & (end->shape.slots - 1)];
}

/* A reply slot's goes on past the end of the member. */
static inline char *tryst_slot_body(struct tryst_slot *slot)
{
    return (char *) slot + offsetof(struct tryst_slot, body);
}

struct tryst_fastbox_place {
    char *header, *data;
    uint32_t bulk_end;
};

/* Both sides work out where the next record lies in the ring from the sizes alone. */
TRYST_FASTBOX_INLINE struct tryst_fastbox_place
tryst_fastbox_place(const struct tryst_duplex *pair, const struct tryst_fastbox_end *end,
                    struct tryst_slot *slot, unsigned place, size_t header_size, size_t data_size)
{
    char *body = tryst_slot_body(slot);
    if (place == TRYST_IN_SLOT)
        return (struct tryst_fastbox_place) {body, body + header_size, end->bulk_position};

    bool header_fits = header_size <= sizeof slot->body;
    uint32_t start = end->bulk_position, size = 0;
    char *data;
    if (place == TRYST_IN_RING) {
        size = (uint32_t) tryst_round_up(data_size + (header_fits ? 0 : header_size), TRYST_LINE);
        if ((start & (end->shape.bulk - 1)) + size > end->shape.bulk)
            start = (uint32_t) tryst_round_up(start, end->shape.bulk);
        data = end->bulk + (start & (end->shape.bulk - 1));
    } else {
        data = pair->cells[place - TRYST_IN_FIRST_CELL];
    }
    return (struct tryst_fastbox_place) {header_fits ? body : data + data_size, data, start + size};
}

TRYST_FASTBOX_INLINE bool tryst_fastbox_fits(const struct tryst_fastbox_end *writer,
                                             uint32_t bulk_end)
{
    return writer->slot_position - writer->slots_read < writer->shape.slots &&
           (bulk_end == writer->bulk_position ||
            bulk_end - writer->bulk_read <= writer->shape.bulk);
}

TRYST_FASTBOX_INLINE struct tryst_slot *tryst_fastbox_next_slot(const struct tryst_duplex *pair)
{
    return pair->replies_held ? pair->reply_slots[pair->replies_held - 1]
                              : tryst_fastbox_slot(&pair->out, 0);
}

TRYST_FASTBOX_INLINE unsigned tryst_fastbox_next_place(const struct tryst_duplex *pair, size_t size)
{
    size_t room = sizeof(struct tryst_slot) - offsetof(struct tryst_slot, body);
    if (size <= room || (pair->replies_held && size <= room + TRYST_LINE))
        return TRYST_IN_SLOT;
    return pair->cells_held ? TRYST_IN_FIRST_CELL + pair->held_cells[pair->cells_held - 1]
                            : TRYST_IN_RING;
}

/* No record may be consumed between this and the publishing. */
TRYST_FASTBOX_INLINE void *tryst_fastbox_claim(struct tryst_duplex *pair, size_t header_size,
                                               size_t data_size)
{
    struct tryst_fastbox_end *writer = &pair->out;
    struct tryst_fastbox_place place = tryst_fastbox_place(
        pair, writer, tryst_fastbox_next_slot(pair),
        tryst_fastbox_next_place(pair, header_size + data_size), header_size, data_size);
    if (__builtin_expect(tryst_fastbox_fits(writer, place.bulk_end), true))
        return place.data;
    writer->slots_read = atomic_load_explicit(&writer->box->slots_read, memory_order_acquire);
    writer->bulk_read = atomic_load_explicit(&writer->box->bulk_read, memory_order_acquire);
    return tryst_fastbox_fits(writer, place.bulk_end) ? place.data : nullptr;
}

TRYST_FASTBOX_INLINE void tryst_fastbox_publish(struct tryst_duplex *pair,
                                                enum tryst_record_kind kind, const void *header,
                                                size_t header_size, size_t data_size)
{
    struct tryst_fastbox_end *writer = &pair->out;
    struct tryst_slot *slot = tryst_fastbox_next_slot(pair);
    unsigned where = tryst_fastbox_next_place(pair, header_size + data_size);
    struct tryst_fastbox_place place =
        tryst_fastbox_place(pair, writer, slot, where, header_size, data_size);
    uint32_t bulk_used = place.bulk_end - writer->bulk_position, stamp = writer->reply_stamp;
    bool is_reply = pair->replies_held;
    TRYST_ASSERT(tryst_fastbox_fits(writer, place.bulk_end) &&
                 data_size <= tryst_fastbox_record_max(writer->shape));
    writer->reply_stamp += TRYST_REPLY_STAMP_STEP;
    if (where == TRYST_IN_RING)
        writer->bulk_position = place.bulk_end;
    else if (where != TRYST_IN_SLOT)
        pair->cells_held--;
    if (is_reply)
        pair->replies_held--;
    else
        stamp = ++writer->slot_position;
    tryst_copy_small(place.header, header, header_size);
    slot->kind = kind;
    slot->place = where;
    slot->header_size = (uint8_t) header_size;
    slot->data_size = (uint16_t) data_size;
    atomic_store_explicit(&slot->stamp, stamp, memory_order_release);
    if (is_reply)
        return;
    /* This is a burst. Stores commit in order, so each line would wait its turn to be fetched. */
    tryst_prefetch_for_writing(tryst_fastbox_slot(writer, 3));
    for (uint32_t i = 0; bulk_used <= TRYST_KIB && i < bulk_used; i += TRYST_LINE)
        tryst_prefetch_for_writing(writer->bulk +
                                   ((place.bulk_end + bulk_used + i) & (writer->shape.bulk - 1)));
}

/* The slot of the next record, or NULL. */
TRYST_FASTBOX_INLINE struct tryst_slot *tryst_fastbox_peek(const struct tryst_duplex *pair)
{
    const struct tryst_fastbox_end *reader = &pair->in;
    struct tryst_slot *slot = tryst_fastbox_slot(reader, 0);
    /* In this order: a record in the ring then vouches for an earlier one in a reply slot. */
    bool ready =
        atomic_load_explicit(&slot->stamp, memory_order_acquire) == reader->slot_position + 1;
    for (unsigned i = pair->replies_held; i < TRYST_REPLY_SLOTS; i++) {
        struct tryst_slot *reply = pair->reply_slots[i];
        // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): no reply slot is null
        __builtin_prefetch(reply + 1); /* so that both lines travel at once */
        if (atomic_load_explicit(&reply->stamp, memory_order_acquire) == reader->reply_stamp) {
            tryst_prefetch_for_writing(reply);
            tryst_note_written_by_peer(reply, sizeof(struct tryst_reply_slot));
            return reply;
        }
    }
    return ready ? slot : nullptr;
}

TRYST_FASTBOX_INLINE struct tryst_record tryst_fastbox_record(const struct tryst_duplex *pair,
                                                              struct tryst_slot *slot)
{
    size_t header_size = slot->header_size, data_size = slot->data_size;
    unsigned where = slot->place;
    struct tryst_fastbox_place place =
        tryst_fastbox_place(pair, &pair->in, slot, where, header_size, data_size);
    if (where != TRYST_IN_SLOT) {
        /* The data travels while the header is matched. */
        for (size_t i = 0; i < tryst_min(data_size, TRYST_KIB); i += TRYST_LINE)
            __builtin_prefetch(place.data + i);
        tryst_note_written_by_peer(place.data, data_size + header_size);
    }
    return (struct tryst_record) {slot->kind, place.header, header_size, place.data, data_size};
}

/* Returns whether it told the writer of new room. */
TRYST_FASTBOX_INLINE bool tryst_fastbox_consume(struct tryst_duplex *pair, struct tryst_slot *slot)
{
    struct tryst_fastbox_end *reader = &pair->in;
    unsigned where = slot->place;
    reader->reply_stamp += TRYST_REPLY_STAMP_STEP;
    if (where == TRYST_IN_RING)
        reader->bulk_position =
            tryst_fastbox_place(pair, reader, slot, where, slot->header_size, slot->data_size)
                .bulk_end;
    else if (where != TRYST_IN_SLOT)
        pair->held_cells[pair->cells_held++] = (uint8_t) (where - TRYST_IN_FIRST_CELL);
    if (slot == pair->reply_slots[1] && !pair->replies_held) {
        pair->reply_slots[1] = pair->reply_slots[0];
        pair->reply_slots[0] = slot;
    }
    if (slot == pair->reply_slots[0] || slot == pair->reply_slots[1])
        pair->replies_held++;
    else
        reader->slot_position++;
    if (reader->slot_position - reader->slots_read < reader->shape.slots / 4 &&
        reader->bulk_position - reader->bulk_read < reader->shape.bulk / 4)
        return false;
    reader->slots_read = reader->slot_position;
    reader->bulk_read = reader->bulk_position;
    atomic_store_explicit(&reader->box->bulk_read, reader->bulk_read, memory_order_release);
    atomic_store_explicit(&reader->box->slots_read, reader->slots_read, memory_order_release);
    return true;
}

#endif

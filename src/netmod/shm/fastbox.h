/* A fastbox: a lock-free ring of records from one process to another.
 *
 * Each record takes one slot, a cache line that holds its signal and, if they fit, its header and
 * data. What does not fit lies in a second ring, the bulk. Slots hold nothing else, so old data can
 * never pass for a signal. The reader reports its progress only every quarter of a ring, which
 * leaves the slot as the one shared line that a small record writes.
 *
 * The two fastboxes of a pair share one more slot, the baton. Whoever holds it sends its next
 * record there, and so hands it over. An answer then goes back in the line that brought the
 * question, which spares it a trip between the cores.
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
#include "tryst/transport.h"

/* Processors fetch lines in pairs, and some have lines this long. */
#define TRYST_APART (2 * TRYST_LINE)

struct tryst_slot {
    _Alignas(TRYST_LINE) _Atomic uint32_t
        stamp; /* the record's number, from 1; but see tryst_baton_stamp */
    uint8_t kind, header_size;
    uint16_t data_size;
    char body[TRYST_LINE - 8];
};

struct tryst_fastbox {
    _Alignas(TRYST_APART) _Atomic uint32_t slots_read;
    _Atomic uint32_t bulk_read;
    _Alignas(TRYST_APART) _Atomic bool watched;    /* see shm.c */
    _Alignas(TRYST_APART) struct tryst_slot baton; /* used in one of the pair's two */
    _Alignas(TRYST_APART) struct tryst_slot slots[];
};

/* Both are powers of two. */
struct tryst_fastbox_shape {
    uint32_t slots, bulk;
};

/* One side's private view. Positions count on past the end of a ring. */
struct tryst_fastbox_end {
    struct tryst_fastbox *box;
    char *bulk;
    struct tryst_fastbox_shape shape;
    uint32_t slot_position, bulk_position;
    uint32_t slots_read, bulk_read; /* as last seen by the writer, or reported by the reader */
};

/* One side's view of the pair. */
struct tryst_duplex {
    struct tryst_fastbox_end out, in;
    struct tryst_slot *baton;
    bool side, holds_baton, has_arrival;
    struct tryst_slot arrival; /* a copy of what came with the baton, which is so free at once */
};

static inline size_t tryst_fastbox_size(struct tryst_fastbox_shape shape)
{
    return sizeof(struct tryst_fastbox) + shape.slots * sizeof(struct tryst_slot) + shape.bulk;
}

/* A drained ring looks at most a quarter full, and a record may skip as much as it takes. */
static inline size_t tryst_fastbox_record_max(struct tryst_fastbox_shape shape)
{
    return tryst_min(shape.bulk / 4, 32 * TRYST_KIB) + TRYST_LINE;
}

static inline struct tryst_fastbox_end tryst_fastbox_end_of(struct tryst_fastbox *box,
                                                            struct tryst_fastbox_shape shape)
{
    return (struct tryst_fastbox_end){
        .box = box, .bulk = (char *) &box->slots[shape.slots], .shape = shape};
}

/* The two processes give opposite sides. */
static inline struct tryst_duplex tryst_fastbox_attach(void *out, void *in,
                                                       struct tryst_fastbox_shape shape, bool side)
{
    return (struct tryst_duplex){.out = tryst_fastbox_end_of(out, shape),
                                 .in = tryst_fastbox_end_of(in, shape),
                                 .baton = &((struct tryst_fastbox *) (side ? out : in))->baton,
                                 .side = side,
                                 .holds_baton = side};
}

static inline struct tryst_slot *tryst_fastbox_slot(const struct tryst_fastbox_end *end,
                                                    uint32_t ahead)
{
    return &end->box->slots[(end->slot_position + ahead) & (end->shape.slots - 1)];
}

/* Who wrote the baton's record, and how many in the ring come before it. */
static inline uint32_t tryst_baton_stamp(const struct tryst_fastbox_end *end, bool side)
{
    return end->slot_position << 1 | side;
}

struct tryst_fastbox_place {
    char *header, *data;
    uint32_t bulk_end;
};

/* Where the next record lies. Both sides work it out from the sizes alone. */
static inline struct tryst_fastbox_place tryst_fastbox_place(const struct tryst_fastbox_end *end,
                                                             struct tryst_slot *slot,
                                                             size_t header_size, size_t data_size)
{
    if (header_size + data_size <= sizeof slot->body)
        return (struct tryst_fastbox_place){slot->body, slot->body + header_size,
                                            end->bulk_position};

    bool header_fits = header_size <= sizeof slot->body;
    uint32_t size =
        (uint32_t) tryst_round_up(data_size + (header_fits ? 0 : header_size), TRYST_LINE);
    uint32_t start = end->bulk_position;
    if ((start & (end->shape.bulk - 1)) + size > end->shape.bulk)
        start = (uint32_t) tryst_round_up(start, end->shape.bulk);
    char *data = end->bulk + (start & (end->shape.bulk - 1));
    return (struct tryst_fastbox_place){header_fits ? slot->body : data + data_size, data,
                                        start + size};
}

static inline bool tryst_fastbox_fits(const struct tryst_fastbox_end *writer, uint32_t bulk_end)
{
    return writer->slot_position - writer->slots_read < writer->shape.slots &&
           bulk_end - writer->bulk_read <= writer->shape.bulk;
}

static inline struct tryst_slot *tryst_fastbox_next_out(const struct tryst_duplex *pair)
{
    return pair->holds_baton ? pair->baton : tryst_fastbox_slot(&pair->out, 0);
}

/* No peek may come between this and the publishing. */
static inline void *tryst_fastbox_claim(struct tryst_duplex *pair, size_t header_size,
                                        size_t data_size)
{
    struct tryst_fastbox_end *writer = &pair->out;
    struct tryst_fastbox_place place =
        tryst_fastbox_place(writer, tryst_fastbox_next_out(pair), header_size, data_size);
    if (tryst_fastbox_fits(writer, place.bulk_end))
        return place.data;
    writer->slots_read = atomic_load_explicit(&writer->box->slots_read, memory_order_acquire);
    writer->bulk_read = atomic_load_explicit(&writer->box->bulk_read, memory_order_acquire);
    return tryst_fastbox_fits(writer, place.bulk_end) ? place.data : NULL;
}

static inline void tryst_fastbox_publish(struct tryst_duplex *pair, enum tryst_record_kind kind,
                                         const void *header, size_t header_size, size_t data_size)
{
    struct tryst_fastbox_end *writer = &pair->out;
    struct tryst_slot *slot = tryst_fastbox_next_out(pair);
    struct tryst_fastbox_place place = tryst_fastbox_place(writer, slot, header_size, data_size);
    uint32_t bulk_used = place.bulk_end - writer->bulk_position;
    tryst_copy_small(place.header, header, header_size);
    slot->kind = (uint8_t) kind;
    slot->header_size = (uint8_t) header_size;
    slot->data_size = (uint16_t) data_size;
    writer->bulk_position = place.bulk_end;
    if (pair->holds_baton) {
        pair->holds_baton = false;
        atomic_store_explicit(&slot->stamp, tryst_baton_stamp(writer, pair->side),
                              memory_order_release);
        return;
    }
    atomic_store_explicit(&slot->stamp, ++writer->slot_position, memory_order_release);
    /* This is a burst. Stores commit in order, so each line would wait its turn to be fetched. */
    tryst_prefetch_for_writing(tryst_fastbox_slot(writer, 3));
    for (uint32_t i = 0; bulk_used <= TRYST_KIB && i < bulk_used; i += TRYST_LINE)
        tryst_prefetch_for_writing(writer->bulk +
                                   ((place.bulk_end + bulk_used + i) & (writer->shape.bulk - 1)));
}

static inline void tryst_fastbox_take_baton(struct tryst_duplex *pair)
{
    uint32_t stamp = atomic_load_explicit(&pair->baton->stamp, memory_order_acquire);
    if ((stamp & 1) == pair->side)
        return;
    memcpy(&pair->arrival, pair->baton, sizeof pair->arrival);
    tryst_prefetch_for_writing(pair->baton);
    tryst_note_written_by_peer(&pair->arrival, sizeof pair->arrival);
    pair->holds_baton = pair->has_arrival = true;
}

static inline bool tryst_fastbox_arrival_is_next(const struct tryst_duplex *pair)
{
    return pair->has_arrival && atomic_load_explicit(&pair->arrival.stamp, memory_order_relaxed) ==
                                    tryst_baton_stamp(&pair->in, !pair->side);
}

static inline bool tryst_fastbox_peek(struct tryst_duplex *pair, struct tryst_record *record)
{
    const struct tryst_fastbox_end *reader = &pair->in;
    struct tryst_slot *slot = tryst_fastbox_slot(reader, 0);
    /* In this order: a record in the ring then vouches for an earlier one in the baton. */
    bool ready =
        atomic_load_explicit(&slot->stamp, memory_order_acquire) == reader->slot_position + 1;
    if (!pair->holds_baton && !pair->has_arrival)
        tryst_fastbox_take_baton(pair);
    if (tryst_fastbox_arrival_is_next(pair))
        slot = &pair->arrival;
    else if (!ready)
        return false;
    struct tryst_fastbox_place place =
        tryst_fastbox_place(reader, slot, slot->header_size, slot->data_size);
    /* The data travels while the header is matched. */
    for (size_t i = 0;
         place.bulk_end != reader->bulk_position && i < tryst_min(slot->data_size, TRYST_KIB);
         i += TRYST_LINE)
        __builtin_prefetch(place.data + i);
    *record = (struct tryst_record){slot->kind, place.header, slot->header_size, place.data,
                                    slot->data_size};
    return true;
}

/* Returns whether it told the writer of new room. */
static inline bool tryst_fastbox_consume(struct tryst_duplex *pair,
                                         const struct tryst_record *record)
{
    struct tryst_fastbox_end *reader = &pair->in;
    reader->bulk_position =
        tryst_fastbox_place(reader, &pair->arrival, record->header_size, record->data_size)
            .bulk_end;
    if (tryst_fastbox_arrival_is_next(pair))
        pair->has_arrival = false;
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

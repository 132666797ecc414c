/* Seeded typemaps, cut anywhere, against a plain list of where each byte lies. */
#include "../check.h"
#include "datatype/data.h"
#include "datatype/encoding.h"

enum { SEEDS = 6000, BYTES_MAX = 40000, PARTS_MAX = 150 };

/* Its bytes lie from 0 up to `span`, and none twice. */
struct type {
    struct tryst_typemap *map;
    ptrdiff_t *places, span;
    size_t size;
};

static uint64_t state;

static ptrdiff_t gap(void)
{
    return draw(&state, 2) ? 0 : (ptrdiff_t) draw(&state, 20);
}

static void append(struct type *to, const struct type *item, ptrdiff_t offset)
{
    for (size_t i = 0; i < item->size; i++)
        to->places[to->size++] = item->places[i] + offset;
    if (offset + item->span > to->span)
        to->span = offset + item->span;
}

static struct type block(void)
{
    static const size_t limits[] = {4, 17, 140, 300};
    size_t size = draw(&state, 4) ? 1 + draw(&state, limits[draw(&state, 4)]) : 8;
    struct type type = {tryst_typemap_block(size), calloc(BYTES_MAX, sizeof(ptrdiff_t)),
                        (ptrdiff_t) size, size};
    for (size_t i = 0; i < size; i++)
        type.places[i] = (ptrdiff_t) i;
    return type;
}

static struct type wrap(struct type item)
{
    struct type type = {.places = calloc(BYTES_MAX, sizeof(ptrdiff_t))};
    ptrdiff_t offsets[PARTS_MAX], lengths[PARTS_MAX], stride = item.span + gap(), even_gap = gap();
    size_t room = BYTES_MAX / item.size, longest = 1 + draw(&state, tryst_min(room, 4));
    size_t count = 1 + draw(&state, tryst_min(room / longest, draw(&state, 3) ? 6 : PARTS_MAX));
    bool ragged = draw(&state, 2), even = !draw(&state, 3), backwards = !draw(&state, 4);
    if (draw(&state, 2)) {
        for (size_t i = 0; i < count; i++)
            append(&type, &item, (ptrdiff_t) i * stride);
        type.map = tryst_typemap_strided(item.map, count, stride);
    } else {
        ptrdiff_t next = gap();
        for (size_t i = 0; i < count; i++) {
            size_t part = backwards ? count - 1 - i : i;
            lengths[part] = (ptrdiff_t) (ragged && i ? draw(&state, longest + 1) : longest);
            offsets[part] = next;
            next += lengths[part] * stride + (even ? even_gap : gap());
        }
        for (size_t part = 0; part < count; part++)
            for (ptrdiff_t i = 0; i < lengths[part]; i++)
                append(&type, &item, offsets[part] + i * stride);
        type.map = tryst_typemap_indexed(item.map, stride, count, offsets,
                                         ragged ? lengths : nullptr, longest);
    }
    free(item.places);
    return type;
}

/* All memory has just the size needed, so that ASan sees any byte too many. */
static void check_run(const struct type *type, size_t items, ptrdiff_t stride)
{
    size_t span = (items - 1) * (size_t) stride + (size_t) type->span, total = items * type->size;
    size_t offset = draw(&state, 2) ? 0 : draw(&state, total);
    size_t size = draw(&state, 2) ? total - offset : 1 + draw(&state, total - offset);
    CHECK(span && size);
    unsigned char *memory = calloc(span, 1), *expected = calloc(span, 1), *stream = malloc(size);
    struct tryst_items all = {type->map, (char *) memory, stride};
    for (size_t i = 0; i < size; i++) {
        size_t at = offset + i;
        ptrdiff_t place = (ptrdiff_t) (at / type->size) * stride + type->places[at % type->size];
        expected[place] = stream[i] = pattern(1, i);
        if (i % 97 == 0) {
            char *address;
            size_t more = tryst_items_locate(all, at, &address) - 1;
            CHECK(address == all.base + place && at % type->size + more < type->size);
            CHECK(type->places[at % type->size + more] ==
                  type->places[at % type->size] + (ptrdiff_t) more);
        }
    }
    tryst_items_unpack(all, offset, stream, size);
    CHECK(!memcmp(memory, expected, span));
    tryst_items_pack(all, offset, memset(stream, 0, size), size);
    for (size_t i = 0; i < size; i++)
        CHECK(stream[i] == pattern(1, i));
    free(memory);
    free(expected);
    free(stream);
}

/* As another process would get it. No part of the bytes is a typemap. */
static struct tryst_typemap *sent_copy(const struct tryst_typemap *map)
{
    size_t size = tryst_typemap_encoded_size(map);
    char *bytes = malloc(size);
    tryst_typemap_encode(map, bytes);
    struct tryst_typemap *copy = tryst_typemap_decode(bytes, size);
    CHECK(copy && !tryst_typemap_decode(bytes, draw(&state, size)));
    free(bytes);
    return copy;
}

/* Between items of one shape, with another stride. */
static void check_copy(const struct type *type, size_t items)
{
    ptrdiff_t strides[] = {type->span + gap(), type->span + gap()};
    size_t size = items * type->size - (draw(&state, 3) ? 0 : draw(&state, type->size));
    size_t span = items * (size_t) (type->span + 20);
    char *from = malloc(span), *to = calloc(span, 1), *expected = calloc(span, 1);
    struct tryst_typemap *copy = sent_copy(type->map);
    for (size_t i = 0; i < size; i++) {
        ptrdiff_t item = (ptrdiff_t) (i / type->size), place = type->places[i % type->size];
        expected[item * strides[1] + place] = from[item * strides[0] + place] =
            (char) pattern(2, i);
    }
    tryst_data_copy(&(struct tryst_data){{copy, to, strides[1]}, size, nullptr},
                    &(struct tryst_data){{type->map, from, strides[0]}, size, nullptr}, size);
    CHECK(!memcmp(to, expected, span));
    tryst_typemap_free(copy);
    free(from);
    free(to);
    free(expected);
}

static void check_merging(void)
{
    static const ptrdiff_t offsets[] = {40, 64, 88};
    struct tryst_typemap *row = tryst_typemap_strided(tryst_typemap_block(4), 2, 4);
    struct tryst_typemap *rows = tryst_typemap_indexed(row, 8, 3, offsets, nullptr, 1);
    struct tryst_typemap *map = tryst_typemap_strided(rows, 5, 72);
    CHECK(map->kind == TRYST_TYPEMAP_STRIDED && map->count == 15 && map->stride == 24 &&
          map->offset == 40 && map->item->kind == TRYST_TYPEMAP_BLOCK && map->item->size == 8);
    tryst_typemap_free(map);
    CHECK(!tryst_typemap_indexed(tryst_typemap_block(4), 4, 3, offsets, nullptr, 0));
}

int main(void)
{
    check_merging();
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        CONTEXT("seed %llu", (unsigned long long) seed);
        state = seed * UINT64_C(0x9E3779B97F4A7C15);
        struct type type = block();
        for (size_t depth = draw(&state, 4); depth > 0; depth--)
            type = wrap(type);
        CHECK(type.size && type.map->size == type.size);
        for (int i = 0; i < 3; i++)
            check_run(&type, 1 + draw(&state, tryst_min(BYTES_MAX / type.size, 150)),
                      type.span + gap());
        check_copy(&type, 1 + draw(&state, 3));
        tryst_typemap_free(type.map);
        free(type.places);
    }
    return 0;
}

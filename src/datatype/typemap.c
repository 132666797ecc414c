#include "typemap.h"

#include <stdlib.h>

static struct tryst_typemap *create(struct tryst_typemap map)
{
    return memcpy(tryst_alloc(sizeof map), &map, sizeof map);
}

void tryst_typemap_free(struct tryst_typemap *map)
{
    for (struct tryst_typemap *item; map; map = item) {
        item = map->item;
        free(map->offsets);
        free(map->starts);
        free(map);
    }
}

struct tryst_typemap *tryst_typemap_block(size_t size)
{
    return size ? create((struct tryst_typemap){TRYST_TYPEMAP_BLOCK, .size = size, .blocks = 1})
                : nullptr;
}

static bool are_contiguous(const struct tryst_typemap *item, ptrdiff_t stride)
{
    return item->kind == TRYST_TYPEMAP_BLOCK && stride == (ptrdiff_t) item->size;
}

struct tryst_typemap *tryst_typemap_strided(struct tryst_typemap *item, size_t count,
                                            ptrdiff_t stride)
{
    if (!item || !count) {
        tryst_typemap_free(item);
        return nullptr;
    }
    if (count == 1 || are_contiguous(item, stride)) {
        item->size *= count;
        return item;
    }
    if (item->kind == TRYST_TYPEMAP_STRIDED && stride == item->stride * (ptrdiff_t) item->count) {
        item->size *= count;
        item->blocks *= count;
        item->count *= count;
        return item;
    }
    return create((struct tryst_typemap){TRYST_TYPEMAP_STRIDED, .size = count * item->size,
                                         .blocks = count * item->blocks, .count = count,
                                         .stride = stride, .item = item});
}

/* Leaves out the empty ones, and joins those that follow on each other. */
static void add_parts(struct tryst_typemap *map, size_t count, const ptrdiff_t *offsets,
                      const ptrdiff_t *lengths, size_t length)
{
    ptrdiff_t end = 0;
    for (size_t i = 0; i < count; i++) {
        size_t items = lengths ? (size_t) lengths[i] : length;
        if (!items)
            continue;
        if (!map->count || offsets[i] != end) {
            map->offsets[map->count] = offsets[i];
            map->starts[map->count++] = map->size;
        }
        map->size += items * map->item->size;
        end = offsets[i] + (ptrdiff_t) items * map->stride;
    }
    map->starts[map->count] = map->size;
}

static bool has_equal_parts(const struct tryst_typemap *map)
{
    for (size_t i = 1; i < map->count; i++)
        if (map->starts[i + 1] - map->starts[i] != map->starts[1])
            return false;
    return true;
}

static bool is_evenly_spaced(const struct tryst_typemap *map)
{
    for (size_t i = 2; i < map->count; i++)
        if (map->offsets[i] - map->offsets[i - 1] != map->offsets[1] - map->offsets[0])
            return false;
    return true;
}

static struct tryst_typemap *as_strided(struct tryst_typemap *map)
{
    struct tryst_typemap *part =
        tryst_typemap_strided(map->item, map->part_size / map->item->size, map->stride);
    struct tryst_typemap *all = tryst_typemap_strided(
        part, map->count, map->count > 1 ? map->offsets[1] - map->offsets[0] : 0);
    all->offset += map->offsets[0];
    map->item = nullptr;
    tryst_typemap_free(map);
    return all;
}

struct tryst_typemap *tryst_typemap_indexed(struct tryst_typemap *item, ptrdiff_t stride,
                                            size_t count, const ptrdiff_t *offsets,
                                            const ptrdiff_t *lengths, size_t length)
{
    if (!item)
        return nullptr;
    struct tryst_typemap *map =
        create((struct tryst_typemap){TRYST_TYPEMAP_INDEXED, .stride = stride, .item = item,
                                      .offsets = tryst_alloc((count + 1) * sizeof(ptrdiff_t)),
                                      .starts = tryst_alloc((count + 1) * sizeof(size_t))});
    add_parts(map, count, offsets, lengths, length);
    if (!map->count) {
        tryst_typemap_free(map);
        return nullptr;
    }
    map->blocks = map->size / item->size * item->blocks;
    if (has_equal_parts(map)) {
        map->part_size = map->starts[1];
        free(map->starts);
        map->starts = nullptr;
        if (is_evenly_spaced(map))
            return as_strided(map);
    }
    if (are_contiguous(item, stride)) {
        map->kind = TRYST_TYPEMAP_BLOCKS;
        map->blocks = map->count;
        map->offset = item->offset;
        map->item = nullptr;
        tryst_typemap_free(item);
    }
    return map;
}

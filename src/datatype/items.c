/* Walks a typemap. Whole items take plain loops, and only the two ends of a run are searched for.
 * The depth of the recursion is that of the map. */
#include "blocks.h"
#include "typemap.h"

enum {
    FEW_BLOCKS = 16,
    /* Items of a few blocks are moved block by block, so many at a time: they stay in the nearest
     * cache from one block to the next, even if they all fall in a few of its sets. */
    TILE = 64
};

struct stream {
    char *bytes;
    bool packing;
};

static inline uintptr_t at(uintptr_t base, size_t index, ptrdiff_t stride)
{
    return base + index * (uintptr_t) stride;
}

static inline void move_bytes(struct stream *stream, uintptr_t address, size_t size)
{
    if (stream->packing)
        tryst_copy_small(stream->bytes, tryst_address(address), size);
    else
        tryst_copy_small(tryst_address(address), stream->bytes, size);
    stream->bytes += size;
}

static inline void move_blocks(struct stream stream, struct tryst_blocks blocks, size_t count,
                               size_t size, size_t spacing)
{
    if (stream.packing)
        tryst_blocks_pack(&blocks, count, size, stream.bytes, spacing);
    else
        tryst_blocks_unpack(&blocks, count, size, stream.bytes, spacing);
}

static inline size_t part_size(const struct tryst_typemap *map, size_t part)
{
    return map->starts ? map->starts[part + 1] - map->starts[part] : map->part_size;
}

static size_t part_at(const struct tryst_typemap *map, size_t offset)
{
    if (!map->starts)
        return offset / map->part_size;
    size_t low = 0;
    for (size_t high = map->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (map->starts[middle] <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static bool is_few_blocks(const struct tryst_typemap *map, size_t items)
{
    return map->count <= FEW_BLOCKS && map->count < items &&
           (map->kind == TRYST_TYPEMAP_BLOCKS ||
            (map->kind == TRYST_TYPEMAP_STRIDED && map->item->kind == TRYST_TYPEMAP_BLOCK)) &&
           map->size <= map->count * TRYST_LINE;
}

static void move_in_tiles(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                          ptrdiff_t stride, size_t items)
{
    for (size_t first = 0; first < items; first += TILE) {
        size_t count = tryst_min(TILE, items - first);
        struct stream column = *stream;
        for (size_t i = 0; i < map->count; i++) {
            size_t size = map->item ? map->item->size : part_size(map, i);
            uintptr_t block = map->item ? at(base, i, map->stride) + (uintptr_t) map->item->offset
                                        : base + (uintptr_t) map->offsets[i];
            move_blocks(column, (struct tryst_blocks){at(block, first, stride), stride, nullptr},
                        count, size, map->size);
            column.bytes += size;
        }
        stream->bytes += count * map->size;
    }
}

static void move_items(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                       ptrdiff_t stride, size_t items);
static void move_run(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                     ptrdiff_t stride, size_t offset, size_t size);

static void move_parts(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                       size_t first, size_t end)
{
    if (!map->item && !map->starts) {
        move_blocks(*stream, (struct tryst_blocks){base, 0, map->offsets + first}, end - first,
                    map->part_size, map->part_size);
        stream->bytes += (end - first) * map->part_size;
    } else if (!map->item) {
        struct stream own = *stream;
        const ptrdiff_t *offsets = map->offsets;
        const size_t *starts = map->starts;
        for (size_t i = first; i < end; i++)
            move_bytes(&own, base + (uintptr_t) offsets[i], starts[i + 1] - starts[i]);
        *stream = own;
    } else {
        for (size_t i = first; i < end; i++)
            move_items(stream, map->item, base + (uintptr_t) map->offsets[i], map->stride,
                       part_size(map, i) / map->item->size);
    }
}

static void move_items(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                       ptrdiff_t stride, size_t items)
{
    base += (uintptr_t) map->offset;
    if (map->kind == TRYST_TYPEMAP_BLOCK) {
        move_blocks(*stream, (struct tryst_blocks){base, stride, nullptr}, items, map->size,
                    map->size);
        stream->bytes += items * map->size;
    } else if (is_few_blocks(map, items)) {
        move_in_tiles(stream, map, base, stride, items);
    } else if (map->kind == TRYST_TYPEMAP_STRIDED) {
        for (size_t i = 0; i < items; i++)
            move_items(stream, map->item, at(base, i, stride), map->stride, map->count);
    } else {
        for (size_t i = 0; i < items; i++)
            move_parts(stream, map, at(base, i, stride), 0, map->count);
    }
}

static void move_within_part(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                             size_t part, size_t offset, size_t size)
{
    base += (uintptr_t) map->offsets[part];
    if (map->item)
        move_run(stream, map->item, base, map->stride, offset, size);
    else
        move_bytes(stream, base + offset, size);
}

static void move_within_item(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                             size_t offset, size_t size)
{
    base += (uintptr_t) map->offset;
    if (map->kind == TRYST_TYPEMAP_BLOCK) {
        move_bytes(stream, base + offset, size);
        return;
    }
    if (map->kind == TRYST_TYPEMAP_STRIDED) {
        move_run(stream, map->item, base, map->stride, offset, size);
        return;
    }
    size_t first = part_at(map, offset), last = part_at(map, offset + size - 1);
    size_t head = tryst_min(size, tryst_typemap_start(map, first + 1) - offset);
    move_within_part(stream, map, base, first, offset - tryst_typemap_start(map, first), head);
    if (last == first)
        return;
    move_parts(stream, map, base, first + 1, last);
    move_within_part(stream, map, base, last, 0, offset + size - tryst_typemap_start(map, last));
}

static void move_run(struct stream *stream, const struct tryst_typemap *map, uintptr_t base,
                     ptrdiff_t stride, size_t offset, size_t size)
{
    size_t item = offset / map->size, into = offset % map->size;
    if (into) {
        size_t head = tryst_min(size, map->size - into);
        move_within_item(stream, map, at(base, item++, stride), into, head);
        size -= head;
    }
    size_t whole = size / map->size, tail = size % map->size;
    if (whole)
        move_items(stream, map, at(base, item, stride), stride, whole);
    if (tail)
        move_within_item(stream, map, at(base, item + whole, stride), 0, tail);
}

void tryst_items_pack(struct tryst_items items, size_t offset, void *to, size_t size)
{
    if (size)
        move_run(&(struct stream){to, true}, items.map, (uintptr_t) items.base, items.stride,
                 offset, size);
}

void tryst_items_unpack(struct tryst_items items, size_t offset, const void *from, size_t size)
{
    if (size)
        move_run(&(struct stream){(char *) from, false}, items.map, (uintptr_t) items.base,
                 items.stride, offset, size);
}

size_t tryst_items_locate(struct tryst_items items, size_t offset, char **address)
{
    uintptr_t base = (uintptr_t) items.base;
    ptrdiff_t stride = items.stride;
    for (const struct tryst_typemap *map = items.map;; stride = map->stride, map = map->item) {
        size_t size = map->size;
        base = at(base, offset / size, stride) + (uintptr_t) map->offset;
        offset %= size;
        if (map->offsets) {
            size_t part = part_at(map, offset);
            base += (uintptr_t) map->offsets[part];
            offset -= tryst_typemap_start(map, part);
            size = part_size(map, part);
        }
        if (!map->item) {
            *address = tryst_address(base + offset);
            return size - offset;
        }
    }
}

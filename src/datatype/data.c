#include "data.h"

#include "blocks.h"

constexpr size_t STAGE_SIZE = 8 * TRYST_KIB;

/* Whether they differ in strides and offsets at most. */
static bool are_alike(const struct tryst_typemap *a, const struct tryst_typemap *b)
{
    return a->kind == b->kind && a->size == b->size &&
           (a->kind == TRYST_TYPEMAP_BLOCK ||
            (a->kind == TRYST_TYPEMAP_STRIDED && are_alike(a->item, b->item)));
}

static struct tryst_items parts_of(struct tryst_items items, uintptr_t item)
{
    return (struct tryst_items){items.map->item, tryst_address(item), items.map->stride};
}

static void copy_alike(struct tryst_items to, struct tryst_items from, size_t count)
{
    uintptr_t there = (uintptr_t) to.base + (uintptr_t) to.map->offset,
              here = (uintptr_t) from.base + (uintptr_t) from.map->offset;
    size_t size = to.map->size;
    bool are_blocks = to.map->kind == TRYST_TYPEMAP_BLOCK;
    for (; count; count--, there += (uintptr_t) to.stride, here += (uintptr_t) from.stride)
        if (are_blocks)
            tryst_copy_small(tryst_address(there), tryst_address(here), size);
        else
            copy_alike(parts_of(to, there), parts_of(from, here), to.map->count);
}

static void copy_through_stage(struct tryst_items to, struct tryst_items from, size_t size)
{
    alignas(TRYST_LINE) char stage[STAGE_SIZE];
    for (size_t done = 0; done < size; done += sizeof stage) {
        size_t piece = tryst_min(sizeof stage, size - done);
        tryst_items_pack(from, done, stage, piece);
        tryst_items_unpack(to, done, stage, piece);
    }
}

void tryst_data_copy(const struct tryst_data *to, const struct tryst_data *from, size_t size)
{
    const struct tryst_typemap *map = to->items.map;
    if (!map)
        tryst_data_pack(from, 0, to->items.base, size);
    else if (!from->items.map)
        tryst_items_unpack(to->items, 0, from->items.base, size);
    else if (are_alike(map, from->items.map) && size % map->size == 0)
        copy_alike(to->items, from->items, size / map->size);
    else
        copy_through_stage(to->items, from->items, size);
}

static void pack(struct tryst_buffer *buffer, size_t offset, void *to, size_t size)
{
    tryst_data_pack(buffer->state, buffer->first + offset, to, size);
}

static void unpack(struct tryst_buffer *buffer, size_t offset, const void *from, size_t size)
{
    tryst_data_unpack(buffer->state, buffer->first + offset, from, size);
}

static size_t locate(struct tryst_buffer *buffer, size_t offset, char **address)
{
    const struct tryst_data *data = buffer->state;
    return tryst_min(tryst_items_locate(data->items, buffer->first + offset, address),
                     buffer->size - offset);
}

struct tryst_buffer tryst_data_rest(struct tryst_data *data, size_t first)
{
    static const struct tryst_layout layout = {pack, unpack, locate};
    const struct tryst_typemap *map = data->items.map;
    if (!map)
        return tryst_buffer_contiguous(data->items.base + first, data->size - first);
    return (struct tryst_buffer){.layout = &layout,
                                 .base = data->items.base,
                                 .size = data->size - first,
                                 .first = first,
                                 .state = data,
                                 .block_size = map->size / map->blocks};
}

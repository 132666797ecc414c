#include "encoding.h"

#include "tryst/wire.h"

static struct tryst_wire_level level_of(const struct tryst_typemap *map)
{
    return (struct tryst_wire_level){map->kind,      map->size,   map->blocks, map->count,
                                     map->part_size, map->offset, map->stride};
}

static size_t offsets_size(struct tryst_wire_level level)
{
    return level.kind >= TRYST_TYPEMAP_BLOCKS ? level.count * sizeof(ptrdiff_t) : 0;
}

static size_t starts_size(struct tryst_wire_level level)
{
    return offsets_size(level) && !level.part_size ? (level.count + 1) * sizeof(size_t) : 0;
}

size_t tryst_typemap_encoded_size(const struct tryst_typemap *map)
{
    size_t size = 0;
    for (; map; map = map->item) {
        struct tryst_wire_level level = level_of(map);
        size += sizeof level + offsets_size(level) + starts_size(level);
    }
    return size;
}

static char *append(char *to, const void *from, size_t size)
{
    tryst_copy_small(to, from, size);
    return to + size;
}

void tryst_typemap_encode(const struct tryst_typemap *map, char *bytes)
{
    for (; map; map = map->item) {
        struct tryst_wire_level level = level_of(map);
        bytes = append(bytes, &level, sizeof level);
        bytes = append(bytes, map->offsets, offsets_size(level));
        bytes = append(bytes, map->starts, starts_size(level));
    }
}

static void *duplicate(const char *bytes, size_t size)
{
    return size ? memcpy(tryst_alloc(size), bytes, size) : nullptr;
}

struct tryst_typemap *tryst_typemap_decode(const char *bytes, size_t size)
{
    struct tryst_wire_level level;
    if (size < sizeof level)
        return nullptr;
    memcpy(&level, bytes, sizeof level);
    size_t offsets = offsets_size(level), used = sizeof level + offsets + starts_size(level);
    if (level.kind > TRYST_TYPEMAP_INDEXED || !level.size || !level.blocks ||
        (level.kind >= TRYST_TYPEMAP_BLOCKS && (!level.count || level.count > size)) || used > size)
        return nullptr;
    bool is_last = level.kind == TRYST_TYPEMAP_BLOCK || level.kind == TRYST_TYPEMAP_BLOCKS;
    struct tryst_typemap *item =
        is_last ? nullptr : tryst_typemap_decode(bytes + used, size - used);
    if (is_last ? used < size : !item)
        return nullptr;
    struct tryst_typemap map = {.kind = level.kind,
                                .size = level.size,
                                .blocks = level.blocks,
                                .offset = level.offset,
                                .count = level.count,
                                .stride = level.stride,
                                .item = item,
                                .offsets = duplicate(bytes + sizeof level, offsets),
                                .starts =
                                    duplicate(bytes + sizeof level + offsets, starts_size(level)),
                                .part_size = level.part_size};
    return duplicate((const char *) &map, sizeof map);
}

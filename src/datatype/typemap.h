/* Where the bytes of a datatype lie, in a form made for packing: a chain of levels, each of which
 * places items of the next, down to contiguous blocks. Levels that say the same in fewer are
 * merged, so that the loops that run are those that one would write by hand. */
#ifndef TRYST_TYPEMAP_H
#define TRYST_TYPEMAP_H

#include "tryst/util.h"

struct tryst_typemap {
    enum {
        TRYST_TYPEMAP_BLOCK,   /* contiguous */
        TRYST_TYPEMAP_STRIDED, /* `count` items, `stride` apart */
        TRYST_TYPEMAP_BLOCKS,  /* `count` parts at `offsets`, each contiguous */
        TRYST_TYPEMAP_INDEXED  /* `count` parts at `offsets`, each of items `stride` apart */
    } kind;
    size_t size;      /* of its data; never 0 */
    size_t blocks;    /* contiguous ones, at most */
    ptrdiff_t offset; /* of it all */
    size_t count;
    ptrdiff_t stride;
    struct tryst_typemap *item;
    ptrdiff_t *offsets;
    size_t *starts; /* in the data, of each part and of the end; NULL if all have `part_size` */
    size_t part_size;
};

/* These take the item over. A map of no data is NULL. */
struct tryst_typemap *tryst_typemap_block(size_t size);
struct tryst_typemap *tryst_typemap_strided(struct tryst_typemap *item, size_t count,
                                            ptrdiff_t stride);
/* Part i is lengths[i] items, or `length` if there is no such array. */
struct tryst_typemap *tryst_typemap_indexed(struct tryst_typemap *item, ptrdiff_t stride,
                                            size_t count, const ptrdiff_t *offsets,
                                            const ptrdiff_t *lengths, size_t length);
void tryst_typemap_free(struct tryst_typemap *map);

/* Items of one map in memory, as many as the offsets call for. Any byte may begin or end a run. */
struct tryst_items {
    const struct tryst_typemap *map;
    char *base; /* may be NULL, with addresses for offsets */
    ptrdiff_t stride;
};

void tryst_items_pack(struct tryst_items items, size_t offset, void *to, size_t size);
void tryst_items_unpack(struct tryst_items items, size_t offset, const void *from, size_t size);
/* Where the byte at the offset lies. Returns how many more of its block follow, itself included. */
size_t tryst_items_locate(struct tryst_items items, size_t offset, char **address);

static inline size_t tryst_typemap_start(const struct tryst_typemap *map, size_t part)
{
    return map->starts ? map->starts[part] : part * map->part_size;
}

#endif

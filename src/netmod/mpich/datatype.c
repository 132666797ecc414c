/* A type's typemap is made from MPICH's dataloop when it is first used, and kept until it is freed.
 */
#include "datatype.h"

#include "datatype/typemap.h"

static_assert(_Generic((MPI_Aint) 0, ptrdiff_t: true, default: false), "their arrays are shared");

/* By the number of a type's handle. */
static struct tryst_typemap **maps;
static size_t map_count;

static size_t number_of(const MPIR_Datatype *type)
{
    unsigned handle = (unsigned) type->handle;
    return HANDLE_GET_KIND(handle) == HANDLE_KIND_DIRECT
               ? HANDLE_INDEX(handle)
               : MPIR_DATATYPE_PREALLOC + (size_t) HANDLE_BLOCK(handle) * HANDLE_NUM_INDICES +
                     HANDLE_BLOCK_INDEX(handle);
}

static struct tryst_typemap *translate(const MPII_Dataloop *loop)
{
    const typeof(loop->loop_params) *parts = &loop->loop_params;
    bool is_leaf = loop->kind & MPII_DATALOOP_FINAL_MASK;
    size_t count = (size_t) parts->count;
    ptrdiff_t extent = is_leaf ? loop->el_size : loop->el_extent;
    struct tryst_typemap *item =
        is_leaf ? tryst_typemap_block((size_t) loop->el_size) : translate(parts->cm_t.dataloop);
    switch (loop->kind & MPII_DATALOOP_KIND_MASK) {
    case MPII_DATALOOP_KIND_CONTIG:
        return tryst_typemap_strided(item, count, extent);
    case MPII_DATALOOP_KIND_VECTOR:
        item = tryst_typemap_strided(item, (size_t) parts->v_t.blocksize, extent);
        return tryst_typemap_strided(item, count, parts->v_t.stride);
    case MPII_DATALOOP_KIND_BLOCKINDEXED:
        return tryst_typemap_indexed(item, extent, count, parts->bi_t.offset_array, nullptr,
                                     (size_t) parts->bi_t.blocksize);
    default: /* MPICH turns each struct into an indexed type */
        return tryst_typemap_indexed(item, extent, count, parts->i_t.offset_array,
                                     parts->i_t.blocksize_array, 0);
    }
}

static void make_room(size_t count)
{
    struct tryst_typemap **grown = tryst_alloc_zeroed(count * sizeof(struct tryst_typemap *));
    for (size_t i = 0; i < map_count; i++)
        grown[i] = maps[i];
    tryst_free(maps);
    maps = grown;
    map_count = count;
}

static const struct tryst_typemap *map_of(const MPIR_Datatype *type)
{
    size_t number = number_of(type);
    if (number >= map_count)
        make_room(2 * number + 1);
    if (!maps[number])
        maps[number] = translate(type->typerep.handle);
    TRYST_ASSERT(maps[number] && maps[number]->size == (size_t) type->size);
    return maps[number];
}

void tryst_datatype_forget(MPIR_Datatype *type)
{
    size_t number = number_of(type);
    if (number < map_count) {
        tryst_typemap_free(maps[number]);
        maps[number] = nullptr;
    }
}

void tryst_datatypes_forget(void)
{
    for (size_t i = 0; i < map_count; i++)
        tryst_typemap_free(maps[i]);
    tryst_free(maps);
    maps = nullptr;
    map_count = 0;
}

static struct tryst_items items_of(const struct tryst_buffer *buffer)
{
    const MPIR_Datatype *type = buffer->state;
    return (struct tryst_items){map_of(type), buffer->base, type->extent};
}

static void pack(struct tryst_buffer *buffer, size_t offset, void *to, size_t size)
{
    tryst_items_pack(items_of(buffer), buffer->first + offset, to, size);
}

static void unpack(struct tryst_buffer *buffer, size_t offset, const void *from, size_t size)
{
    tryst_items_unpack(items_of(buffer), buffer->first + offset, from, size);
}

static size_t locate(struct tryst_buffer *buffer, size_t offset, char **address)
{
    return tryst_min(tryst_items_locate(items_of(buffer), buffer->first + offset, address),
                     buffer->size - offset);
}

const struct tryst_layout tryst_datatype_layout = {pack, unpack, locate};

struct tryst_data tryst_derived_type_data(const void *base, MPI_Aint count, MPI_Datatype handle)
{
    MPIR_Datatype *type;
    MPIR_Datatype_get_ptr(handle, type);
    size_t size = (size_t) count * (size_t) type->size;
    if (type->is_contig || !size)
        return tryst_data_contiguous(MPIR_get_contig_ptr(base, type->true_lb), size);
    const struct tryst_typemap *map = map_of(type);
    if (map->kind == TRYST_TYPEMAP_BLOCK && (count == 1 || type->extent == type->size))
        return tryst_data_contiguous(MPIR_get_contig_ptr(base, map->offset), size);
    return (struct tryst_data){{map, (char *) base, type->extent}, size, type};
}

struct tryst_buffer tryst_derived_type_open(const void *base, MPI_Aint count, MPI_Datatype handle,
                                            size_t first, size_t size)
{
    struct tryst_data data = tryst_derived_type_data(base, count, handle);
    MPIR_Datatype *type = data.type;
    size = tryst_min(size, data.size - first);
    if (!type || !size)
        return tryst_buffer_contiguous(MPIR_get_contig_ptr(data.items.base, first), size);
    MPIR_Datatype_ptr_add_ref(type); /* the user may free it while the data is under way */
    return (struct tryst_buffer){.layout = &tryst_datatype_layout,
                                 .base = (char *) base,
                                 .size = size,
                                 .state = type,
                                 .first = first,
                                 .block_size = data.items.map->size / data.items.map->blocks};
}

void tryst_derived_type_close(struct tryst_buffer *buffer)
{
    MPIR_Datatype *type = buffer->state;
    *buffer = tryst_buffer_contiguous(nullptr, 0);
    MPIR_Datatype_ptr_release(type);
}

/* MPI_Pack comes without the global lock. The copying needs none, so threads can pack at once. */
MPI_Aint tryst_pack(const void *items, MPI_Aint count, MPI_Datatype type, MPI_Aint offset, void *to,
                    MPI_Aint size)
{
    TRYST_LOCK_OR(acquire, (void) 0);
    struct tryst_buffer buffer =
        tryst_datatype_open(items, count, type, (size_t) offset, (size_t) size);
    size_t moved = buffer.size;
    struct tryst_items all = buffer.layout ? items_of(&buffer) : (struct tryst_items){};
    tryst_datatype_close(&buffer);
    TRYST_LOCK_OR(release, (void) 0);
    if (all.map)
        tryst_items_pack(all, (size_t) offset, to, moved);
    else if (moved)
        memcpy(to, buffer.base, moved);
    return (MPI_Aint) moved;
}

MPI_Aint tryst_unpack(void *items, MPI_Aint count, MPI_Datatype type, MPI_Aint offset,
                      const void *from, MPI_Aint size)
{
    struct tryst_buffer buffer =
        tryst_datatype_open(items, count, type, (size_t) offset, (size_t) size);
    size_t moved = buffer.size;
    if (moved)
        tryst_buffer_unpack(&buffer, 0, from, moved);
    tryst_datatype_close(&buffer);
    return (MPI_Aint) moved;
}

/* An MPI datatype as a tryst_buffer, over MPICH's dataloop engine.
 *
 * The engine cannot stop inside a basic element, while a peer with another datatype may cut the
 * bytes anywhere. So the engine is asked only for whole grains, and an edge goes through a copy. */
#include "module.h"

/* A multiple of the size of every basic type. */
#define GRAIN (4 * sizeof(long double))

enum { BLOCKS_AT_ONCE = 32 };

struct cursor {
    MPIR_Datatype *type;
    MPIR_Segment *segment; /* keeps its place between calls */
    size_t first, total; /* of all the data, the offset of the buffer's first byte, and the size */
    /* The blocks last looked up: */
    struct iovec blocks[BLOCKS_AT_ONCE];
    int block, block_count;
    size_t block_offset;
};

static void transfer_grains(struct cursor *cursor, bool packing, size_t begin, size_t end,
                            char *bytes)
{
    MPI_Aint last = (MPI_Aint) end;
    if (packing)
        MPIR_Segment_pack(cursor->segment, (MPI_Aint) begin, &last, bytes);
    else
        MPIR_Segment_unpack(cursor->segment, (MPI_Aint) begin, &last, bytes);
}

static void transfer(struct cursor *cursor, bool packing, size_t offset, char *bytes, size_t size)
{
    size_t end = cursor->first + offset + size;
    for (size_t at = cursor->first + offset, part; at < end; at += part, bytes += part) {
        size_t grain = at - at % GRAIN, whole_end = end == cursor->total ? end : end - end % GRAIN;
        if (grain == at && whole_end > at) {
            part = whole_end - at;
            transfer_grains(cursor, packing, at, whole_end, bytes);
            continue;
        }
        _Alignas(max_align_t) char edge[GRAIN];
        size_t grain_end = tryst_min(grain + GRAIN, cursor->total);
        part = tryst_min(end, grain_end) - at;
        transfer_grains(cursor, true, grain, grain_end, edge);
        if (packing) {
            memcpy(bytes, edge + (at - grain), part);
        } else {
            memcpy(edge + (at - grain), bytes, part);
            transfer_grains(cursor, false, grain, grain_end, edge);
        }
    }
}

static void pack(struct tryst_buffer *buffer, size_t offset, void *to, size_t size)
{
    transfer(buffer->state, true, offset, to, size);
}

static void unpack(struct tryst_buffer *buffer, size_t offset, const void *from, size_t size)
{
    /* The engine is several times slower on misaligned elements, as UCX hands them over. */
    _Alignas(TRYST_LINE) char aligned[16 * TRYST_KIB];
    if (((uintptr_t) from - offset) % sizeof(double) == 0 || buffer->block_size > TRYST_LINE) {
        transfer(buffer->state, false, offset, (char *) from, size);
        return;
    }
    for (size_t done = 0, part; done < size; done += part) {
        char *start = aligned + (offset + done) % GRAIN;
        part = tryst_min(size - done, (size_t) (aligned + sizeof aligned - start));
        transfer(buffer->state, false, offset + done,
                 memcpy(start, (const char *) from + done, part), part);
    }
}

static void look_up_blocks(struct cursor *cursor, size_t offset)
{
    MPI_Aint last = (MPI_Aint) cursor->total;
    cursor->block = 0;
    cursor->block_count = BLOCKS_AT_ONCE;
    cursor->block_offset = offset;
    MPIR_Segment_to_iov(cursor->segment, (MPI_Aint) offset, &last, cursor->blocks,
                        &cursor->block_count);
}

static size_t locate(struct tryst_buffer *buffer, size_t offset, char **address)
{
    struct cursor *cursor = buffer->state;
    size_t at = cursor->first + offset;
    if (at < cursor->block_offset || !cursor->block_count)
        look_up_blocks(cursor, at - at % GRAIN);
    while (at >= cursor->block_offset + cursor->blocks[cursor->block].iov_len) {
        cursor->block_offset += cursor->blocks[cursor->block++].iov_len;
        if (cursor->block == cursor->block_count)
            look_up_blocks(cursor, tryst_max(cursor->block_offset, at - at % GRAIN));
    }
    const struct iovec *block = &cursor->blocks[cursor->block];
    *address = (char *) block->iov_base + (at - cursor->block_offset);
    return tryst_min(block->iov_len - (at - cursor->block_offset), buffer->size - offset);
}

static const struct tryst_layout layout = {pack, unpack, locate};

struct tryst_buffer tryst_datatype_open(const void *base, MPI_Aint count, MPI_Datatype handle,
                                        size_t first, size_t size)
{
    int contiguous;
    intptr_t total;
    MPIR_Datatype *type;
    MPI_Aint lower_bound;
    MPIDI_Datatype_get_info(count, handle, contiguous, total, type, lower_bound);
    size = tryst_min(size, (size_t) total - first);
    if (contiguous || !size)
        return tryst_buffer_contiguous(MPIR_get_contig_ptr(base, lower_bound + (MPI_Aint) first),
                                       size);

    struct cursor *cursor = tryst_alloc(sizeof *cursor);
    cursor->type = type;
    cursor->segment = MPIR_Segment_alloc(base, count, handle);
    cursor->first = first;
    cursor->total = (size_t) total;
    cursor->block_count = 0;
    cursor->block_offset = 0;
    if (!cursor->segment)
        tryst_fatal("out of memory for a datatype. Raise the limit, or run fewer ranks a node.");
    MPIR_Datatype_ptr_add_ref(type); /* the user may free it while the data is under way */
    return (struct tryst_buffer){
        .layout = &layout,
        .state = cursor,
        .size = size,
        .block_size = (size_t) (type->size / MPL_MAX(type->typerep.num_contig_blocks, 1))};
}

void tryst_datatype_close(struct tryst_buffer *buffer)
{
    if (buffer->layout != &layout)
        return;
    struct cursor *cursor = buffer->state;
    MPIR_Segment_free(cursor->segment);
    MPIR_Datatype_ptr_release(cursor->type);
    free(cursor);
    *buffer = tryst_buffer_contiguous(NULL, 0);
}

#include "strided.h"

#include "../check.h"

enum { GAP = 3 };

static size_t locate(struct tryst_buffer *buffer, size_t offset, char **address)
{
    CHECK(offset < buffer->size);
    *address = buffer->base + offset + offset / buffer->block_size * GAP;
    return tryst_min(buffer->block_size - offset % buffer->block_size, buffer->size - offset);
}

static void pack(struct tryst_buffer *buffer, size_t offset, void *to, size_t size)
{
    char *block;
    for (size_t done = 0, part; done < size; done += part) {
        part = tryst_min(locate(buffer, offset + done, &block), size - done);
        memcpy((char *) to + done, block, part);
    }
}

static void unpack(struct tryst_buffer *buffer, size_t offset, const void *from, size_t size)
{
    char *block;
    for (size_t done = 0, part; done < size; done += part) {
        part = tryst_min(locate(buffer, offset + done, &block), size - done);
        memcpy(block, (const char *) from + done, part);
    }
}

static const struct tryst_layout layout = {pack, unpack, locate};

static size_t extent(size_t size, size_t block_size)
{
    return tryst_max(1, size + (block_size ? size / block_size * GAP : 0));
}

struct tryst_buffer strided_open(size_t size, size_t block_size)
{
    return (struct tryst_buffer){.layout = block_size ? &layout : nullptr,
                                 .base = tryst_alloc_zeroed(extent(size, block_size)),
                                 .size = size,
                                 .block_size = block_size};
}

[[gnu::no_sanitize("address", "undefined")]] static void fill(struct tryst_buffer *buffer,
                                                              uint64_t seed, size_t size)
{
    char *block;
    for (size_t done = 0; done < size;)
        for (size_t left = tryst_min(tryst_buffer_locate(buffer, done, &block), size - done); left;
             left--)
            *block++ = (char) pattern(seed, done++);
}

void strided_fill(struct tryst_buffer *buffer, uint64_t seed)
{
    fill(buffer, seed, buffer->size);
}

bool strided_holds(struct tryst_buffer *buffer, uint64_t seed, size_t size)
{
    struct tryst_buffer expected = strided_open(buffer->size, buffer->block_size);
    fill(&expected, seed, size);
    bool same = !memcmp(expected.base, buffer->base, extent(buffer->size, buffer->block_size));
    strided_close(&expected);
    return same;
}

void strided_close(struct tryst_buffer *buffer)
{
    free(buffer->base);
    buffer->base = nullptr;
}

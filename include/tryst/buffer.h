/* A user's data, seen as a run of bytes whatever its layout in memory. */
#ifndef TRYST_BUFFER_H
#define TRYST_BUFFER_H

#include <string.h>

#include "tryst/util.h"

struct tryst_buffer;

struct tryst_layout {
    void (*pack)(struct tryst_buffer *buffer, size_t offset, void *to, size_t size);
    void (*unpack)(struct tryst_buffer *buffer, size_t offset, const void *from, size_t size);
    /* Where the byte at offset lies; returns how many follow it there. NULL in a buffer that can
     * only be unpacked into, once and in order. */
    size_t (*locate)(struct tryst_buffer *buffer, size_t offset, char **address);
};

struct tryst_buffer {
    const struct tryst_layout *layout; /* NULL if contiguous */
    char *base;
    size_t size;
    /* The layout's own: */
    void *state;
    size_t first;
    size_t block_size; /* the mean size of its contiguous parts */
};

static inline struct tryst_buffer tryst_buffer_contiguous(const void *base, size_t size)
{
    return (struct tryst_buffer) {.base = (char *) base, .size = size};
}

static inline void tryst_buffer_pack(struct tryst_buffer *buffer, size_t offset, void *to,
                                     size_t size)
{
    if (buffer->layout)
        buffer->layout->pack(buffer, offset, to, size);
    else
        memcpy(to, buffer->base + offset, size);
}

static inline void tryst_buffer_unpack(struct tryst_buffer *buffer, size_t offset, const void *from,
                                       size_t size)
{
    if (buffer->layout)
        buffer->layout->unpack(buffer, offset, from, size);
    else
        memcpy(buffer->base + offset, from, size);
}

/* Whether packing it takes single stores, each of which first fetches its line. */
static inline bool tryst_buffer_is_fine(const struct tryst_buffer *buffer)
{
    return buffer->layout && buffer->block_size < 4 * TRYST_KIB;
}

/* For another core to read. Fine-grained data is packed in the nearest cache first, and goes on
 * from there in whole lines. */
void tryst_buffer_pack_in_steps(struct tryst_buffer *buffer, size_t offset, void *to, size_t size,
                                bool past_cache);

static inline size_t tryst_buffer_locate(struct tryst_buffer *buffer, size_t offset, char **address)
{
    if (buffer->layout)
        return buffer->layout->locate(buffer, offset, address);
    *address = buffer->base + offset;
    return buffer->size - offset;
}

#endif

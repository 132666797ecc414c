/* Data in memory, contiguous or laid out by a typemap, and copies between two such. */
#ifndef TRYST_DATA_H
#define TRYST_DATA_H

#include "tryst/buffer.h"
#include "typemap.h"

struct tryst_data {
    struct tryst_items items; /* without a map, it is contiguous from the base */
    size_t size;
    void *type; /* whatever keeps the map alive; NULL if there is none */
};

static inline struct tryst_data tryst_data_contiguous(const void *base, size_t size)
{
    return (struct tryst_data) {{.base = (char *) base}, size, nullptr};
}

/* A word gets one store: another process may be polling it, and may change it at once. */
[[gnu::always_inline]] static inline void tryst_copy_once(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size)
        memmove(to, from, size);
}

static inline void tryst_data_pack(const struct tryst_data *data, size_t offset, void *to,
                                   size_t size)
{
    if (data->items.map)
        tryst_items_pack(data->items, offset, to, size);
    else
        tryst_copy_once(to, data->items.base + offset, size);
}

static inline void tryst_data_unpack(const struct tryst_data *data, size_t offset, const void *from,
                                     size_t size)
{
    if (data->items.map)
        tryst_items_unpack(data->items, offset, from, size);
    else
        tryst_copy_once(data->items.base + offset, from, size);
}

/* The first `size` bytes. */
void tryst_data_copy(const struct tryst_data *to, const struct tryst_data *from, size_t size);
/* The bytes from `first` on. The data must stay in place while the buffer is used. */
struct tryst_buffer tryst_data_rest(struct tryst_data *data, size_t first);

static inline struct tryst_buffer tryst_data_buffer(struct tryst_data *data)
{
    return tryst_data_rest(data, 0);
}

#endif

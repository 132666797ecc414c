/* The innermost loops of packing: many blocks of one size, each copied without a call. */
#ifndef TRYST_BLOCKS_H
#define TRYST_BLOCKS_H

#include "tryst/util.h"

/* Where block i lies: at base + offsets[i], or without those at base + i * stride. An address is a
 * number here, since MPI_BOTTOM is a null pointer. */
struct tryst_blocks {
    uintptr_t base;
    ptrdiff_t stride;
    const ptrdiff_t *offsets;
};

/* The packed blocks lie `spacing` apart. */
void tryst_blocks_pack(const struct tryst_blocks *blocks, size_t count, size_t size, char *to,
                       size_t spacing);
void tryst_blocks_unpack(const struct tryst_blocks *blocks, size_t count, size_t size,
                         const char *from, size_t spacing);

static inline char *tryst_address(uintptr_t number)
{
    return (char *) number; // NOLINT(performance-no-int-to-ptr)
}

#endif

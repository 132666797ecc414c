#include "blocks.h"

#define INLINE [[gnu::always_inline]] static inline

/* What a loop knows when it is compiled. */
struct loop {
    bool packing, indexed;
    size_t width; /* the blocks have from once to twice this size; 0 for any size */
    bool exact;   /* once */
};

INLINE void copy_block(struct loop loop, char *to, const char *from, size_t size)
{
    memcpy(to, from, loop.width ? loop.width : size);
    if (loop.width && !loop.exact)
        memcpy(to + size - loop.width, from + size - loop.width, loop.width);
}

INLINE void run(struct loop loop, struct tryst_blocks blocks, size_t count, size_t size,
                char *packed, size_t spacing)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, packed += spacing) {
        char *block =
            tryst_address(blocks.base + (uintptr_t) (loop.indexed ? blocks.offsets[i]
                                                                  : (ptrdiff_t) i * blocks.stride));
        copy_block(loop, loop.packing ? packed : block, loop.packing ? block : packed, size);
    }
}

INLINE void run_by_size(bool packing, bool indexed, struct tryst_blocks blocks, size_t count,
                        size_t size, char *packed, size_t spacing)
{
#define RUN(width, exact)                                                                          \
    run((struct loop){packing, indexed, width, exact}, blocks, count, size, packed, spacing)
#define RUN_IF_UNDER(limit)                                                                        \
    if (size < (limit))                                                                            \
    return size == (limit) / 2 ? RUN((limit) / 2, true) : RUN((limit) / 2, false)
    if (size == sizeof(double) && spacing == size) /* the compiler then moves two at a time */
        return run((struct loop){packing, indexed, sizeof(double), true}, blocks, count, size,
                   packed, sizeof(double));
    RUN_IF_UNDER(2);
    RUN_IF_UNDER(4);
    RUN_IF_UNDER(8);
    RUN_IF_UNDER(16);
    RUN_IF_UNDER(32);
    RUN_IF_UNDER(64);
    RUN_IF_UNDER(128);
    RUN(0, false);
}

void tryst_blocks_pack(const struct tryst_blocks *blocks, size_t count, size_t size, char *to,
                       size_t spacing)
{
    if (blocks->offsets)
        run_by_size(true, true, *blocks, count, size, to, spacing);
    else
        run_by_size(true, false, *blocks, count, size, to, spacing);
}

void tryst_blocks_unpack(const struct tryst_blocks *blocks, size_t count, size_t size,
                         const char *from, size_t spacing)
{
    if (blocks->offsets)
        run_by_size(false, true, *blocks, count, size, (char *) from, spacing);
    else
        run_by_size(false, false, *blocks, count, size, (char *) from, spacing);
}

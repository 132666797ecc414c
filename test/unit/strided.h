/* A tryst_buffer of equal blocks with gaps between them, allocated to its exact size. */
#ifndef TRYST_TEST_STRIDED_H
#define TRYST_TEST_STRIDED_H

#include "tryst/buffer.h"

/* A block size of 0 makes it contiguous. It starts as zeros. */
struct tryst_buffer strided_open(size_t size, size_t block_size);
void strided_fill(struct tryst_buffer *buffer, uint64_t seed);
/* Whether it holds `size` bytes of that pattern, and zeros everywhere else. */
bool strided_holds(struct tryst_buffer *buffer, uint64_t seed, size_t size);
void strided_close(struct tryst_buffer *buffer);

#endif

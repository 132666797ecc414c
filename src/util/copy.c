#include <string.h>

#include "tryst/buffer.h"

#ifdef __x86_64__
#include <immintrin.h>

[[gnu::target("avx512f")]] static void stream_avx512(char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i += sizeof(__m512i))
        _mm512_stream_si512((void *) (to + i), _mm512_loadu_si512(from + i));
}

static void stream_sse2(char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i += sizeof(__m128i))
        _mm_stream_si128((void *) (to + i), _mm_loadu_si128((const void *) (from + i)));
}

void tryst_copy_past_cache(void *to, const void *from, size_t size)
{
    size_t head = tryst_min(size, -(uintptr_t) to % TRYST_LINE);
    size_t lines = (size - head) & ~(TRYST_LINE - 1);
    char *target = (char *) to + head;
    const char *source = (const char *) from + head;

    memcpy(to, from, head);
    if (__builtin_cpu_supports("avx512f"))
        stream_avx512(target, source, lines);
    else
        stream_sse2(target, source, lines);
    memcpy(target + lines, source + lines, size - head - lines);
    _mm_sfence();
}
#else
void tryst_copy_past_cache(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
}
#endif

void tryst_buffer_pack_in_steps(struct tryst_buffer *buffer, size_t offset, void *to, size_t size,
                                bool past_cache)
{
    alignas(TRYST_LINE) char packed[16 * TRYST_KIB];
    for (size_t done = 0, part; done < size; done += part) {
        char *from = packed;
        if (tryst_buffer_is_fine(buffer)) {
            part = tryst_min(size - done, sizeof packed);
            tryst_buffer_pack(buffer, offset + done, packed, part);
        } else {
            part = tryst_min(size - done, tryst_buffer_locate(buffer, offset + done, &from));
        }
        if (past_cache)
            tryst_copy_past_cache((char *) to + done, from, part);
        else
            memcpy((char *) to + done, from, part);
    }
}

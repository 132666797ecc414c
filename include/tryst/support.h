/* What every layer needs: memory, time and a way to say what went wrong. */
#ifndef TRYST_SUPPORT_H
#define TRYST_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#define TRYST_KIB ((size_t) 1024)
#define TRYST_MIB (1024 * TRYST_KIB)
#define TRYST_LINE ((size_t) 64)
#define TRYST_MICROSECOND UINT64_C(1000)
#define TRYST_MILLISECOND (1000 * TRYST_MICROSECOND)
#define TRYST_SECOND (1000 * TRYST_MILLISECOND)

#define TRYST_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define TRYST_CONTAINER(pointer, type, member)                                                     \
    ((type *) (void *) ((char *) (pointer) -offsetof(type, member)))

/* Records why a call failed, for tryst_error(). Returns false, for the caller to pass on. */
bool tryst_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *tryst_error(void);

/* Ends the process, and so the job, where no caller could take an error. */
_Noreturn void tryst_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These never return NULL. Release with free(). */
void *tryst_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *tryst_alloc_zeroed(size_t size) __attribute__((malloc, returns_nonnull));
void *tryst_alloc_pages(size_t size) __attribute__((malloc, returns_nonnull));

uint64_t tryst_random(void);

/* Adds to a string, as far as there is room. */
void tryst_append(char *text, size_t room, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* A list is a string of distinct items with commas between. */
void tryst_list_add(char *list, size_t room, const char *item);
bool tryst_list_holds(const char *list, const char *item);

/* memcpy whose stores bypass the cache: faster when a distant core is the next to read them.
 * Later stores are ordered after it. */
void tryst_copy_past_cache(void *to, const void *from, size_t size);

/* memcpy without the call, for sizes that are mostly under a cache line. Takes NULL for size 0. */
static inline void tryst_copy_small(void *to, const void *from, size_t size)
{
    char *target = to;
    const char *source = from;
    if (size >= 32 && size <= 64) {
        memcpy(target, source, 32);
        memcpy(target + size - 32, source + size - 32, 32);
    } else if (size >= 8 && size <= 16) {
        memcpy(target, source, 8);
        memcpy(target + size - 8, source + size - 8, 8);
    } else if (size) {
        memcpy(target, source, size);
    }
}

static inline void tryst_prefetch_for_writing(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw %0"
            :
            : "m"(*(const char *) line)); /* the builtin only reads, unless -mprfchw */
#else
    __builtin_prefetch(line, 1);
#endif
}

/* Nanoseconds. */
static inline uint64_t tryst_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t) now.tv_sec * TRYST_SECOND + (uint64_t) now.tv_nsec;
}

static inline size_t tryst_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t tryst_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* The unit is a power of two. */
static inline size_t tryst_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

#endif

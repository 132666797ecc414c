/* What every layer needs: memory, time and a way to say what went wrong. */
#ifndef TRYST_UTIL_H
#define TRYST_UTIL_H

#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

constexpr size_t TRYST_KIB = 1024;
constexpr size_t TRYST_MIB = 1024 * TRYST_KIB;
constexpr size_t TRYST_LINE = 64;
constexpr uint64_t TRYST_MICROSECOND = 1000;
constexpr uint64_t TRYST_MILLISECOND = 1000 * TRYST_MICROSECOND;
constexpr uint64_t TRYST_SECOND = 1000 * TRYST_MILLISECOND;

#define TRYST_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define TRYST_CONTAINER(pointer, type, member)                                                     \
    ((type *) (void *) ((char *) (pointer) - offsetof(type, member)))

/* Records why a call failed, for tryst_error(). Returns false, for the caller to pass on. */
[[gnu::format(printf, 1, 2)]] bool tryst_fail(const char *format, ...);
const char *tryst_error(void);

/* For error codes, of steps that must all be taken. */
static inline void tryst_keep_first(int *error, int outcome)
{
    *error = *error ? *error : outcome;
}

/* Ends the process, and so the job, where no caller could take an error. */
[[noreturn, gnu::format(printf, 1, 2)]] void tryst_fatal(const char *format, ...);

/* If set, it calls this: some launchers do not end a job for the exit of one rank. */
extern void (*tryst_end_job)(void);

/* States an invariant. Test builds check it: see docs/architecture.md. */
#ifdef TRYST_ASSERTIONS
#define TRYST_ASSERT(condition)                                                                    \
    ((condition) ? (void) 0 : tryst_fatal("%s:%d: failed: %s", __FILE__, __LINE__, #condition))
#else
#define TRYST_ASSERT(condition) ((void) sizeof(!(condition)))
#endif

/* These never return NULL. Release with free(), or tryst_free() where MPICH's headers ban that. */
[[gnu::malloc, gnu::returns_nonnull]] void *tryst_alloc(size_t size);
[[gnu::malloc, gnu::returns_nonnull]] void *tryst_alloc_zeroed(size_t size);
[[gnu::malloc, gnu::returns_nonnull]] void *tryst_alloc_pages(size_t size);
[[gnu::malloc, gnu::returns_nonnull]] void *tryst_alloc_aligned(size_t size, size_t alignment);
void tryst_free(void *memory);

/* The ranks of a node that may run on a core of this rank's, and all the cores that they have. */
struct tryst_crowd {
    unsigned ranks, cores;
};

uint64_t tryst_random(void);

/* Sleeps if the word has that value, until it is woken or for less. Within one process. */
void tryst_futex_wait(_Atomic int *word, int value);
void tryst_futex_wake(_Atomic int *word);

/* Adds to a string, as far as there is room. */
[[gnu::format(printf, 3, 4)]] void tryst_append(char *text, size_t room, const char *format, ...);
/* A list is a string of distinct items with commas between. */
void tryst_list_add(char *list, size_t room, const char *item);
bool tryst_list_holds(const char *list, const char *item);
/* Whether the text is this word, in any case and with any spaces around it. */
bool tryst_is_word(const char *text, const char *word);
/* Reads a number of bytes, which may end in k, m or g. */
bool tryst_read_size(const char *text, size_t *size);
uint64_t tryst_hash(const char *text);
/* For tsearch, over structures that begin with a uint64_t. */
int tryst_compare_keys(const void *a, const void *b);

/* memcpy whose stores bypass the cache: faster when a distant core is the next to read them.
 * Later stores are ordered after it. */
void tryst_copy_past_cache(void *to, const void *from, size_t size);

/* For a size from once to twice the width. */
static inline void tryst_copy_both_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

/* memcpy without the call, for sizes that are mostly under a cache line. Takes NULL for size 0. */
[[gnu::always_inline]] static inline void tryst_copy_small(void *to, const void *from, size_t size)
{
    if (size >= 8 && size <= 16)
        tryst_copy_both_ends(to, from, size, 8);
    else if (size > 64)
        memcpy(to, from, size);
    else if (size > 32)
        tryst_copy_both_ends(to, from, size, 32);
    else if (size > 16)
        tryst_copy_both_ends(to, from, size, 16);
    else if (size >= 4)
        tryst_copy_both_ends(to, from, size, 4);
    else if (size >= 2)
        tryst_copy_both_ends(to, from, size, 2);
    else if (size)
        memcpy(to, from, 1);
}

/* Reading a word that was stored in halves would wait for all earlier stores. */
[[gnu::always_inline]] static inline uint64_t tryst_word_with(uint32_t first, uint32_t second)
{
    union {
        uint32_t halves[2];
        uint64_t whole;
    } word = {{first, second}};
    return word.whole;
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
static inline uint64_t tryst_read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t) now.tv_sec * TRYST_SECOND + (uint64_t) now.tv_nsec;
}

static inline uint64_t tryst_now(void)
{
    return tryst_read_clock(CLOCK_MONOTONIC);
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

/* Requests to the system that Tryst cannot go on without. */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tryst/util.h"

static void *obtained(void *memory, size_t size)
{
    if (!memory)
        tryst_fatal("out of memory for %zu bytes. Raise the limit, or run fewer ranks a node.",
                    size);
    return memory;
}

void *tryst_alloc(size_t size)
{
    return obtained(malloc(size), size);
}

void *tryst_alloc_zeroed(size_t size)
{
    return obtained(calloc(1, size), size);
}

void *tryst_alloc_aligned(size_t size, size_t alignment)
{
    return obtained(aligned_alloc(alignment, tryst_round_up(size, alignment)), size);
}

void *tryst_alloc_pages(size_t size)
{
    return tryst_alloc_aligned(size, 4 * TRYST_KIB);
}

void tryst_free(void *memory)
{
    free(memory);
}

uint64_t tryst_random(void)
{
    uint64_t value;
    while (getrandom(&value, sizeof value, 0) < 0)
        if (errno != EINTR)
            tryst_fatal("getrandom: %s. Allow that system call.", strerror(errno));
    return value;
}

void tryst_futex_wait(_Atomic int *word, int value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void tryst_futex_wake(_Atomic int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

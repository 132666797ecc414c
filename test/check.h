/* What all test programs share. */
#ifndef TRYST_TEST_CHECK_H
#define TRYST_TEST_CHECK_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* What was being tried, for the report of a failure. */
extern char check_context[256];
#define CONTEXT(...) snprintf(check_context, sizeof check_context, __VA_ARGS__)

[[noreturn]] void check_failed(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void) 0 : check_failed(__FILE__, __LINE__, #condition))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t) 1024)
#define MIB (1024 * KIB)

/* Never 0, and with no period that a misplaced piece could hide in. */
static inline unsigned char pattern(uint64_t seed, size_t offset)
{
    return (unsigned char) ((offset + seed * 0x51ED27) * UINT64_C(0x9E3779B97F4A7C15) >> 56 | 1);
}

/* A number below the bound, from a seeded sequence. */
static inline size_t draw(uint64_t *state, size_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t) (*state >> 24) % bound;
}

#endif

#include "reduction.h"

#ifdef __x86_64__
#define FOR_EACH_PROCESSOR [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define FOR_EACH_PROCESSOR
#endif

/* Or a result in the place of an operand would take the loop that is not vectorised. */
#ifdef __clang__
#define WITH_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define WITH_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/* One element is the commonest case, and should not pay for the choice among vector loops. */
#define KERNEL(name, type, expression)                                                             \
    static inline void name##_one(const char *left, const char *right, char *result)               \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, right, sizeof a);                                                               \
        memcpy(&b, left, sizeof b);                                                                \
        a = (type) (expression);                                                                   \
        memcpy(result, &a, sizeof a);                                                              \
    }                                                                                              \
    FOR_EACH_PROCESSOR static void name##_many(const char *left, const char *right, char *result,  \
                                               size_t size)                                        \
    {                                                                                              \
        WITH_INDEPENDENT_ITERATIONS                                                                \
        for (size_t i = 0; i < size / sizeof(type); i++)                                           \
            name##_one(left + i * sizeof(type), right + i * sizeof(type),                          \
                       result + i * sizeof(type));                                                 \
    }                                                                                              \
    static void name(const struct tryst_reduction *unused, const char *left, const char *right,    \
                     char *result, size_t size)                                                    \
    {                                                                                              \
        (void) unused;                                                                             \
        if (size == sizeof(type))                                                                  \
            name##_one(left, right, result);                                                       \
        else                                                                                       \
            name##_many(left, right, result, size);                                                \
    }

/* With a NaN, these give what MPICH's give. */
#define EXTREMES(name, type)                                                                       \
    KERNEL(min_##name, type, a < b ? a : b)                                                        \
    KERNEL(max_##name, type, a > b ? a : b)

/* Unsigned arithmetic serves the signed types too, and wraps. */
#define INTEGER(bits)                                                                              \
    KERNEL(sum_##bits, uint##bits##_t, a + b)                                                      \
    KERNEL(prod_##bits, uint##bits##_t, 1U * a * b)                                                \
    KERNEL(and_##bits, uint##bits##_t, (a) & (b))                                                  \
    KERNEL(or_##bits, uint##bits##_t, a | b)                                                       \
    KERNEL(xor_##bits, uint##bits##_t, a ^ b)                                                      \
    EXTREMES(int##bits, int##bits##_t)                                                             \
    EXTREMES(uint##bits, uint##bits##_t)

#define REAL(type)                                                                                 \
    KERNEL(sum_##type, type, a + b)                                                                \
    KERNEL(prod_##type, type, (a) * (b))                                                           \
    EXTREMES(type, type)

INTEGER(8)
INTEGER(16)
INTEGER(32)
INTEGER(64)
REAL(float)
REAL(double)

#define INTEGER_ROW(kind, bits)                                                                    \
    {nullptr,          sum_##bits, prod_##bits, min_##kind##bits,                                  \
     max_##kind##bits, and_##bits, or_##bits,   xor_##bits}

tryst_combine *const tryst_kernels[TRYST_SCALARS][TRYST_OPERATORS] = {
    [TRYST_SCALAR_INT8] = INTEGER_ROW(int, 8),
    [TRYST_SCALAR_INT16] = INTEGER_ROW(int, 16),
    [TRYST_SCALAR_INT32] = INTEGER_ROW(int, 32),
    [TRYST_SCALAR_INT64] = INTEGER_ROW(int, 64),
    [TRYST_SCALAR_UINT8] = INTEGER_ROW(uint, 8),
    [TRYST_SCALAR_UINT16] = INTEGER_ROW(uint, 16),
    [TRYST_SCALAR_UINT32] = INTEGER_ROW(uint, 32),
    [TRYST_SCALAR_UINT64] = INTEGER_ROW(uint, 64),
    [TRYST_SCALAR_FLOAT] = {nullptr, sum_float, prod_float, min_float, max_float},
    [TRYST_SCALAR_DOUBLE] = {nullptr, sum_double, prod_double, min_double, max_double},
    [TRYST_SCALAR_FLOAT_COMPLEX] = {[TRYST_SUM] = sum_float},
    [TRYST_SCALAR_DOUBLE_COMPLEX] = {[TRYST_SUM] = sum_double},
    [TRYST_SCALAR_BYTE] = {[TRYST_BAND] = and_8, or_8, xor_8},
};

#include "reduction.h"

#ifdef __x86_64__
#define FOR_EACH_PROCESSOR [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define FOR_EACH_PROCESSOR
#endif

/* One element is the commonest case, and should not pay for the choice among vector loops. */
#define KERNEL(name, type, result)                                                                 \
    static inline void name##_one(const char *operand, char *value)                                \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, value, sizeof a);                                                               \
        memcpy(&b, operand, sizeof b);                                                             \
        a = (type) (result);                                                                       \
        memcpy(value, &a, sizeof a);                                                               \
    }                                                                                              \
    FOR_EACH_PROCESSOR static void name##_many(const char *operand, char *values, size_t count)    \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            name##_one(operand + i * sizeof(type), values + i * sizeof(type));                     \
    }                                                                                              \
    static void name(const struct tryst_reduction *unused, const char *operand, char *values,      \
                     size_t size)                                                                  \
    {                                                                                              \
        (void) unused;                                                                             \
        if (size == sizeof(type))                                                                  \
            name##_one(operand, values);                                                           \
        else                                                                                       \
            name##_many(operand, values, size / sizeof(type));                                     \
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

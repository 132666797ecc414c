/* Elementwise operations on packed data. The common ones are vectorised here, with the
 * instructions picked when the library is loaded. */
#ifndef TRYST_REDUCTION_H
#define TRYST_REDUCTION_H

#include "tryst/util.h"

struct tryst_reduction;

/* The size is in bytes, of whole elements. Nothing need be aligned. The result may be in the place
 * of an operand. */
typedef void tryst_combine(const struct tryst_reduction *reduction, const char *left,
                           const char *right, char *result, size_t size);

enum tryst_effect {
    TRYST_COMBINE,
    TRYST_REPLACE,
    TRYST_NO_OP,
    TRYST_COMPARE_AND_SWAP /* of one element; the value to compare with follows the operand */
};

enum { TRYST_SWAP_MAX = 16 }; /* bytes */

struct tryst_reduction {
    uint8_t effect;
    uint8_t operation; /* this and the element are numbered by the caller, alike in all processes */
    bool is_scalar;    /* an element has no gaps in memory */
    uint32_t element;
    size_t element_size;
    tryst_combine *combine;
};

enum tryst_scalar {
    TRYST_NO_SCALAR,
    TRYST_SCALAR_INT8,
    TRYST_SCALAR_INT16,
    TRYST_SCALAR_INT32,
    TRYST_SCALAR_INT64,
    TRYST_SCALAR_UINT8,
    TRYST_SCALAR_UINT16,
    TRYST_SCALAR_UINT32,
    TRYST_SCALAR_UINT64,
    TRYST_SCALAR_FLOAT,
    TRYST_SCALAR_DOUBLE,
    TRYST_SCALAR_FLOAT_COMPLEX,
    TRYST_SCALAR_DOUBLE_COMPLEX,
    TRYST_SCALAR_BYTE,
    TRYST_SCALARS
};

enum tryst_operator {
    TRYST_NO_OPERATOR,
    TRYST_SUM,
    TRYST_PROD,
    TRYST_MIN,
    TRYST_MAX,
    TRYST_BAND,
    TRYST_BOR,
    TRYST_BXOR,
    TRYST_OPERATORS
};

/* NULL where there is none. These ignore their first argument. */
extern tryst_combine *const tryst_kernels[TRYST_SCALARS][TRYST_OPERATORS];

#endif

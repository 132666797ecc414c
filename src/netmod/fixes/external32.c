/* The portable representation: big-endian values of fixed sizes, with no padding. */
#include <float.h>

#include "signature.h"

/* MPICH's tables. */
MPI_Aint MPII_Typerep_get_basic_size_external32(MPI_Datatype el_type);
bool MPII_Typerep_basic_type_is_complex(MPI_Datatype el_type);
bool MPII_Typerep_basic_type_is_unsigned(MPI_Datatype el_type);

struct conversion {
    unsigned char *native, *external; /* both packed */
    bool packing;
};

static MPI_Aint basic_size(MPI_Datatype type)
{
    MPI_Aint listed = MPII_Typerep_get_basic_size_external32(type);
    return listed ? listed : tryst_type_size(type);
}

MPI_Aint tryst_external32_size(MPI_Datatype type)
{
    MPI_Count members = tryst_member_count(type);
    MPI_Aint size = members == 0 && tryst_type_size(type) > 0 ? basic_size(type) : 0;
    for (MPI_Count i = 0; i < members; i++) {
        struct member member = tryst_member(type, i);
        size += member.count * tryst_external32_size(member.type);
    }
    return size;
}

/* The place of the byte of that weight in a native value. */
static MPI_Aint place(MPI_Aint weight, MPI_Aint size)
{
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? weight : size - 1 - weight;
}

/* Only integers differ in size, and are then narrower outside. */
static void convert_value(unsigned char *native, MPI_Aint size, unsigned char *external,
                          MPI_Aint width, bool packing, bool is_signed)
{
    if (packing) {
        for (MPI_Aint i = 0; i < width; i++)
            external[width - 1 - i] = i < size ? native[place(i, size)] : 0;
    } else {
        unsigned char extension = is_signed && external[0] & 0x80 ? 0xff : 0;
        for (MPI_Aint i = 0; i < size; i++)
            native[place(i, size)] = i < width ? external[width - 1 - i] : extension;
    }
}

/* Outside it has quadruple precision, which x86's has not. */
static void convert_long_double(unsigned char *native, unsigned char *external, bool packing)
{
#if LDBL_MANT_DIG == 64
    __float128 quadruple = 0;
#else
    long double quadruple = 0;
#endif
    long double value = 0;
    if (packing) {
        memcpy(&value, native, sizeof value);
        quadruple = value;
    }
    convert_value((unsigned char *) &quadruple, sizeof quadruple, external, 16, packing, false);
    if (!packing) {
        value = (long double) quadruple;
        memcpy(native, &value, sizeof value);
    }
}

static void convert_basic(struct conversion *c, MPI_Datatype type, MPI_Count count)
{
    bool is_complex = MPII_Typerep_basic_type_is_complex(type) || type == MPI_COMPLEX ||
                      type == MPI_DOUBLE_COMPLEX;
    bool is_signed = !MPII_Typerep_basic_type_is_unsigned(type);
    bool is_long = type == MPI_LONG_DOUBLE || type == MPI_C_LONG_DOUBLE_COMPLEX ||
                   type == MPI_CXX_LONG_DOUBLE_COMPLEX;
    MPI_Aint parts = is_complex ? 2 : 1;
    MPI_Aint size = tryst_type_size(type) / parts, width = basic_size(type) / parts;
    unsigned char *native = c->native, *external = c->external;
    bool packing = c->packing;
    c->native += count * parts * size;
    c->external += count * parts * width;
    if (size == 1 && width == 1) {
        memcpy(packing ? external : native, packing ? native : external, count);
        return;
    }
    for (MPI_Count i = 0; i < count * parts; i++, native += size, external += width) {
        if (is_long)
            convert_long_double(native, external, packing);
        else
            convert_value(native, size, external, width, packing, is_signed);
    }
}

static void convert(struct conversion *c, MPI_Datatype type, MPI_Count count)
{
    MPI_Count members = tryst_member_count(type);
    if (members == 0 && tryst_type_size(type) > 0)
        convert_basic(c, tryst_public_type(type), count);
    MPI_Count at_once = members == 1 ? count : 1;
    for (MPI_Count done = 0; members > 0 && done < count; done += at_once)
        for (MPI_Count i = 0; i < members; i++) {
            struct member member = tryst_member(type, i);
            convert(c, member.type, at_once * member.count);
        }
}

int tryst_external32_convert(void *items, MPI_Aint count, MPI_Datatype type, void *stream,
                             MPI_Aint *position, int packing)
{
    MPI_Aint size = count * tryst_type_size(type), moved;
    if (size == 0)
        return MPI_SUCCESS;
    bool is_packed = HANDLE_IS_BUILTIN(type);
    unsigned char *packed = is_packed ? items : MPL_malloc(size, MPL_MEM_BUFFER);
    if (!packed)
        return MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__,
                                    MPI_ERR_NO_MEM, "**nomem", nullptr);
    int error = MPI_SUCCESS;
    if (packing && !is_packed)
        error = MPIR_Typerep_pack(items, count, type, 0, packed, size, &moved, 0);
    struct conversion c = {packed, (unsigned char *) stream + *position, packing};
    if (!error)
        convert(&c, type, count);
    *position = c.external - (unsigned char *) stream;
    if (!packing && !is_packed)
        error = MPIR_Typerep_unpack(packed, size, items, count, type, 0, &moved, 0);
    if (!is_packed)
        MPL_free(packed);
    return error;
}

#include "reductions.h"

#include "datatype.h"

uint8_t tryst_scalar_of_type[TRYST_TYPE_NUMBERS];

#define OPERATOR(name) [MPI_##name % TRYST_OP_NUMBERS] = TRYST_##name
const uint8_t tryst_operator_of_op[TRYST_OP_NUMBERS] = {
    OPERATOR(SUM),  OPERATOR(PROD), OPERATOR(MIN), OPERATOR(MAX),
    OPERATOR(BAND), OPERATOR(BOR),  OPERATOR(BXOR)};

/* The scalars of a family follow each other, each twice the size of the last. */
static void add_family(const MPI_Datatype *types, size_t count, enum tryst_scalar first,
                       enum tryst_scalar last, size_t first_size)
{
    for (size_t i = 0; i < count; i++) {
        MPI_Datatype type = types[i];
        TRYST_MAKE_INTERNAL(type);
        for (unsigned scalar = first; scalar <= last && HANDLE_IS_BUILTIN(type); scalar++)
            if (tryst_basic_size(1, type) == first_size << (scalar - first))
                tryst_scalar_of_type[(unsigned) type % TRYST_TYPE_NUMBERS] = (uint8_t) scalar;
    }
}

void tryst_reductions_init(void)
{
    static const MPI_Datatype signed_types[] = {
        MPI_SIGNED_CHAR, MPI_SHORT,    MPI_INT,      MPI_LONG,     MPI_LONG_LONG, MPI_INT8_T,
        MPI_INT16_T,     MPI_INT32_T,  MPI_INT64_T,  MPI_AINT,     MPI_OFFSET,    MPI_COUNT,
        MPI_INTEGER,     MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8};
    static const MPI_Datatype unsigned_types[] = {
        MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,     MPI_UNSIGNED,
        MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T,
        MPI_UINT16_T,      MPI_UINT32_T,           MPI_UINT64_T};
    static const MPI_Datatype real_types[] = {MPI_FLOAT, MPI_DOUBLE, MPI_REAL,
                                              MPI_REAL4, MPI_REAL8,  MPI_DOUBLE_PRECISION};
    static const MPI_Datatype complex_types[] = {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
                                                 MPI_COMPLEX,         MPI_COMPLEX8,
                                                 MPI_COMPLEX16,       MPI_DOUBLE_COMPLEX};
    enum tryst_scalar character = CHAR_MIN ? TRYST_SCALAR_INT8 : TRYST_SCALAR_UINT8;
    add_family(signed_types, TRYST_COUNT_OF(signed_types), TRYST_SCALAR_INT8, TRYST_SCALAR_INT64,
               1);
    add_family(unsigned_types, TRYST_COUNT_OF(unsigned_types), TRYST_SCALAR_UINT8,
               TRYST_SCALAR_UINT64, 1);
    add_family(real_types, TRYST_COUNT_OF(real_types), TRYST_SCALAR_FLOAT, TRYST_SCALAR_DOUBLE,
               sizeof(float));
    add_family(complex_types, TRYST_COUNT_OF(complex_types), TRYST_SCALAR_FLOAT_COMPLEX,
               TRYST_SCALAR_DOUBLE_COMPLEX, 2 * sizeof(float));
    add_family(&(MPI_Datatype){MPI_BYTE}, 1, TRYST_SCALAR_BYTE, TRYST_SCALAR_BYTE, 1);
    add_family(&(MPI_Datatype){MPI_CHAR}, 1, character, character, 1);
}

static MPI_Op op_of(const struct tryst_reduction *reduction)
{
    return MPI_MAX - MPI_MAX % TRYST_OP_NUMBERS + reduction->operation % TRYST_OP_NUMBERS;
}

/* MPICH's operations want elements that are aligned, and pairs with their padding. */
static void combine_by_mpich(const struct tryst_reduction *reduction, const char *operand,
                             char *values, size_t size)
{
    enum { ELEMENTS = 64, EXTENT_MAX = 2 * sizeof(long double) };
    alignas(max_align_t) char in[ELEMENTS * EXTENT_MAX], out[ELEMENTS * EXTENT_MAX];
    MPI_Datatype element = (MPI_Datatype) reduction->element;
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = tryst_min(size - done, ELEMENTS * reduction->element_size);
        MPI_Aint count = (MPI_Aint) (piece / reduction->element_size);
        struct tryst_data operands = tryst_datatype_data(in, count, element),
                          results = tryst_datatype_data(out, count, element);
        tryst_data_unpack(&operands, 0, operand + done, piece);
        tryst_data_unpack(&results, 0, values + done, piece);
        MPIR_Reduce_local(in, out, count, element, op_of(reduction));
        tryst_data_pack(&results, 0, values + done, piece);
    }
}

bool tryst_reduction_find(struct tryst_reduction *reduction)
{
    MPI_Datatype element = (MPI_Datatype) reduction->element;
    MPI_Op op = op_of(reduction);
    MPI_Aint size;
    if (!MPIR_DATATYPE_IS_PREDEFINED(element) || op < MPI_MAX || op > MPI_NO_OP)
        return false;
    *reduction = tryst_reduction_of(op, element);
    MPIR_Datatype_get_size_macro(element, size);
    reduction->element_size = (size_t) size;
    if (reduction->effect == TRYST_COMBINE && !reduction->combine && TRYST_OP_TAKES(op, element))
        reduction->combine = combine_by_mpich;
    return size && (reduction->effect != TRYST_COMBINE || reduction->combine);
}

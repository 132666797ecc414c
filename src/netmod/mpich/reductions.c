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

/* So many elements as a program's function expects them, with their gaps and alignment. */
struct laid_out {
    size_t element_size, count, size;
    MPI_Aint origin; /* of the first, within that size */
    bool is_dense;
};

enum { LAID_OUT_MAX = 16 * 1024, PADDING = 2 * TRYST_LINE };

static struct laid_out lay_out(MPI_Datatype type)
{
    MPI_Aint size, extent, lower_bound, true_extent;
    MPIR_Datatype_get_size_macro(type, size);
    MPIR_Datatype_get_extent_macro(type, extent);
    MPIR_Type_get_true_extent_impl(type, &lower_bound, &true_extent);
    size_t step = (size_t) labs(extent), span = tryst_max(step, (size_t) true_extent);
    size_t count = step && span < LAID_OUT_MAX ? LAID_OUT_MAX / span : 1;
    MPI_Aint lowest = lower_bound + MPL_MIN(0, (MPI_Aint) (count - 1) * extent);
    return (struct laid_out){(size_t) size, count,
                             tryst_round_up((count - 1) * step + span + PADDING, TRYST_LINE),
                             -(lowest & -(MPI_Aint) TRYST_LINE),
                             !lower_bound && !tryst_datatype_data(nullptr, 2, type).items.map};
}

size_t tryst_operation_room(MPI_Datatype type)
{
    return 2 * lay_out(type).size;
}

void tryst_operation_apply(struct tryst_operation operation, const char *left, const char *right,
                           char *result, size_t size)
{
    struct laid_out layout = lay_out(operation.type);
    if (!layout.element_size)
        return;
    size_t alignment = tryst_min(layout.element_size & -layout.element_size, alignof(max_align_t));
    if (layout.is_dense && result != left &&
        !(((uintptr_t) left | (uintptr_t) result) & (alignment - 1))) {
        if (result != right)
            memcpy(result, right, size);
        MPIR_Reduce_local(left, result, (MPI_Aint) (size / layout.element_size), operation.type,
                          operation.op);
        return;
    }
    char *in = MPIR_get_contig_ptr(operation.room, layout.origin),
         *out = MPIR_get_contig_ptr(in, layout.size);
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = tryst_min(size - done, layout.count * layout.element_size);
        MPI_Aint count = (MPI_Aint) (piece / layout.element_size);
        struct tryst_data operands = tryst_datatype_data(in, count, operation.type),
                          results = tryst_datatype_data(out, count, operation.type);
        tryst_data_unpack(&operands, 0, left + done, piece);
        tryst_data_unpack(&results, 0, right + done, piece);
        MPIR_Reduce_local(in, out, count, operation.type, operation.op);
        tryst_data_pack(&results, 0, result + done, piece);
    }
}

static void combine_by_mpich(const struct tryst_reduction *reduction, const char *left,
                             const char *right, char *result, size_t size)
{
    alignas(TRYST_LINE) char room[2 * (LAID_OUT_MAX + PADDING)];
    tryst_operation_apply(
        (struct tryst_operation){op_of(reduction), (MPI_Datatype) reduction->element, room}, left,
        right, result, size);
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

#include "signature.h"

MPI_Datatype tryst_internal_type(MPI_Datatype type)
{
#ifdef MPIR_DATATYPE_REPLACE_BUILTIN
    MPIR_DATATYPE_REPLACE_BUILTIN(type);
#endif
    return type;
}

MPI_Datatype tryst_public_type(MPI_Datatype type)
{
#ifdef MPIR_DATATYPE_GET_ORIG_BUILTIN
    if (HANDLE_IS_BUILTIN(type) && (type & MPIR_TYPE_INDEX_MASK))
        return MPIR_DATATYPE_GET_ORIG_BUILTIN(type);
#endif
    return type;
}

MPI_Count tryst_type_size(MPI_Datatype type)
{
    MPI_Count size;
    type = tryst_internal_type(type);
    MPIR_Datatype_get_size_macro(type, size);
    return size;
}

/* The two halves of a predefined pair, or NULL. */
static const MPI_Datatype *halves_of(MPI_Datatype type)
{
    static const MPI_Datatype pairs[][3] = {
        {MPI_2INT, MPI_INT, MPI_INT},
        {MPI_SHORT_INT, MPI_SHORT, MPI_INT},
        {MPI_LONG_INT, MPI_LONG, MPI_INT},
        {MPI_FLOAT_INT, MPI_FLOAT, MPI_INT},
        {MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT},
        {MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT},
        {MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER},
        {MPI_2REAL, MPI_REAL, MPI_REAL},
        {MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
    };
    type = tryst_public_type(type);
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (pairs[i][0] == type)
            return &pairs[i][1];
    return nullptr;
}

static MPIR_Datatype *object_of(MPI_Datatype type)
{
    MPIR_Datatype *object;
    MPIR_Datatype_get_ptr(type, object);
    return object;
}

MPI_Count tryst_member_count(MPI_Datatype type)
{
    if (halves_of(type))
        return 2;
    if (HANDLE_IS_BUILTIN(type) || tryst_type_size(type) == 0)
        return 0;
    return MPL_MAX(object_of(type)->contents->nr_types, 1);
}

struct member tryst_member(MPI_Datatype type, MPI_Count index)
{
    const MPI_Datatype *halves = halves_of(type);
    if (halves)
        return (struct member){halves[index], 1};
    MPIR_Datatype *object = object_of(type);
    MPIR_Datatype_contents *contents = object->contents;
    if (contents->nr_types == 0) /* from MPI_Type_create_f90_real and the like */
        return (struct member){object->basic_type, 1};
    int *ints;
    MPI_Aint *addresses, *counts;
    MPI_Datatype *types;
    MPIR_Datatype_access_contents(contents, &ints, &addresses, &counts, &types);
    MPI_Count count = 1;
    if (contents->combiner == MPI_COMBINER_STRUCT)
        count = contents->nr_counts ? counts[1 + index] : ints[1 + index];
    else if (contents->nr_types == 1)
        count = object->size / tryst_type_size(types[0]);
    return (struct member){types[index], count};
}

enum unit { BYTES, ELEMENTS };

static MPI_Count elements_of(MPI_Datatype type)
{
    MPI_Count members = tryst_member_count(type), sum = members == 0 && tryst_type_size(type) > 0;
    for (MPI_Count i = 0; i < members; i++) {
        struct member member = tryst_member(type, i);
        sum += member.count * elements_of(member.type);
    }
    return sum;
}

/* Takes whole elements from the items while `left`, in that unit, lasts, and adds them up in the
 * other unit. False if it ran out first. */
static bool take(struct member items, enum unit unit, MPI_Count *left, MPI_Count *sum)
{
    MPI_Count each[] = {[BYTES] = tryst_type_size(items.type),
                        [ELEMENTS] = elements_of(items.type)};
    if (each[unit] == 0)
        return true;
    MPI_Count whole = MPL_MIN(items.count, *left / each[unit]);
    *left -= whole * each[unit];
    *sum += whole * each[!unit];
    if (whole == items.count)
        return true;
    MPI_Count members = tryst_member_count(items.type);
    for (MPI_Count i = 0; i < members && take(tryst_member(items.type, i), unit, left, sum);)
        i++;
    return false;
}

MPI_Count tryst_elements_in(MPI_Datatype type, MPI_Count *bytes)
{
    MPI_Count elements = 0;
    take((struct member){type, *bytes}, BYTES, bytes, &elements);
    return elements;
}

MPI_Count tryst_bytes_of_elements(MPI_Datatype type, MPI_Count elements)
{
    MPI_Count bytes = 0;
    take((struct member){type, elements}, ELEMENTS, &elements, &bytes);
    return bytes;
}

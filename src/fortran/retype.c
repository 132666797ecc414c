/* Datatypes that find a section's data where it lies. */
#include <stdlib.h>

#include "shape.h"

/* The first `count` items, when each run holds `per_run` whole ones. They are some full slices
 * along the last dimension, then some along the one before, and so on down to part of a run. */
static MPI_Datatype regular_type(const struct shape *shape, MPI_Count per_run, MPI_Count count,
                                 MPI_Datatype item)
{
    MPI_Datatype slice, parts[CFI_MAX_RANK + 1] = {}, whole;
    MPI_Count places[CFI_MAX_RANK + 1], ones[CFI_MAX_RANK + 1];
    int first = CFI_MAX_RANK + 1;
    MPI_Count runs = count / per_run, runs_per_slice = 1;
    if (count % per_run) {
        PMPI_Type_contiguous_c(count % per_run, item, &parts[--first]);
        places[first] = tryst_shape_locate(shape, runs * shape->run);
    }
    PMPI_Type_contiguous_c(per_run, item, &slice);
    for (int i = 0; runs > 0; i++) {
        MPI_Count slices = i == shape->dimensions - 1 ? runs : runs % shape->length[i];
        runs -= slices;
        if (slices) {
            PMPI_Type_create_hvector_c(slices, 1, shape->stride[i], slice, &parts[--first]);
            places[first] = tryst_shape_locate(shape, runs * runs_per_slice * shape->run);
        }
        MPI_Datatype thinner = slice;
        PMPI_Type_create_hvector_c(shape->length[i], 1, shape->stride[i], thinner, &slice);
        PMPI_Type_free(&thinner);
        runs /= shape->length[i];
        runs_per_slice *= shape->length[i];
    }
    PMPI_Type_free(&slice);
    if (first >= CFI_MAX_RANK) /* a single part starts at the first element */
        return parts[CFI_MAX_RANK];
    for (int i = first; i <= CFI_MAX_RANK; i++)
        ones[i] = 1;
    PMPI_Type_create_struct_c(CFI_MAX_RANK + 1 - first, ones + first, places + first, parts + first,
                              &whole);
    for (int i = first; i <= CFI_MAX_RANK; i++)
        PMPI_Type_free(&parts[i]);
    return whole;
}

/* The one predefined type that the datatype of an accumulation is built from. */
static MPI_Datatype basic_type(MPI_Datatype type)
{
    MPI_Count ints, addresses, counts, types;
    int combiner;
    PMPI_Type_get_envelope_c(type, &ints, &addresses, &counts, &types, &combiner);
    if (types == 0 || combiner == MPI_COMBINER_VALUE_INDEX)
        return type;
    MPI_Count *numbers = malloc((ints + addresses + counts + types) * sizeof *numbers);
    if (!numbers)
        return MPI_DATATYPE_NULL;
    MPI_Datatype *members = (MPI_Datatype *) (numbers + counts + addresses + ints);
    PMPI_Type_get_contents_c(type, ints, addresses, counts, types,
                             (int *) (numbers + counts + addresses),
                             (MPI_Aint *) (numbers + counts), numbers, members);
    MPI_Datatype basic = MPI_DATATYPE_NULL;
    for (MPI_Count i = 0; i < types; i++) {
        MPI_Count size;
        PMPI_Type_size_c(members[i], &size);
        MPI_Datatype found = basic_type(members[i]);
        if (size > 0)
            basic = found;
        if (found != members[i])
            PMPI_Type_free(&members[i]);
    }
    free(numbers);
    return basic;
}

struct blocks {
    MPI_Count count, *lengths, *places;
};

/* Cuts the pieces where the runs end. False if that cuts a unit in two. */
static bool cut(const struct shape *shape, const MPIX_Iov *pieces, MPI_Count piece_count,
                MPI_Count unit_size, struct blocks *blocks)
{
    for (MPI_Count i = 0; i < piece_count; i++) {
        MPI_Count offset = (MPI_Aint) pieces[i].iov_base, end = offset + pieces[i].iov_len;
        while (offset < end) {
            MPI_Count length = shape->run - offset % shape->run;
            length = length < end - offset ? length : end - offset;
            if (length % unit_size)
                return false;
            blocks->lengths[blocks->count] = length / unit_size;
            blocks->places[blocks->count++] = tryst_shape_locate(shape, offset);
            offset += length;
        }
    }
    return true;
}

/* Any items, as a list of blocks of units. */
static MPI_Datatype listed_type(struct tryst_sections *call, const struct shape *shape,
                                MPI_Count count, MPI_Datatype item, MPI_Datatype unit)
{
    MPI_Datatype items, listed = MPI_DATATYPE_NULL;
    MPI_Count size, unit_size, piece_count;
    PMPI_Type_contiguous_c(count, item, &items);
    PMPI_Type_commit(&items);
    PMPI_Type_size_c(items, &size);
    PMPIX_Type_iov_len(items, size, &piece_count, &size);
    MPI_Count most = 2 * piece_count + size / shape->run;
    MPIX_Iov *pieces = malloc(piece_count * sizeof *pieces);
    struct blocks blocks = {0, malloc(most * sizeof(MPI_Count)), malloc(most * sizeof(MPI_Count))};
    if (pieces && blocks.lengths && blocks.places && unit != MPI_DATATYPE_NULL) {
        PMPIX_Type_iov(items, 0, pieces, piece_count, &piece_count);
        PMPI_Type_size_c(unit, &unit_size);
        if (cut(shape, pieces, piece_count, unit_size, &blocks))
            PMPI_Type_create_hindexed_c(blocks.count, blocks.lengths, blocks.places, unit, &listed);
        else
            tryst_section_refuse(call, MPI_ERR_TYPE,
                                 "A value to accumulate lies across a gap of the array section");
    } else {
        tryst_section_refuse(call, MPI_ERR_NO_MEM, "No memory to describe the array section");
    }
    free(pieces);
    free(blocks.lengths);
    free(blocks.places);
    PMPI_Type_free(&items);
    return listed;
}

bool tryst_section_retype(struct tryst_sections *call, const CFI_cdesc_t *section, MPI_Count count,
                          MPI_Datatype *type, bool accumulating)
{
    struct shape shape = tryst_shape_of(section);
    if (shape.dimensions == 0 || tryst_items_fit(count, *type, shape.run) ||
        !tryst_section_holds(call, section, count, *type))
        return false;
    MPI_Count lower, extent;
    PMPI_Type_get_extent_c(*type, &lower, &extent);
    MPI_Datatype made;
    if (extent > 0 && shape.run % extent == 0 && tryst_items_fit(1, *type, extent))
        made = regular_type(&shape, shape.run / extent, count, *type);
    else
        made = listed_type(call, &shape, count, *type, accumulating ? basic_type(*type) : MPI_BYTE);
    if (made == MPI_DATATYPE_NULL)
        return false;
    PMPI_Type_commit(&made);
    *type = call->types[call->type_count++] = made;
    return true;
}

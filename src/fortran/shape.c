#include "shape.h"

#include <stdckdint.h>

struct shape tryst_shape_of(const CFI_cdesc_t *section)
{
    struct shape shape = {.run = (MPI_Count) section->elem_len};
    shape.size = shape.run;
    for (int i = 0; i < section->rank; i++) {
        MPI_Count length = section->dim[i].extent, stride = section->dim[i].sm;
        if (length <= 0 || shape.run == 0) /* empty, or of assumed size */
            return (struct shape){};
        shape.size *= length;
        if (shape.dimensions == 0 && stride == shape.run) {
            shape.run *= length;
        } else if (length > 1) {
            shape.length[shape.dimensions] = length;
            shape.stride[shape.dimensions++] = stride;
        }
    }
    return shape;
}

MPI_Count tryst_shape_locate(const struct shape *shape, MPI_Count offset)
{
    MPI_Count place = offset % shape->run, runs = offset / shape->run;
    for (int i = 0; i < shape->dimensions; i++) {
        place += runs % shape->length[i] * shape->stride[i];
        runs /= shape->length[i];
    }
    return place;
}

bool tryst_items_fit(MPI_Count count, MPI_Datatype type, MPI_Count bytes)
{
    if (count <= 0 || type == MPI_DATATYPE_NULL) /* the call itself judges these */
        return true;
    MPI_Count lower, extent, first, span, last;
    PMPI_Type_get_extent_c(type, &lower, &extent);
    PMPI_Type_get_true_extent_c(type, &first, &span);
    if (ckd_mul(&last, count - 1, extent))
        return false;
    return span == 0 ||
           (first + (last < 0 ? last : 0) >= 0 && (last > 0 ? last : 0) <= bytes - first - span);
}

void tryst_section_refuse(struct tryst_sections *call, int class, const char *reason)
{
    if (call->error)
        return;
    PMPI_Add_error_code(class, &call->error);
    PMPI_Add_error_string(call->error, reason);
}

bool tryst_section_holds(struct tryst_sections *call, const CFI_cdesc_t *section, MPI_Count count,
                         MPI_Datatype type)
{
    struct shape shape = tryst_shape_of(section);
    if (shape.dimensions == 0 || tryst_items_fit(count, type, shape.size))
        return true;
    tryst_section_refuse(call, MPI_ERR_COUNT,
                         "The count and the datatype reach outside the array section");
    return false;
}

void tryst_section_must_be_whole(struct tryst_sections *call, const CFI_cdesc_t *section,
                                 MPI_Count count, MPI_Datatype type)
{
    struct shape shape = tryst_shape_of(section);
    if (shape.dimensions > 0 && !tryst_items_fit(count, type, shape.run))
        tryst_section_refuse(call, MPI_ERR_BUFFER,
                             "This call needs contiguous memory, and the array section has gaps");
}

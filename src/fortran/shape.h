/* Where the bytes of an array section lie. */
#ifndef TRYST_FORTRAN_SHAPE_H
#define TRYST_FORTRAN_SHAPE_H

#include "sections.h"

/* Runs of adjacent bytes, along each dimension in turn. With no dimensions, it has no gaps. */
struct shape {
    MPI_Count run, size; /* in bytes */
    int dimensions;
    MPI_Count length[CFI_MAX_RANK], stride[CFI_MAX_RANK];
};

struct shape tryst_shape_of(const CFI_cdesc_t *section);
/* From the first element, to the byte that would have this offset if there were no gaps. */
MPI_Count tryst_shape_locate(const struct shape *shape, MPI_Count offset);
/* Whether the items lie within that many bytes from the buffer's start. */
bool tryst_items_fit(MPI_Count count, MPI_Datatype type, MPI_Count bytes);
void tryst_section_refuse(struct tryst_sections *call, int class, const char *reason);

#endif

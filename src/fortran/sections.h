/* Array sections with strides, as buffers of mpi_f08. MPI is to behave as if the section's elements
 * lay side by side. Messages and one-sided calls get a datatype that finds them where they are
 * (retype.c). Collectives, packing and I/O, which one datatype cannot serve, get a copy (stage.c).
 * The wrappers that MPICH generates call this: see maint/patches/fixes/array-sections.patch. */
#ifndef TRYST_FORTRAN_SECTIONS_H
#define TRYST_FORTRAN_SECTIONS_H

#include <ISO_Fortran_binding.h>
#include <mpi.h>

/* What one call has made for its buffers. It starts as zeros. */
struct tryst_sections {
    int error; /* if set, the call is not to be made */
    int type_count;
    MPI_Datatype types[2];
    struct tryst_copy *copies;
};

/* Whether that much data lies within the section. If not, the call fails. */
bool tryst_section_holds(struct tryst_sections *call, const CFI_cdesc_t *section, MPI_Count count,
                         MPI_Datatype type);
/* For memory that MPI keeps by its address. */
void tryst_section_must_be_whole(struct tryst_sections *call, const CFI_cdesc_t *section,
                                 MPI_Count count, MPI_Datatype type);
/* Whether it replaced the datatype, by one that stands for all `count` items. */
bool tryst_section_retype(struct tryst_sections *call, const CFI_cdesc_t *section, MPI_Count count,
                          MPI_Datatype *type, bool accumulating);
/* Replaces the address by that of a copy, if the section has gaps. */
void tryst_section_stage(struct tryst_sections *call, const CFI_cdesc_t *section, void **address,
                         bool written);
/* After the call. The request is NULL if it blocked or failed. */
void tryst_sections_close(struct tryst_sections *call, const MPI_Request *request, bool persistent);

/* How many datatypes MPI_Alltoallw takes, or MPI_Neighbor_alltoallw on any topology. */
int tryst_peer_count(MPI_Comm comm, int *count);
int tryst_indegree(MPI_Comm comm, int *count);
int tryst_outdegree(MPI_Comm comm, int *count);

#endif

/* What follows from a datatype's sequence of basic types, which the dataloop engine does not keep.
 */
#ifndef TRYST_DATATYPE_SIGNATURE_H
#define TRYST_DATATYPE_SIGNATURE_H

#include "netmod/mpich/mpich.h"

/* A signature is its members' signatures in order, each repeated. */
struct member {
    MPI_Datatype type;
    MPI_Count count;
};

/* A basic type has none. */
MPI_Count tryst_member_count(MPI_Datatype type);
struct member tryst_member(MPI_Datatype type, MPI_Count index);
MPI_Count tryst_type_size(MPI_Datatype type);
/* From 5.0, MPICH has a second handle for each basic type. */
MPI_Datatype tryst_internal_type(MPI_Datatype type);
MPI_Datatype tryst_public_type(MPI_Datatype type);

#endif

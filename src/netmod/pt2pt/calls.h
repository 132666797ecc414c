/* The calls that programs make most, without MPICH's binding, whose checks cost as much as a short
 * message. Each takes the arguments that are plainly right, and leaves all others to its PMPI twin,
 * which names what is wrong with them or comes back through tryst_hooks. */
#ifndef TRYST_NETMOD_CALLS_H
#define TRYST_NETMOD_CALLS_H

#include "netmod/mpich/request.h"

/* They take the place of MPICH's weak symbols in the shared library. In a static one they would
 * clash with those of a profiling tool. */
#if defined(PIC) && defined(USE_WEAK_SYMBOLS) && !defined(ENABLE_QMPI)
#define TRYST_EXPORTS_CALLS
#endif

typeof(MPI_Send) tryst_mpi_send;
typeof(MPI_Ssend) tryst_mpi_ssend;
typeof(MPI_Isend) tryst_mpi_isend;
typeof(MPI_Recv) tryst_mpi_recv;
typeof(MPI_Irecv) tryst_mpi_irecv;
typeof(MPI_Sendrecv) tryst_mpi_sendrecv;
typeof(MPI_Probe) tryst_mpi_probe;
typeof(MPI_Start) tryst_mpi_start;
typeof(MPI_Wait) tryst_mpi_wait;
typeof(MPI_Waitall) tryst_mpi_waitall;
typeof(MPI_Test) tryst_mpi_test;

/* NULL unless it is in use and not revoked. */
static inline MPIR_Comm *tryst_plain_comm(MPI_Comm handle)
{
    MPIR_Comm *comm = nullptr;
    if (unlikely(!tryst_is_running()))
        return nullptr;
    if (handle == MPI_COMM_WORLD)
        comm = MPIR_Comm_builtin;
    else if (HANDLE_GET_MPI_KIND(handle) == MPIR_COMM && !HANDLE_IS_BUILTIN(handle))
        MPIR_Comm_get_ptr(handle, comm);
    return comm && MPIR_Object_get_ref(comm) > 0 && !comm->revoked ? comm : nullptr;
}

/* What MPICH calls a predefined type inside; MPI_DATATYPE_NULL for all else. */
static inline MPI_Datatype tryst_plain_type(const void *data, int count, MPI_Datatype type)
{
    if (((unsigned) type ^ (unsigned) MPI_BYTE) >> HANDLE_MPI_KIND_SHIFT || count < 0 ||
        (!data && count))
        return MPI_DATATYPE_NULL;
    TRYST_MAKE_INTERNAL(type);
    return type;
}

static inline bool tryst_is_plain_destination(const MPIR_Comm *comm, int rank, int tag)
{
    return (unsigned) rank < (unsigned) comm->remote_size &&
           (unsigned) tag <= (unsigned) MPIR_Process.attrs.tag_ub;
}

static inline bool tryst_is_plain_source(const MPIR_Comm *comm, int rank, int tag)
{
    return tryst_is_plain_destination(comm, rank == MPI_ANY_SOURCE ? 0 : rank,
                                      tag == MPI_ANY_TAG ? 0 : tag);
}

static inline void tryst_call_enter(void)
{
    TRYST_LOCK_OR(acquire, (void) 0);
}

/* Adds the name of the call. */
int tryst_call_error(const char *name, int mpi_errno);
/* Calls the communicator's error handler. */
int tryst_call_fail(MPIR_Comm *comm, const char *name, int mpi_errno);

static inline int tryst_call_leave(MPIR_Comm *comm, const char *name, int mpi_errno)
{
    if (unlikely(mpi_errno))
        mpi_errno = tryst_call_fail(comm, name, mpi_errno);
    TRYST_LOCK_OR(release, (void) 0);
    return mpi_errno;
}

#endif

#include "calls.h"

int tryst_call_error(const char *name, int mpi_errno)
{
    return MPIR_Err_create_code(mpi_errno, MPIR_ERR_RECOVERABLE, name, __LINE__, MPI_ERR_OTHER,
                                "**fail", "**fail %s", "the call failed");
}

int tryst_call_fail(MPIR_Comm *comm, const char *name, int mpi_errno)
{
    return MPIR_Err_return_comm(comm, name, tryst_call_error(name, mpi_errno));
}

#include "errors.h"

int tryst_deferred_error;

int tryst_mpi_error(int error_class)
{
    char text[600];
    snprintf(text, sizeof text, "Tryst: %s", tryst_error());
    return MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__, error_class,
                                "**fail", "**fail %s", text);
}

int tryst_revoked_error(void)
{
    tryst_fail(TRYST_REVOKED);
    return tryst_mpi_error(MPIX_ERR_REVOKED);
}

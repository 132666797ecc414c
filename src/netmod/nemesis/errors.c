#include "module.h"

int tryst_mpi_error(int error_class)
{
    char text[600];
    snprintf(text, sizeof text, "Tryst: %s", tryst_error());
    return MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__, error_class,
                                "**fail", "**fail %s", text);
}

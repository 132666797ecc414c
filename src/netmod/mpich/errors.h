/* Tryst's failures as MPI's error codes. */
#ifndef TRYST_NETMOD_ERRORS_H
#define TRYST_NETMOD_ERRORS_H

#include "mpich.h"
#include "tryst/util.h"

/* An MPI error code that carries tryst_error(). */
int tryst_mpi_error(int error_class);

#define TRYST_REVOKED "the communicator was revoked"
int tryst_revoked_error(void);

/* The first error of a callback, which has nobody to return it to. The next progress call does. */
extern int tryst_deferred_error;

static inline void tryst_defer_error(int mpi_errno)
{
    if (mpi_errno && !tryst_deferred_error)
        tryst_deferred_error = mpi_errno;
}

static inline int tryst_take_deferred_error(void)
{
    int mpi_errno = tryst_deferred_error;
    tryst_deferred_error = MPI_SUCCESS;
    return mpi_errno;
}

#endif

#ifndef TRYST_TEST_FILES_H
#define TRYST_TEST_FILES_H

#include "harness.h"

/* Empty, and gone when it is closed. Its errors are fatal. */
MPI_File scratch_file(MPI_Comm comm, MPI_Info info);

#endif

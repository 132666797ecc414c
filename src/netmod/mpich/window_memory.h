/* The memory of windows, Tryst's and ch3's alike, and of MPI_Alloc_mem.
 *
 * A rank that fails takes every collective step all the same, so that all return an error. */
#ifndef TRYST_NETMOD_WINDOW_MEMORY_H
#define TRYST_NETMOD_WINDOW_MEMORY_H

#include "errors.h"

/* Collective: a block of zeros that the node shares. NULL on failure. */
void *tryst_node_share(MPIR_Comm *node, size_t size, size_t alignment, int *mpi_errno);
void tryst_node_release(void *block, size_t size);
/* In place. */
int tryst_gather_entries(void *table, size_t entry_size, MPIR_Comm *comm);
/* For the others of a rank that could not make its part. */
int tryst_member_has_failed(int rank);

/* Collective: sets the base, and the shm_ fields if the node shares the memory. */
int tryst_window_memory_allocate(MPIR_Win *window, MPIR_Info *info);
/* It leaves the caller to free the base, unless `shm_allocated` is set. */
void tryst_window_memory_free(MPIR_Win *window);

#endif

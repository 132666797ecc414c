/* MPI's receives. For tryst_hooks. */
#ifndef TRYST_NETMOD_RECV_H
#define TRYST_NETMOD_RECV_H

#include "netmod/mpich/mpich.h"

int tryst_recv(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
               int attributes, MPI_Status *status, MPIR_Request **request);
int tryst_irecv(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
                int attributes, MPIR_Request **request);
int tryst_imrecv(void *data, MPI_Aint count, MPI_Datatype type, MPIR_Request *message,
                 MPIR_Request **request);

#endif

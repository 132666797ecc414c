/* The limit on requests. Past it there are handles left for MPI's own, so the program can go on. */
#include "netmod/mpich/errors.h"

bool tryst_too_many_unexpected;

int tryst_refuse_request(void)
{
    tryst_too_many_unexpected = false;
    tryst_fail("the limit of %d requests and unexpected messages is reached. Complete or receive "
               "some first",
               TRYST_REQUESTS_MAX);
    return tryst_mpi_error(MPI_ERR_OTHER);
}

void tryst_out_of_requests(void)
{
    tryst_fatal("out of memory or handles after %d requests and unexpected messages (the limit is "
                "%d). Raise the limit on memory, or complete or receive some first.",
                MPIR_Request_mem[0].num_allocated, TRYST_REQUESTS_MAX);
}

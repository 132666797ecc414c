/* tryst-bench --check: tries a cluster, and reports what fails or is slow. All of it is plain MPI.
 */
#ifndef TRYST_BENCH_CHECK_H
#define TRYST_BENCH_CHECK_H

#include <mpi.h>

/* Starts and ends MPI itself. Returns the exit status. */
int check_cluster(void);

/* For check_steps.c: */

struct check {
    MPI_Comm all, node;
    MPI_Comm leaders; /* the first rank of each node; MPI_COMM_NULL in the others */
    int rank, ranks;
    char host[MPI_MAX_PROCESSOR_NAME];
    /* This rank's, in this step: */
    char findings[1024];
    int failures;
};

[[gnu::format(printf, 3, 4)]] void check_note(struct check *check, bool is_failure,
                                              const char *format, ...);

void check_messages(struct check *check);
void check_windows(struct check *check);
void check_collectives(struct check *check);

#endif

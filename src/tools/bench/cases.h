/* What tryst-bench times. All of it is plain MPI. */
#ifndef TRYST_BENCH_CASES_H
#define TRYST_BENCH_CASES_H

#include <mpi.h>
#include <stddef.h>

struct bench_run;

struct bench_case {
    const char *name, *sizes, *meaning;
    /* Returns how many operations it made. */
    int (*round)(const struct bench_run *run);
    enum { BENCH_BOTH_WAYS, BENCH_ONE_WAY, BENCH_PUT, BENCH_GET, BENCH_SUM, BENCH_ALL_TO_ALL } flow;
    bool in_bursts;
    size_t block; /* of a strided datatype, with gaps as large; 0 if contiguous */
};

/* One case at one size. Cases other than collectives run between ranks 0 and 1. */
struct bench_run {
    const struct bench_case *kind;
    MPI_Comm comm;
    int rank, ranks, size, burst;
    unsigned char *out, *in;
    size_t extent;
    MPI_Datatype type;
    int count;
    MPI_Win window;
};

/* Ends with an empty one. */
extern const struct bench_case bench_cases[];

/* The unit that a size of this case is a multiple of. */
size_t bench_unit(const struct bench_case *kind);
bool bench_is_collective(const struct bench_case *kind);
struct bench_run bench_open(const struct bench_case *kind, int size, MPI_Comm comm);
/* Makes one more round, on new data. Returns whether every byte arrived, and no other changed. */
bool bench_verify(const struct bench_run *run);
void bench_close(struct bench_run *run);

#endif

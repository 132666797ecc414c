#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BURST_MAX = 64, BURST_BYTES = 32 << 20, PAGE = 4096, LINE = 64 };

static volatile unsigned char sink;

static int there_and_back(const struct bench_run *run, bool touching)
{
    for (int sender = 0; sender < 2; sender++) {
        if (run->rank == sender) {
            if (touching) /* the same bytes, but now this core's own */
                for (int i = 0; i < run->size; i += LINE)
                    ((volatile unsigned char *) run->out)[i] = run->out[i];
            MPI_Send(run->out, run->count, run->type, !run->rank, 0, run->comm);
        } else {
            MPI_Recv(run->in, run->count, run->type, !run->rank, 0, run->comm, MPI_STATUS_IGNORE);
            for (int i = 0; touching && i < run->size; i += LINE)
                sink = run->in[i];
        }
    }
    return 2;
}

static int pingpong(const struct bench_run *run)
{
    return there_and_back(run, false);
}

static int fresh(const struct bench_run *run)
{
    return there_and_back(run, true);
}

static int burst(const struct bench_run *run)
{
    MPI_Request requests[2 * BURST_MAX];
    MPI_Status statuses[2 * BURST_MAX];
    bool both = run->kind->flow == BENCH_BOTH_WAYS;
    int count = 0;
    for (size_t i = 0; (both || run->rank == 1) && i < (size_t) run->burst; i++)
        MPI_Irecv(run->in + i * (size_t) run->size, run->size, MPI_BYTE, !run->rank, 0, run->comm,
                  &requests[count++]);
    for (size_t i = 0; (both || run->rank == 0) && i < (size_t) run->burst; i++)
        MPI_Isend(run->out + i * (size_t) run->size, run->size, MPI_BYTE, !run->rank, 0, run->comm,
                  &requests[count++]);
    MPI_Waitall(count, requests, statuses);
    if (!both)
        MPI_Sendrecv(nullptr, 0, MPI_BYTE, run->rank ? 0 : MPI_PROC_NULL, 1, nullptr, 0, MPI_BYTE,
                     run->rank ? MPI_PROC_NULL : 1, 1, run->comm, MPI_STATUS_IGNORE);
    return run->burst;
}

static int one_sided(const struct bench_run *run)
{
    for (MPI_Aint at = 0; run->rank == 0 && at < (MPI_Aint) run->burst * run->size; at += run->size)
        if (run->kind->flow == BENCH_PUT)
            MPI_Put(run->out + at, run->size, MPI_BYTE, 1, at, run->size, MPI_BYTE, run->window);
        else
            MPI_Get(run->in + at, run->size, MPI_BYTE, 1, at, run->size, MPI_BYTE, run->window);
    MPI_Win_fence(0, run->window);
    return run->burst;
}

static int allreduce(const struct bench_run *run)
{
    MPI_Allreduce(run->out, run->in, run->size / 8, MPI_UINT64_T, MPI_SUM, run->comm);
    return 1;
}

static int alltoall(const struct bench_run *run)
{
    MPI_Alltoall(run->out, run->size, MPI_BYTE, run->in, run->size, MPI_BYTE, run->comm);
    return 1;
}

const struct bench_case bench_cases[] = {
    {"latency", "8,512,8k,128k,1m,32m", "half of a round trip", pingpong, BENCH_BOTH_WAYS, false,
     0},
    {"fresh", "8k,128k,1m", "the same, on data just written and then read", fresh, BENCH_BOTH_WAYS,
     false, 0},
    {"rate", "8,512", "bursts of nonblocking sends", burst, BENCH_ONE_WAY, true, 0},
    {"bandwidth", "8k,128k,4m", "the same, for larger messages", burst, BENCH_ONE_WAY, true, 0},
    {"exchange", "8,1m", "bursts both ways at once", burst, BENCH_BOTH_WAYS, true, 0},
    {"vector8", "1m", "latency of a datatype in blocks of 8 bytes", pingpong, BENCH_BOTH_WAYS,
     false, 8},
    {"vector256", "1m", "the same, in blocks of 256 bytes", pingpong, BENCH_BOTH_WAYS, false, 256},
    {"vector16k", "1m", "the same, in blocks of 16 KiB", pingpong, BENCH_BOTH_WAYS, false, 16384},
    {"put", "8,1m", "bursts of MPI_Put, then a fence", one_sided, BENCH_PUT, true, 0},
    {"get", "1m", "bursts of MPI_Get, then a fence", one_sided, BENCH_GET, true, 0},
    {"allreduce", "8,1m", "a sum over all ranks", allreduce, BENCH_SUM, false, 0},
    {"alltoall", "128k", "this size to each rank", alltoall, BENCH_ALL_TO_ALL, false, 0},
    {0},
};

size_t bench_unit(const struct bench_case *kind)
{
    return kind->block ? kind->block : kind->flow == BENCH_SUM ? 8 : 1;
}

bool bench_is_collective(const struct bench_case *kind)
{
    return kind->flow >= BENCH_SUM;
}

static unsigned char *pages(size_t size)
{
    unsigned char *memory = aligned_alloc(PAGE, (size / PAGE + 1) * PAGE);
    if (!memory) {
        fprintf(stderr, "tryst-bench: no memory for %zu bytes. Use smaller sizes.\n", size);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
    return memset(memory, 1, size);
}

struct bench_run bench_open(const struct bench_case *kind, int size, MPI_Comm comm)
{
    struct bench_run run = {kind,
                            comm,
                            .size = size,
                            .burst = 1,
                            .type = MPI_BYTE,
                            .count = size,
                            .window = MPI_WIN_NULL};
    MPI_Comm_rank(comm, &run.rank);
    MPI_Comm_size(comm, &run.ranks);
    while (kind->in_bursts && run.burst < BURST_MAX && size <= BURST_BYTES / 2 / run.burst)
        run.burst *= 2;
    run.extent = (size_t) size * (size_t) (kind->block                      ? 2
                                           : kind->flow == BENCH_ALL_TO_ALL ? run.ranks
                                                                            : run.burst);
    run.out = pages(run.extent);
    run.in = pages(run.extent);
    if (kind->block) {
        int words = (int) kind->block / 8;
        MPI_Type_vector(size / 8 / words, words, 2 * words, MPI_UINT64_T, &run.type);
        MPI_Type_commit(&run.type);
        run.count = 1;
    }
    if (kind->flow == BENCH_PUT || kind->flow == BENCH_GET) {
        MPI_Win_create(kind->flow == BENCH_PUT ? run.in : run.out, (MPI_Aint) run.extent, 1,
                       MPI_INFO_NULL, comm, &run.window);
        MPI_Win_fence(0, run.window);
    }
    return run;
}

/* The first rank's alone has high bits, so that a sum of words carries nothing between bytes. */
static unsigned char byte_of(const struct bench_run *run, int rank, size_t offset)
{
    unsigned char mixed = (unsigned char) ((offset + 7 * (size_t) rank) * 0x9E3779B1U >> 24);
    if (run->kind->flow != BENCH_SUM)
        return mixed | 1;
    return rank == 0 ? mixed & 0x7F : offset % (size_t) run->ranks == (size_t) rank;
}

static unsigned char expected(const struct bench_run *run, size_t offset)
{
    size_t size = (size_t) run->size, block = run->kind->block;
    switch (run->kind->flow) {
    case BENCH_SUM:
        return (unsigned char) (byte_of(run, 0, offset) + (offset % (size_t) run->ranks != 0));
    case BENCH_ALL_TO_ALL:
        return byte_of(run, (int) (offset / size), (size_t) run->rank * size + offset % size);
    case BENCH_BOTH_WAYS:
        return block && offset / block % 2 ? 0 : byte_of(run, !run->rank, offset);
    default:
        return (run->kind->flow == BENCH_GET) == (run->rank == 0) ? byte_of(run, !run->rank, offset)
                                                                  : 0;
    }
}

bool bench_verify(const struct bench_run *run)
{
    int right = true;
    for (size_t offset = 0; offset < run->extent; offset++)
        run->out[offset] = byte_of(run, run->rank, offset);
    memset(run->in, 0, run->extent);
    if (run->window != MPI_WIN_NULL)
        MPI_Win_fence(0, run->window);
    run->kind->round(run);
    for (size_t offset = 0; offset < run->extent; offset++)
        right &= run->in[offset] == expected(run, offset);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, run->comm);
    return right;
}

void bench_close(struct bench_run *run)
{
    if (run->window != MPI_WIN_NULL)
        MPI_Win_free(&run->window);
    if (run->kind->block)
        MPI_Type_free(&run->type);
    free(run->out);
    free(run->in);
}

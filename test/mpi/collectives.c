/* The collectives that Tryst takes over, on groups that overlap and follow each other closely. */
#include <unistd.h>

#include "harness.h"

static long long term(int member, size_t index, int round)
{
    return (long long) (member + 1) * (long long) (index + 1) + round;
}

void check_allreduce(MPI_Comm comm, size_t count, int round)
{
    int own, members;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &members);
    long long *in = calloc(count + 1, sizeof *in), *out = calloc(count + 1, sizeof *out);
    for (size_t i = 0; i < count; i++)
        in[i] = out[i] = term(own, i, round);
    CHECK(!MPI_Allreduce(round % 2 ? MPI_IN_PLACE : in, out, (int) count, MPI_LONG_LONG, MPI_SUM,
                         comm));
    for (size_t i = 0; i < count; i++)
        CHECK(in[i] == term(own, i, round) &&
              2 * out[i] == (term(0, i, round) + term(members - 1, i, round)) * members);
    CHECK(out[count] == 0);
    free(in);
    free(out);
}

/* Sums whose last bits depend on the order must still be the same on all members. */
static void round_alike(MPI_Comm comm, size_t count)
{
    double *sums = calloc(2 * count + 1, sizeof *sums);
    for (size_t i = 0; i < count; i++)
        sums[i] = (rank % 2 ? -1e8 : 1e8) / (double) (i + 3) + 1.0 / (rank + 3);
    MPI_Allreduce(MPI_IN_PLACE, sums, (int) count, MPI_DOUBLE, MPI_SUM, comm);
    memcpy(sums + count, sums, count * sizeof *sums);
    MPI_Bcast(sums + count, (int) count, MPI_DOUBLE, 0, comm);
    CHECK(!memcmp((char *) sums, (char *) (sums + count), count * sizeof *sums));
    free(sums);
}

/* Odd ranks lay their blocks out with gaps. */
void check_alltoall(MPI_Comm comm, size_t count, int round)
{
    int own, members;
    MPI_Datatype spaced;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &members);
    size_t step = 1 + (size_t) own % 2, total = count * (size_t) members;
    MPI_Type_create_resized(MPI_LONG_LONG, 0, (MPI_Aint) (step * sizeof(long long)), &spaced);
    MPI_Type_commit(&spaced);
    long long *in = calloc(total * step + 1, sizeof *in),
              *out = calloc(total * step + 1, sizeof *out);
    for (size_t i = 0; i < total; i++)
        in[i * step] = out[i * step] = term(own, i, round);
    MPI_Alltoall(round % 2 ? MPI_IN_PLACE : in, (int) count, spaced, out, (int) count, spaced,
                 comm);
    for (size_t i = 0; i < total; i++)
        CHECK(out[i * step] == term((int) (i / count), (size_t) own * count + i % count, round) &&
              (step == 1 || out[i * step + 1] == 0));
    CHECK(out[total * step] == 0);
    MPI_Type_free(&spaced);
    free(in);
    free(out);
}

TEST(collectives)
{
    MPI_Comm comms[] = {WORLD, MPI_COMM_NULL, MPI_COMM_NULL, MPI_COMM_NULL};
    uint64_t state = 1;
    MPI_Comm_split(WORLD, 0, -rank, &comms[1]);
    MPI_Comm_split(WORLD, rank % 2, 0, &comms[2]);
    MPI_Comm_split(WORLD, rank < 3, 0, &comms[3]);
    for (int round = 0; round < (ranks > 8 ? 80 : 400); round++) {
        MPI_Comm comm = comms[draw(&state, COUNT_OF(comms))];
        size_t count = draw(&state, (size_t) 2 << draw(&state, 16)), kind = draw(&state, 6);
        CONTEXT("round %d, kind %zu, %zu elements", round, kind, count);
        if (draw(&state, 20 * (size_t) ranks) == (size_t) rank)
            usleep(4000); /* the others fall asleep */
        if (kind < 2)
            check_allreduce(comm, count, round);
        else if (kind < 4)
            check_alltoall(comm, count, round);
        else if (kind == 4)
            round_alike(comm, count);
        else
            MPI_Barrier(comm);
    }
    CONTEXT("whose code ran");
    CHECK(counter("collectives") > 0 && (counter("board_collectives") > 0 || !is_local(rank ^ 1)));
    for (size_t i = 1; i < COUNT_OF(comms); i++)
        MPI_Comm_free(&comms[i]);
}

/* A rank in a barrier lets none through early, and serves the others meanwhile. */
TEST(barrier)
{
    flags_open();
    for (int late = 0; late < ranks; late++) {
        struct data data = data_open(ODD_BLOCKS, MIB);
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == late) {
            data_fill(&data, 1);
            MPI_Send(data.base, 1, data.type, (late + 1) % ranks, 0, WORLD);
            usleep(10000);
            flag_raise(late);
        } else if (rank == (late + 1) % ranks) {
            MPI_Irecv(data.base, 1, data.type, late, 0, WORLD, &request);
        }
        MPI_Barrier(WORLD);
        CHECK(flag_await(late, 0));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        data_close(&data);
    }
}

/* Rank 0 revokes in place of joining. The others' collective ends, and later ones still work. */
TEST(revoked_collective)
{
    MPI_Comm doomed;
    MPI_Comm_dup(WORLD, &doomed);
    MPI_Comm_set_errhandler(doomed, MPI_ERRORS_RETURN);
    if (rank == 0) {
        usleep(50000);
        MPIX_Comm_revoke(doomed);
    } else {
        MPI_Request request;
        CHECK(MPI_Barrier(doomed) != MPI_SUCCESS);
        CHECK(MPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, doomed, &request) != MPI_SUCCESS);
    }
    for (int round = 0; round < 100; round++)
        check_allreduce(WORLD, round % 3 ? 1 : 50000, round);
    CHECK(MPI_Comm_free(&doomed) == MPI_SUCCESS);
}

/* The others' messages become unexpected ones, so a receive fails as it is posted. */
static void await_arrivals(void)
{
    int found;
    for (double end = MPI_Wtime() + 0.02; MPI_Wtime() < end;)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

/* The last rank gives another count. All are told, and then go on. */
TEST(unequal_counts)
{
    const int pairs[][2] = {{4, 8}, {8, 4}, {1, 100}, {3000, 3001}, {20000, 20001}, {2, 20000}};
    MPI_Comm comms[2];
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_split(WORLD, rank == 0 && ranks > 2, 0, &comms[1]);
    int *in = calloc((size_t) ranks * 20001, sizeof *in),
        *out = calloc((size_t) ranks * 20001, sizeof *out);
    for (size_t i = 0; i < COUNT_OF(comms) * COUNT_OF(pairs); i++) {
        MPI_Comm comm = comms[i % 2];
        int count = pairs[i / 2][rank == ranks - 1], members;
        CONTEXT("%d and %d, communicator %zu", pairs[i / 2][0], pairs[i / 2][1], i % 2);
        MPI_Comm_size(comm, &members);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        if (rank == ranks - 2)
            await_arrivals();
        if (members > 1) {
            CHECK(MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
            CHECK(MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, comm) != MPI_SUCCESS);
        }
        check_allreduce(comm, 500, 0);
    }
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
    free(in);
    free(out);
}

/* The ranks describe no bytes in different ways. */
TEST(empty_alltoall)
{
    MPI_Datatype empty;
    int in = 0, out = 0;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Datatype type = rank % 2 ? empty : MPI_INT;
    MPI_Alltoall(&out, rank % 2, type, &in, rank % 2, type, WORLD);
    MPI_Type_free(&empty);
    check_alltoall(WORLD, 3, 0);
}

/* What goes on while one of two ranks is outside MPI. */
#include <pthread.h>
#include <unistd.h>

#include "harness.h"

#define PATIENCE 20.0

/* Rank `absent` starts its side and leaves; the other must finish without it. */
static void finish_alone(int absent, size_t size, int flag)
{
    struct data data = data_open(CONTIGUOUS, size);
    MPI_Request request;
    if (rank == 0) {
        data_fill(&data, 1);
        MPI_Isend(data.base, 1, data.type, 1, 0, WORLD, &request);
    } else {
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data.base, 1, data.type, 0, 0, WORLD, &request);
    }
    if (rank == absent)
        CHECK(flag_await(flag, PATIENCE));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    flag_raise(flag);
    data_check(&data, 1, size);
    data_close(&data);
    MPI_Barrier(WORLD);
}

/* Needs the get protocol, on a transport that reads without the target's help. */
void test_get_overlaps(void)
{
    flags_open();
    finish_alone(0, MIB, 0);
}

/* Needs the split protocol, on the same. */
void test_takeover(void)
{
    unsigned long long before = counter("takeovers");
    flags_open();
    finish_alone(0, MIB, 0);
    finish_alone(1, MIB, 1);
    CHECK(counter("takeovers") - before == 1);
}

/* A send that has completed needs nothing more of the sender. */
void test_sends_leave(void)
{
    const size_t sizes[] = {8, 5000, 60000, 250000, 2 * MIB};
    flags_open();
    for (int i = 0; i < (int) COUNT_OF(sizes); i++) {
        CONTEXT("%zu bytes", sizes[i]);
        struct data data = data_open(CONTIGUOUS, sizes[i]);
        MPI_Request requests[40];
        if (rank == 0)
            data_fill(&data, 1);
        else
            usleep(30000); /* so that sockets and rings fill up */
        for (size_t j = 0; j < COUNT_OF(requests); j++)
            if (rank == 0)
                MPI_Isend(data.base, 1, data.type, 1, 0, WORLD, &requests[j]);
            else
                MPI_Recv(data.base, 1, data.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (size_t j = 0; rank == 0 && j < COUNT_OF(requests); j++)
            MPI_Wait(&requests[j], MPI_STATUS_IGNORE);
        if (rank == 1)
            flag_raise(i);
        CHECK(flag_await(i, PATIENCE));
        data_check(&data, 1, sizes[i]);
        data_close(&data);
    }
}

/* Returns whether the receiver had all the messages before the sender turned to MPI again. */
static bool burst(int messages, int flag, double seconds_away)
{
    int values[64];
    MPI_Request requests[COUNT_OF(values)];
    MPI_Barrier(WORLD);
    for (int i = 0; i < messages; i++) {
        values[i] = rank == 0 ? i : -1;
        if (rank == 0)
            MPI_Isend(&values[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    }
    bool arrived = rank == 1 || (seconds_away > 0 && flag_await(flag, seconds_away));
    if (rank == 0 && seconds_away > 0)
        usleep(1000);
    for (int i = 0; i < messages; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(values[i] == i);
    }
    flag_raise(flag);
    return arrived;
}

/* Over sockets, a burst shares frames; but not in a program that computes after it. */
void test_bursts(void)
{
    flags_open();
    unsigned long long fewest = 64;
    for (int i = 0; i < 200; i++) {
        unsigned long long before = counter("frames_sent");
        burst(64, 0, 0);
        fewest =
            counter("frames_sent") - before < fewest ? counter("frames_sent") - before : fewest;
    }
    CHECK(fewest <= 4);
    burst(4, 1, 0.05); /* the single time that they may wait */
    for (int flag = 2; flag < 100; flag++)
        CHECK(burst(4, flag, PATIENCE));
}

/* A sender is held back, resumes in order, and neither side grows. */
void test_flood(void)
{
    const int messages = (int) number_setting("TRYST_TEST_COUNT", 200000);
    flags_open();
    size_t before = memory("VmHWM");
    if (rank == 1)
        CHECK(!flag_await(0, 0.5));
    for (int i = 0, value; i < messages; i++) {
        if (rank == 0) {
            MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
        } else {
            MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(value == i);
        }
        if (i == 20000)
            flag_raise(0);
    }
    size_t growth = memory("VmHWM") - before;
    CHECK(rank == 1 || counter(is_local(1) ? "fastbox_stalls" : "credit_stalls") > 0);
    CHECK(growth < 24 * MIB); /* a library may take a buffer for each frame that credits allow */
    if (getenv("TRYST_TEST_COUNT"))
        printf("rank %d grew by %zu KiB\n", rank, growth / KIB);
}

/* Needs an eager limit below a kilobyte. MPICH's own request takes over a kilobyte. */
void test_many_outstanding(void)
{
    const size_t messages = number_setting("TRYST_TEST_COUNT", 10000), size = KIB;
    struct data data = data_open(CONTIGUOUS, messages * size);
    MPI_Request *requests = calloc(messages, sizeof *requests);
    data_fill(&data, (uint64_t) rank);
    MPI_Barrier(WORLD);
    size_t before = memory("VmHWM");
    double start = MPI_Wtime();
    for (size_t i = 0; rank == 0 && i < messages; i++)
        MPI_Isend(data.base + i * size, (int) size, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (size_t i = 0; rank == 1 && i < messages; i++)
        MPI_Irecv(data.base + i * size, (int) size, MPI_BYTE, 0, 0, WORLD, &requests[i]);
    for (size_t i = 0; i < messages; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    size_t growth = memory("VmHWM") - before;
    if (getenv("TRYST_TEST_COUNT"))
        printf("rank %d: %.3f s, %zu bytes a message\n", rank, MPI_Wtime() - start,
               growth / messages);
    CHECK(growth < 24 * MIB + messages * 6 * KIB);
    data_check(&data, 0, data.size);
    data_close(&data);
    free(requests);
}

/* Needs two nodes of two ranks. While rank 0 floods one peer, the other must get its large message
 * from it, which takes rank 0's help. */
void test_fairness(void)
{
    flags_open();
    for (int flooded = 1; flooded <= 2; flooded++) {
        struct data data = data_open(ODD_BLOCKS, MIB);
        MPI_Request request = MPI_REQUEST_NULL;
        int served = 0;
        if (rank == 0) {
            data_fill(&data, 1);
            MPI_Isend(data.base, 1, data.type, 3 - flooded, 0, WORLD, &request);
        } else if (rank == 3 - flooded) {
            MPI_Recv(data.base, 1, data.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
            data_check(&data, 1, data.size);
            flag_raise(flooded);
        }
        while (rank == 0 && !served) {
            served = flag_await(flooded, 0);
            MPI_Send(&served, 1, MPI_INT, flooded, 1, WORLD);
        }
        while (rank == flooded && !served)
            MPI_Recv(&served, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        data_close(&data);
        MPI_Barrier(WORLD);
    }
}

/* Each rank in turn keeps the others waiting. They must sleep, and wake. */
void test_sleeping(void)
{
    for (int late = 0; late < ranks; late++) {
        MPI_Barrier(WORLD);
        unsigned long long before = counter("sleeps");
        if (rank == late)
            usleep(300000);
        MPI_Barrier(WORLD);
        unsigned long long sleeps = counter("sleeps") - before;
        CHECK(rank == late || (sleeps > 0 && sleeps < 200));
    }
}

static void *converse(void *argument)
{
    int tag = *(int *) argument;
    for (int round = 0; round < 60; round++) {
        struct data data = data_open(round % LAYOUTS, round % 3 ? 800 : 400000);
        if (round % 2 == rank) {
            usleep(round % 7 ? 0 : 5000); /* long enough for the others to fall asleep */
            data_fill(&data, (uint64_t) tag);
            MPI_Send(data.base, 1, data.type, 1 - rank, tag, WORLD);
        } else {
            MPI_Recv(data.base, 1, data.type, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
            data_check(&data, (uint64_t) tag, data.size);
        }
        data_close(&data);
    }
    return NULL;
}

static void *await_own_rank(void *unused)
{
    MPI_Recv(NULL, 0, MPI_BYTE, rank, 99, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

void test_threads(void)
{
    pthread_t sleeper, talkers[3];
    int tags[] = {0, 1, 2};
    CHECK(!pthread_create(&sleeper, NULL, await_own_rank, NULL));
    for (size_t i = 0; i < COUNT_OF(talkers); i++)
        CHECK(!pthread_create(&talkers[i], NULL, converse, &tags[i]));
    for (size_t i = 0; i < COUNT_OF(talkers); i++)
        pthread_join(talkers[i], NULL);
    usleep(50000);
    MPI_Send(NULL, 0, MPI_BYTE, rank, 99, WORLD);
    pthread_join(sleeper, NULL);
    CHECK(counter("sleeps") > 0);
}

/* What goes on while one of two ranks is outside MPI. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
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

/* Needs the get protocol, on a transport that reads without the target's help, and no progress
 * thread. */
TEST(get_overlaps)
{
    flags_open();
    finish_alone(0, MIB, 0);
}

/* Needs the split protocol, on the same, and no progress thread. */
TEST(takeover)
{
    unsigned long long before = counter("takeovers");
    flags_open();
    finish_alone(0, MIB, 0);
    finish_alone(1, MIB, 1);
    CHECK(counter("takeovers") - before == 1);
}

/* A send that has completed needs nothing more of the sender. */
TEST(sends_leave)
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

enum { BURST = 300 };

/* Returns the frames that it took. With a flag, the sender stays away until all has arrived. */
static int burst(int flag)
{
    int values[BURST];
    MPI_Request requests[COUNT_OF(values)];
    MPI_Barrier(WORLD);
    unsigned long long before = counter("frames_sent");
    for (int i = 0; i < BURST; i++) {
        values[i] = rank == 0 ? i : -1;
        if (rank == 0)
            MPI_Isend(&values[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    }
    CHECK(rank == 1 || !flag || flag_await(flag, PATIENCE));
    for (int i = 0; i < BURST; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(values[i] == i);
    }
    flag_raise(flag);
    int frames = (int) (counter("frames_sent") - before);
    MPI_Bcast(&frames, 1, MPI_INT, 0, WORLD);
    return frames;
}

/* Over sockets a burst shares frames, and leaves though its sender never turns to MPI again. With
 * no progress thread, each send leaves at once. */
TEST(bursts)
{
    bool shares = !setting_is("MPIR_CVAR_TRYST_BACKGROUND", "0");
    flags_open();
    for (int flag = 1; flag < 5; flag++) {
        /* On a busy machine a burst may be cut by a pause, or fill a socket. */
        for (int tries = 0; shares ? burst(0) > BURST / 10 : burst(0) < BURST; tries++)
            CHECK(tries < 2000);
        burst(flag);
    }
}

/* A sender is held back, resumes in order, and neither side grows. */
TEST(flood)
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
TEST(many_outstanding)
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
TEST(fairness)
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
TEST(sleeping)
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
    return nullptr;
}

static void *await_own_rank(void *unused)
{
    MPI_Recv(nullptr, 0, MPI_BYTE, rank, 99, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

TEST(threads)
{
    pthread_t sleeper, talkers[3];
    int tags[] = {0, 1, 2};
    CHECK(!pthread_create(&sleeper, nullptr, await_own_rank, nullptr));
    for (size_t i = 0; i < COUNT_OF(talkers); i++)
        CHECK(!pthread_create(&talkers[i], nullptr, converse, &tags[i]));
    for (size_t i = 0; i < COUNT_OF(talkers); i++)
        pthread_join(talkers[i], nullptr);
    usleep(50000);
    MPI_Send(nullptr, 0, MPI_BYTE, rank, 99, WORLD);
    pthread_join(sleeper, nullptr);
    CHECK(counter("sleeps") > 0);
}

static __thread bool is_tester;
static sem_t tester_yields, other_is_through;

static void *test_for_ever(void *request)
{
    is_tester = true;
    for (int done = 0; !done;)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return nullptr;
}

/* Holds the first yield of the testing thread until the other has been through MPI. */
int sched_yield(void)
{
    if (is_tester) {
        struct timespec deadline = {.tv_sec = time(nullptr) + (time_t) PATIENCE};
        is_tester = false;
        sem_post(&tester_yields);
        CHECK(!sem_timedwait(&other_is_through, &deadline));
    }
    return (int) syscall(SYS_sched_yield);
}

/* MPI_Test lets go of MPI's lock while it yields the core. */
TEST(threads_test_yields)
{
    pthread_t tester;
    MPI_Request request;
    CHECK(!sem_init(&tester_yields, 0, 0) && !sem_init(&other_is_through, 0, 0));
    MPI_Irecv(nullptr, 0, MPI_BYTE, rank, 0, WORLD, &request);
    CHECK(!pthread_create(&tester, nullptr, test_for_ever, &request) && !sem_wait(&tester_yields));
    MPI_Send(nullptr, 0, MPI_BYTE, rank, 0, WORLD);
    sem_post(&other_is_through);
    pthread_join(tester, nullptr);
}

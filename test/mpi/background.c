/* What the progress thread does while a rank is outside MPI, and what it leaves alone. */
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define PATIENCE 20.0

/* Until the others raise the flag. */
static void stay_away(int flag)
{
    CHECK(flag_await(flag, PATIENCE));
}

enum { MESSAGES = 12 };

static void pass_while_away(int absent, enum layout layout, size_t size, int flag)
{
    struct data data[MESSAGES];
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        data[i] = data_open(layout, size);
        if (rank == 0)
            data_fill(&data[i], (uint64_t) i);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < MESSAGES; i++)
        if (rank == 0)
            (i % 2 ? MPI_Issend : MPI_Isend)(data[i].base, 1, data[i].type, 1, 0, WORLD,
                                             &requests[i]);
        else
            MPI_Irecv(data[i].base, 1, data[i].type, 0, 0, WORLD, &requests[i]);
    if (rank == absent)
        stay_away(flag);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        data_check(&data[i], (uint64_t) i, size);
        data_close(&data[i]);
    }
    flag_raise(flag);
}

/* Either side finishes, whatever the size, while the other is away. */
TEST(background_messages)
{
    const size_t sizes[] = {8, 200000, 800000};
    int flag = 0;
    flags_open();
    for (int absent = 0; absent < 2; absent++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            for (enum layout layout = 0; layout < LAYOUTS; layout++) {
                CONTEXT("rank %d is away, %zu bytes, layout %d", absent, sizes[i], layout);
                pass_while_away(absent, layout, sizes[i], flag++);
            }
    CHECK(counter("background_turns") > 0);
}

TEST(background_windows)
{
    enum { ADDS = 50 };
    struct data target = data_open(CONTIGUOUS, MIB), copy = data_open(CONTIGUOUS, MIB);
    long sum = 0, one = 1, before;
    MPI_Win bytes, number;
    data_fill(&target, (uint64_t) rank);
    MPI_Win_create(target.base, (MPI_Aint) MIB, 1, MPI_INFO_NULL, WORLD, &bytes);
    MPI_Win_create(&sum, sizeof sum, 1, MPI_INFO_NULL, WORLD, &number);
    flags_open();
    if (rank == 0) {
        for (long i = 0; i < ADDS; i++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, number);
            MPI_Fetch_and_op(&one, &before, MPI_LONG, 1, 0, MPI_SUM, number);
            MPI_Win_unlock(1, number);
            CHECK(before == i);
            usleep(i % 10 ? 0 : 3000); /* the thread falls asleep */
        }
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, bytes);
        MPI_Get(copy.base, 1, copy.type, 1, 0, 1, copy.type, bytes);
        MPI_Win_unlock(1, bytes);
        data_check(&copy, 1, MIB);
        flag_raise(0);
    }
    stay_away(0);
    MPI_Win_free(&bytes);
    MPI_Win_free(&number);
    CHECK(sum == (rank ? ADDS : 0));
    data_close(&target);
    data_close(&copy);
}

/* All but one rank are away, and it needs several steps of theirs. */
TEST(background_collectives)
{
    enum { COUNT = 100000 };
    static int values[COUNT];
    flags_open();
    for (int present = 0; present < ranks; present++) {
        MPI_Request request;
        for (int i = 0; i < COUNT; i++)
            values[i] = i + rank;
        MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, &request);
        if (rank != present)
            stay_away(present);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        flag_raise(present);
        for (int i = 0; i < COUNT; i++)
            CHECK(values[i] == ranks * i + ranks * (ranks - 1) / 2);
    }
}

static pthread_t own_thread;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the prototype
static void add_on_own_thread(void *operand, void *result, int *count, MPI_Datatype *type)
{
    CHECK(pthread_equal(pthread_self(), own_thread) && *type == MPI_INT && *count == 1);
    *(int *) result += *(int *) operand;
}

static int delete_on_own_thread(MPI_Datatype type, int key, void *deletions, void *unused)
{
    (void) type, (void) key, (void) unused;
    CHECK(pthread_equal(pthread_self(), own_thread));
    ++*(int *) deletions;
    return MPI_SUCCESS;
}

/* The program's functions run on its own thread, and so wait for its return. */
TEST(background_callbacks)
{
    MPI_Op add;
    MPI_Request request;
    int value = 1, key, deletions = 0;
    own_thread = pthread_self();
    MPI_Op_create(add_on_own_thread, true, &add);
    usleep(rank ? 20000 : 0);
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, add, WORLD, &request);
    MPI_Op_free(&add);
    usleep(100000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(value == ranks);
    run_test("background_collectives"); /* they go on again */

    struct data data = data_open(ODD_BLOCKS, MIB);
    MPI_Datatype type;
    MPI_Type_dup(data.type, &type);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, delete_on_own_thread, &key, nullptr);
    MPI_Type_set_attr(type, key, &deletions);
    flags_open();
    if (rank == 0) {
        MPI_Isend(data.base, 1, type, 1, 0, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        MPI_Recv(data.base, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
        usleep(20000);
        flag_raise(0);
    }
    MPI_Type_free(&type);
    stay_away(0);
    while (!deletions)
        MPI_Iprobe(0, 0, WORLD, &value, MPI_STATUS_IGNORE);
    MPI_Type_free_keyval(&key);
    data_close(&data);
}

/* Over the threads whose names begin so, but for this one: how many there are, and of a field of
 * their status, its values and-ed together. */
static size_t survey_threads(const char *name, const char *field, int base, unsigned long long *all)
{
    glob_t paths;
    size_t count = 0;
    *all = ~0ULL;
    CHECK(!glob("/proc/self/task/*/status", 0, nullptr, &paths));
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char text[4096] = "";
        FILE *status = fopen(paths.gl_pathv[i], "r");
        if (!status)
            continue; /* it has just ended */
        bool counts =
            fread(text, 1, sizeof text - 1, status) &&
            strtol(paths.gl_pathv[i] + strlen("/proc/self/task/"), nullptr, 10) != gettid() &&
            !strncmp(text + strlen("Name:\t"), name, strlen(name));
        fclose(status);
        count += counts;
        if (counts)
            *all &= strtoull(strstr(text, field) + strlen(field), nullptr, base);
    }
    globfree(&paths);
    return count;
}

static size_t count_progress_threads(void)
{
    unsigned long long unused;
    return survey_threads("tryst-progress", "\nPid:", 10, &unused);
}

/* Neither Tryst's thread nor a library's takes the program's signals, and a child has none. */
TEST(background_signals)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGALRM, SIGTERM, SIGCHLD, SIGUSR2, SIGPROF};
    unsigned long long blocked;
    sigset_t own;
    int status;
    CHECK(survey_threads("", "SigBlk:", 16, &blocked) &&
          !pthread_sigmask(SIG_BLOCK, nullptr, &own));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        CHECK(blocked >> (numbers[i] - 1) & 1 && !sigismember(&own, numbers[i]));
    pid_t child = fork();
    if (!child)
        _exit((int) count_progress_threads());
    CHECK(waitpid(child, &status, 0) == child && !status);
    run_test("background_windows");
}

/* A pending receive does not lift flow control. */
TEST(background_intake)
{
    enum { SIZE = 10000, SENDS = 20000 };
    static char message[SIZE];
    MPI_Request last;
    MPI_Irecv(nullptr, 0, MPI_BYTE, !rank, 1, WORLD, &last);
    size_t before = memory("VmHWM");
    flags_open();
    if (rank == 1) {
        for (double start = MPI_Wtime(); memory("VmHWM") - before < 8 * MIB; usleep(1000))
            CHECK(MPI_Wtime() - start < PATIENCE);
        CHECK(!flag_await(0, 1));
        CHECK(memory("VmHWM") - before < 64 * MIB);
    }
    for (int i = 0; i < SENDS; i++)
        if (rank == 0)
            MPI_Send(message, SIZE, MPI_BYTE, 1, 0, WORLD);
        else
            MPI_Recv(message, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    flag_raise(0);
    MPI_Send(nullptr, 0, MPI_BYTE, !rank, 1, WORLD);
    MPI_Wait(&last, MPI_STATUS_IGNORE);
}

static unsigned long long count_wakings_within(useconds_t microseconds)
{
    const char *field = "\nvoluntary_ctxt_switches:";
    unsigned long long before, after;
    CHECK(survey_threads("tryst-progress", field, 10, &before) == 1);
    usleep(microseconds);
    survey_threads("tryst-progress", field, 10, &after);
    return after - before;
}

/* With nothing pending it never wakes; with a receive posted, seldom. */
TEST(background_rests)
{
    MPI_Request request;
    MPI_Barrier(WORLD);
    for (int tries = 0; count_wakings_within(200000); tries++)
        CHECK(tries < 20);
    MPI_Irecv(nullptr, 0, MPI_BYTE, rank, 0, WORLD, &request);
    CHECK(count_wakings_within(500000) < 50);
    MPI_Send(nullptr, 0, MPI_BYTE, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

TEST(background_off)
{
    CHECK(!count_progress_threads());
}

/* Sessions begin and end without the global lock, here while the thread has work. */
TEST_STARTING_MPI(background_sessions)
{
    for (int life = 0; life < 2; life++) {
        struct session first = session_open();
        struct data data = data_open(ODD_BLOCKS, 8 * MIB);
        MPI_Comm_rank(first.comm, &rank);
        for (int round = 0; round < 10; round++) {
            MPI_Request request;
            MPI_Session other;
            if (rank == 0) {
                data_fill(&data, (uint64_t) round);
                MPI_Isend(data.base, 1, data.type, 1, 0, first.comm, &request);
            } else {
                MPI_Irecv(data.base, 1, data.type, 0, 0, first.comm, &request);
            }
            for (int i = 0; i < 20; i++, usleep(200))
                CHECK(!MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &other) &&
                      !MPI_Session_finalize(&other));
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            data_check(&data, (uint64_t) round, data.size);
        }
        data_close(&data);
        CHECK(count_progress_threads() == 1);
        session_close(&first);
        for (int tries = 0; count_progress_threads(); usleep(1000))
            CHECK(++tries < 10000); /* the kernel lists a thread for a moment after it is joined */
    }
}

static void report_end_of_thread(void)
{
    while (count_progress_threads())
        usleep(1000);
    puts("the progress thread has ended");
    fflush(stdout);
}

/* Rank 1 exits without MPI_Finalize. The thread must end before the libraries' destructors run. */
TEST_STARTING_MPI(background_exit)
{
    CHECK(!atexit(report_end_of_thread));
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Win window;
    MPI_Win_create(&ranks, sizeof ranks, 1, MPI_INFO_NULL, WORLD, &window);
    flags_open();
    for (MPI_Win_lock_all(0, window); rank == 0; flag_raise(0))
        CHECK(!MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window) && !MPI_Win_flush(1, window));
    stay_away(0);
    exit(EXIT_FAILURE);
}

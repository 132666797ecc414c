/* mpiexec -n RANKS mpi-test NAME...: runs these tests. test/run says which need what. */
#include "harness.h"

int rank, ranks;
char *program;

#define LIST_TEST(name) {#name, test_##name},
static const struct test {
    const char *name;
    void (*run)(void);
} tests[] = {TESTS(LIST_TEST)};

static const struct test *find(const char *name)
{
    CONTEXT("%s", name);
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (!strcmp(tests[i].name, name))
            return &tests[i];
    check_failed(__FILE__, __LINE__, "no such test");
}

int main(int argc, char **argv)
{
    int provided;
    CHECK(argc > 1);
    program = argv[0];
    const struct test *first = find(argv[1]);
    if (first->run == test_sessions || first->run == test_signals_kept ||
        first->run == test_freed_requests) { /* these start MPI themselves */
        first->run();
        return 0;
    }
    bool threaded = first->run == test_threads || number_setting("TRYST_TEST_SEED", 0) % 2;
    if (first->run == test_signal_storm)
        start_signal_storm();
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    bool stock = setting_is("MPIR_CVAR_NEMESIS_NETMOD", "tcp") || getenv("TRYST_TEST_STOCK");
    if (!stock)
        counter("sleeps");
    for (int i = 1; i < argc; i++) {
        find(argv[i])->run();
        if (i + 1 < argc)
            MPI_Barrier(WORLD);
    }
    MPI_Finalize();
    CONTEXT("every key must have been released");
    CHECK(stock || counter("regions_exposed") == counter("regions_withdrawn"));
    MPI_T_finalize();
    return 0;
}

/* mpiexec -n RANKS mpi-test NAME...: runs these tests. test/run says which need what. */
#include "harness.h"

int rank, ranks;
char *program;

static struct test *tests;

void register_test(struct test *test)
{
    test->next = tests;
    tests = test;
}

static const struct test *find(const char *name)
{
    CONTEXT("%s", name);
    for (const struct test *test = tests; test; test = test->next)
        if (!strcmp(test->name, name))
            return test;
    check_failed(__FILE__, __LINE__, "no such test");
}

void run_test(const char *name)
{
    find(name)->run();
}

/* Then MPI_Finalize lists what is still allocated, and MPI_T must have ended before. */
static bool traces_memory(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    return strstr(version, "--enable-g=all");
}

int main(int argc, char **argv)
{
    int provided;
    CHECK(argc > 1);
    program = argv[0];
    const struct test *first = find(argv[1]);
    if (first->starts_mpi) {
        first->run();
        return 0;
    }
    bool threaded = !strncmp(first->name, "threads", strlen("threads")) ||
                    number_setting("TRYST_TEST_SEED", 0) % 2;
    if (!strcmp(first->name, "signal_storm"))
        start_signal_storm();
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    bool stock = setting_is("MPIR_CVAR_NEMESIS_NETMOD", "tcp") || getenv("TRYST_TEST_STOCK");
    if (!stock)
        counter("sleeps");
    for (int i = 1; i < argc; i++) {
        run_test(argv[i]);
        if (i + 1 < argc)
            MPI_Barrier(WORLD);
    }
    bool traced = traces_memory();
    if (traced)
        finalize_tools();
    MPI_Finalize();
    if (!traced) {
        CONTEXT("every key must have been released");
        CHECK(stock || counter("regions_exposed") == counter("regions_withdrawn"));
        finalize_tools();
    }
    return 0;
}

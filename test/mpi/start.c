/* How a job starts, and how it meets its launcher and its network. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

/* The tests set none of these. */
TEST(clean_environment)
{
    const char *names[] = {"UCX_TCP_TX_SEG_SIZE", "UCX_TCP_CONN_NB", "FI_UNIVERSE_SIZE",
                           "FI_TCP_STAGING_SBUF_SIZE", "FI_OFI_RXM_EAGER_LIMIT"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK(!getenv(names[i]));
    CHECK(!setting_is("UCX_TLS", "^sm"));
}

/* A rank whose first message is not yet answered sleeps, and is not woken at once each time. */
TEST(late_first_answer)
{
    double start = MPI_Wtime();
    clock_t before = clock();
    if (rank == 0)
        MPI_Ssend(nullptr, 0, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) {
        sleep(1);
        MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK((double) (clock() - before) / CLOCKS_PER_SEC < (MPI_Wtime() - start) / 2 || rank > 1);
}

/* Before any message: one for each of 16 children, or three verdicts; and two parts for
 * each of the three other nodes' interfaces. */
TEST_STARTING_MPI(few_pmi_gets)
{
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}));
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    unsigned long long before = counter("pmi_gets");
    MPI_Session_finalize(&session);
    MPI_Init(nullptr, nullptr);
    unsigned long long gets = counter("pmi_gets") - before;
    CHECK(gets >= 2 && gets <= (number_setting("PMI_RANK", 0) ? 3 + 3 : 16 + 3 * 2));
    finalize_tools();
    MPI_Finalize();
}

TEST(job_size)
{
    MPI_Comm node;
    int local;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &local);
    MPI_Comm_free(&node);
    if (rank == 0)
        printf("%d ranks, %d on this node\n", ranks, local);
}

/* Never ends by itself. The last rank dies before any contact. The others wait for any source, or
 * with TRYST_TEST_FINALIZE in MPI_Finalize. */
TEST(silent_death)
{
    if (rank == ranks - 1)
        raise(SIGKILL);
    if (!getenv("TRYST_TEST_FINALIZE"))
        MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

TEST(refused_spawn)
{
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                         MPI_ERRCODES_IGNORE) != MPI_SUCCESS);
}

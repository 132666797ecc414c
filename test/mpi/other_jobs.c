/* Processes of other jobs: their nodes, their deaths, and their orderly leaving. */
#include <unistd.h>

#include "harness.h"

/* Two parents spawn two children. All share the memory of their node, and of no other. */
TEST(spawn_shared)
{
    char *arguments[] = {"spawn_shared", nullptr};
    MPI_Comm other, all, node;
    MPI_Win window;
    int size, own, one = 1, *base;
    MPI_Comm_get_parent(&other);
    bool is_child = other != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(program, arguments, ranks, MPI_INFO_NULL, 0, WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Comm_split_type(other, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    CHECK(getenv("MPIR_CVAR_NOLOCAL")
              ? node == MPI_COMM_NULL
              : !MPI_Comm_remote_size(node, &size) && size == 1 + is_local(1 - rank) &&
                    !MPI_Comm_free(&node));
    MPI_Intercomm_merge(other, is_child, &all);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &size);
    MPI_Comm_rank(node, &own);
    CHECK(size == (getenv("MPIR_CVAR_NOLOCAL") ? 1 : is_local(1 - rank) ? 4 : 2));
    MPI_Win_allocate_shared(sizeof *base, 1, MPI_INFO_NULL, size == 4 ? all : node, &base, &window);
    *base = 100 * own;
    MPI_Win_fence(0, window);
    for (int target = 0; target < size; target++)
        MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (int member = 0; member < size; member++)
        CHECK(base[member - own] == 100 * member + size);
    MPI_Win_free(&window);
    check_allreduce(all, 3000, 0);
    MPI_Comm_free(&node);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
}

static MPI_Comm accept_by_file(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other_job;
    open_port_by_file(port);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other_job);
    MPI_Comm_set_errhandler(other_job, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Close_port(port);
    return other_job;
}

static void check_failed_process(int error)
{
    int class;
    MPI_Error_class(error, &class);
    CHECK(class == MPIX_ERR_PROC_FAILED);
}

/* This and `deserted` are two jobs, as `connect` and `accept` are. */
TEST(deserter)
{
    MPI_Comm other_job = connect_by_file();
    MPI_Barrier(other_job);
    usleep(100000);
    _exit(EXIT_SUCCESS);
}

/* Rank 0 has had contact with the deserter, and rank 1 has not. TRYST_TEST_STEP says how they first
 * wait; afterwards every way fails. */
TEST(deserted)
{
    MPI_Comm other_job = accept_by_file();
    MPI_Message message;
    MPI_Barrier(other_job);
    for (unsigned long i = 0; i < 8; i++) {
        unsigned long step = (number_setting("TRYST_TEST_STEP", 0) + i) % 8;
        int source = step % 2 ? MPI_ANY_SOURCE : 0, found = 0, error;
        CONTEXT("step %lu", step);
        if (step < 2)
            error = MPI_Recv(nullptr, 0, MPI_BYTE, source, 0, other_job, MPI_STATUS_IGNORE);
        else if (step < 4)
            error = MPI_Probe(source, 0, other_job, MPI_STATUS_IGNORE);
        else if (step < 6)
            error = MPI_Mprobe(source, 0, other_job, &message, MPI_STATUS_IGNORE);
        else
            while (!(error = MPI_Iprobe(source, 0, other_job, &found, MPI_STATUS_IGNORE)))
                CHECK(!found);
        check_failed_process(error);
    }
    MPI_Comm_free(&other_job);
}

/* Goes without a word, but in good order: by MPI_Finalize, or with TRYST_TEST_STEP by
 * disconnecting. */
TEST(leaver)
{
    MPI_Comm other_job = connect_by_file();
    if (number_setting("TRYST_TEST_STEP", 0))
        MPI_Comm_disconnect(&other_job);
    else
        MPI_Comm_free(&other_job);
}

TEST(left)
{
    MPI_Comm other_job = accept_by_file();
    MPI_Request request;
    MPI_Status status;
    int flag;
    MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, other_job, &request);
    for (double start = MPI_Wtime(); MPI_Wtime() - start < 2; usleep(1000))
        CHECK(!MPI_Iprobe(0, 0, other_job, &flag, &status) && !flag);
    CHECK(!MPI_Cancel(&request) && !MPI_Wait(&request, &status));
    CHECK(!MPI_Test_cancelled(&status, &flag) && flag);
    MPI_Comm_disconnect(&other_job);
}

/* Disconnects and runs on, until the port's file is emptied. */
TEST(aloof)
{
    MPI_Comm other_job = connect_by_file();
    MPI_Comm_disconnect(&other_job);
    FILE *file = fopen(needed_setting("TRYST_TEST_PORT"), "r");
    CHECK(file);
    for (int found; !fseek(file, 0, SEEK_END) && ftell(file) > 0; usleep(1000))
        MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    fclose(file);
}

TEST(spurned)
{
    MPI_Comm other_job = accept_by_file();
    usleep(300000);
    check_failed_process(MPI_Ssend(nullptr, 0, MPI_BYTE, 0, 0, other_job));
    CHECK(!MPI_Comm_disconnect(&other_job));
    MPI_Barrier(WORLD);
    const char *file = needed_setting("TRYST_TEST_PORT");
    CHECK(file && !truncate(file, 0));
}

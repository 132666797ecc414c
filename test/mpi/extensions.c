/* The tool interface, and MPICH's own extensions. */
#include "harness.h"

TEST_STARTING_MPI(tool_leaves_early)
{
    int provided, before, after;
    MPI_Init(nullptr, nullptr);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_get_num(&before);
    MPI_T_finalize();
    MPI_Barrier(WORLD);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_get_num(&after);
    CHECK(after == before);
    MPI_Finalize();
    MPI_T_finalize();
}

TEST(no_thread_communicators)
{
    MPI_Comm comm, threads;
    int class;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Error_class(MPIX_Threadcomm_init(comm, 2, &threads), &class);
    CHECK(class == MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Comm_free(&comm);
}

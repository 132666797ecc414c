/* What a program learns of an error. */
#include "harness.h"

static MPI_Comm open_forgiving(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

TEST(truncated_nonblocking_collective)
{
    CHECK(ranks == 2);
    MPI_Comm comm = open_forgiving();
    int mine[2] = {}, all[2];
    MPI_Request request;
    MPI_Igather(mine, 1 + rank, MPI_INT, all, 1, MPI_INT, 0, comm, &request);
    CHECK((MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS) == (rank == 0));
    MPI_Comm_free(&comm);
}

static void check_text_fits(int error)
{
    char text[4 * MPI_MAX_ERROR_STRING];
    int length;
    memset(text, '#', sizeof text - 1);
    text[MPI_MAX_ERROR_STRING + 1] = text[sizeof text - 1] = 0;
    MPI_Error_string(error, text, &length);
    CHECK(length < MPI_MAX_ERROR_STRING && text[MPI_MAX_ERROR_STRING] == '#');
    CHECK(strspn(text + MPI_MAX_ERROR_STRING + 2, "#") == sizeof text - MPI_MAX_ERROR_STRING - 3);
}

/* The width of the lines moves the place where the room runs out. */
TEST(long_error_text)
{
    CHECK(ranks == 2);
    MPI_Comm comm = open_forgiving();
    int mine[2] = {}, all[2], index, count;
    int error = MPI_Gather(mine, 1 + rank, MPI_INT, all, 1, MPI_INT, 0, comm);
    CHECK((error != MPI_SUCCESS) == (rank == 0));
    MPI_T_cvar_handle handle;
    CHECK(MPI_T_cvar_get_index("MPIR_CVAR_CHOP_ERROR_STACK", &index) == MPI_SUCCESS);
    MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count);
    for (int width = 60; width < 250; width++) {
        CHECK(MPI_T_cvar_write(handle, &width) == MPI_SUCCESS);
        check_text_fits(error);
    }
    MPI_T_cvar_handle_free(&handle);
    MPI_Comm_free(&comm);
}

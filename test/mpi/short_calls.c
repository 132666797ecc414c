/* The calls that go round MPICH's binding. */
#include "harness.h"

static int handled;

static void count_error(MPI_Comm *comm, int *error, ...)
{
    CHECK(*comm != WORLD && error_says(*error, "truncated"));
    handled++;
}

/* What these return after a handler depends on MPICH's release. */
static void truncate_by(int call, MPI_Comm comm, MPI_Status *status)
{
    int one, done = false;
    MPI_Request request;
    if (call == 0)
        MPI_Recv(&one, 1, MPI_INT, 0, 0, comm, status);
    else if (call == 1)
        MPI_Sendrecv(nullptr, 0, MPI_INT, 0, 1, &one, 1, MPI_INT, 0, 0, comm, status);
    else
        CHECK(!MPI_Irecv(&one, 1, MPI_INT, 0, 0, comm, &request));
    while (call == 2 && !done)
        MPI_Test(&request, &done, status);
    if (call == 3)
        MPI_Wait(&request, status);
}

static void check_half_an_element(void)
{
    int three[3] = {};
    MPI_Datatype ends;
    CONTEXT("half an element");
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    if (rank == 0)
        MPI_Send(three, 6, MPI_CHAR, 1, 0, WORLD);
    else
        CHECK(error_says(MPI_Recv(three, 1, ends, 0, 0, WORLD, MPI_STATUS_IGNORE),
                         "inside an element"));
    MPI_Type_free(&ends);
}

/* They report errors as it does. */
TEST(short_calls_fail)
{
    int two[2] = {}, class;
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Status statuses[4];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    for (int call = 0; call < 4; call++) {
        CONTEXT("call %d", call);
        if (rank == 0)
            MPI_Send(two, 2, MPI_INT, 1, 0, comm);
        else
            truncate_by(call, comm, statuses);
        CHECK(rank == 0 || (handled == call + 1 && statuses->MPI_TAG == 0));
    }
    if (rank == 0)
        MPI_Recv(nullptr, 0, MPI_INT, 1, 1, comm, MPI_STATUS_IGNORE);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    check_half_an_element();

    CONTEXT("a failure among others");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int i = 1; i <= 2; i++) {
        MPI_Send(two, i, MPI_INT, !rank, i, WORLD);
        MPI_Irecv(&two[i - 1], 1, MPI_INT, !rank, i, WORLD, &requests[i]);
    }
    MPI_Error_class(MPI_Waitall(3, requests, memset(statuses, 0xFF, sizeof statuses)), &class);
    CHECK(class == MPI_ERR_IN_STATUS && !statuses[0].MPI_ERROR && !statuses[1].MPI_ERROR &&
          statuses[1].MPI_TAG == 1 && error_says(statuses[2].MPI_ERROR, "truncated"));

    CONTEXT("bad arguments");
    CHECK(error_says(MPI_Send(two, 1, MPI_INT, ranks, 0, WORLD), "rank"));
    CHECK(error_says(MPI_Isend(two, 1, MPI_INT, 0, -1, WORLD, requests), "tag"));
    CHECK(error_says(MPI_Recv(nullptr, 1, MPI_INT, 0, 0, WORLD, statuses), "buffer"));
    CHECK(error_says(MPI_Irecv(two, -1, MPI_INT, 0, 0, WORLD, requests), "count"));
    CHECK(error_says(MPI_Ssend(two, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), "atatype"));
    CHECK(error_says(MPI_Probe(0, 0, MPI_COMM_NULL, statuses), "ommunicator"));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* Buffered sends, MPI_Isendrecv, and persistent requests. Ranks 0 and 1 take part. */
#include "harness.h"

#include <unistd.h>

static void check_status(const MPI_Status *status, int source, int tag, int ints)
{
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK(status->MPI_SOURCE == source && status->MPI_TAG == tag && count == ints);
}

TEST(isendrecv_status)
{
    int out[2] = {rank, 7}, in[3] = {}, class;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Isendrecv(out, 2, MPI_INT, !rank, 5 + rank, in, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                  comm, &request);
    MPI_Wait(&request, &status);
    check_status(&status, !rank, 5 + !rank, 2);
    CHECK(in[0] == !rank && in[1] == 7);

    MPI_Isendrecv(out, 2, MPI_INT, !rank, 0, in, 1, MPI_INT, !rank, 0, comm, &request);
    MPI_Error_class(MPI_Wait(&request, &status), &class);
    CHECK(class == MPI_ERR_TRUNCATE);

    MPI_Isendrecv_replace(out, 2, MPI_INT, rank ? MPI_PROC_NULL : 1, 3, rank ? 0 : MPI_PROC_NULL, 3,
                          comm, &request);
    MPI_Wait(&request, &status);
    check_status(&status, rank ? 0 : MPI_PROC_NULL, rank ? 3 : MPI_ANY_TAG, rank ? 2 : 0);

    status.MPI_SOURCE = 0;
    MPI_Isendrecv(out, 2, MPI_INT, MPI_PROC_NULL, 0, in, 3, MPI_INT, MPI_PROC_NULL, 0, comm,
                  &request);
    MPI_Wait(&request, &status);
    check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    MPI_Comm_free(&comm);
}

TEST(isendrecv_datatypes)
{
    MPI_Datatype evens, other;
    MPI_Request request;
    MPI_Type_vector(4, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    for (int round = 0; round < 4; round++) {
        int data[8];
        for (int i = 0; i < 8; i++)
            data[i] = 10 * rank + i;
        MPI_Isendrecv_replace(data, 1, evens, !rank, 0, !rank, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < 8; i++)
            CHECK(data[i] == 10 * (i % 2 ? rank : !rank) + i);

        int in[4];
        MPI_Isendrecv(data, 1, evens, !rank, 0, in, 4, MPI_INT, !rank, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(in[3] == 10 * rank + 6);
        /* A type that was freed by mistake would give its handle to the next. */
        MPI_Type_contiguous(3, MPI_INT, &other);
        CHECK(other != evens);
        MPI_Type_free(&other);
    }
    MPI_Type_free(&evens);
}

TEST(startall_buffered)
{
    int out[2] = {rank + 1, rank + 3}, in[2] = {}, size;
    void *buffer;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < 2; i++) {
        MPI_Bsend_init(&out[i], 1, MPI_INT, !rank, i, WORLD, &requests[i]);
        MPI_Recv_init(&in[i], 1, MPI_INT, !rank, i, WORLD, &requests[2 + i]);
    }
    MPI_Startall(4, requests);
    MPI_Waitall(4, requests, statuses);
    CHECK(in[0] == !rank + 1 && in[1] == !rank + 3);
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);
    MPI_Buffer_detach((void *) &buffer, &size);
}

TEST(persistent_null_process)
{
    int value = 0, index;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Send_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Waitany(2, requests, &index, &status);
        CHECK(index == 0);
        check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        MPI_Waitany(2, requests, &index, &status);
        CHECK(index == 1);
        MPI_Waitany(2, requests, &index, &status);
        CHECK(index == MPI_UNDEFINED);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

TEST(get_status_keeps_active)
{
    for (int form = 0; form < 4; form++) {
        int value = -1, done = 0, index;
        MPI_Request request;
        MPI_Status status;
        CONTEXT("form %d", form);
        MPI_Recv_init(&value, 1, MPI_INT, !rank, form, WORLD, &request);
        MPI_Start(&request);
        MPI_Send(&rank, 1, MPI_INT, !rank, form, WORLD);
        while (!done)
            if (form == 0)
                MPI_Request_get_status(request, &done, &status);
            else if (form == 1)
                MPI_Request_get_status_all(1, &request, &done, &status);
            else if (form == 2)
                MPI_Request_get_status_any(1, &request, &index, &done, &status);
            else
                MPI_Request_get_status_some(1, &request, &done, &index, &status);
        check_status(&status, !rank, form, 1);
        MPI_Waitany(1, &request, &index, &status);
        CHECK(index == 0 && value == !rank);
        check_status(&status, !rank, form, 1);
        MPI_Request_free(&request);
    }
}

static void test_until_done(int count, MPI_Request *requests)
{
    /* Hidden from gcc, which takes the constant for an array that is too short. */
    MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
    for (int done = 0; !done;)
        MPI_Testall(count, requests, &done, ignore);
}

TEST(testall_collective)
{
    int sum = 0;
    MPI_Request request;
    MPI_Allreduce_init(&ranks, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    test_until_done(1, &request);
    CHECK(sum == ranks * ranks);
    MPI_Request_free(&request);
}

/* MPICH goes through requests in batches of 64. */
TEST(testall_many)
{
    enum { COUNT = 100 };
    int value = -1, index, flag;
    MPI_Request requests[COUNT];
    MPI_Recv_init(&value, 1, MPI_INT, !rank, 0, WORLD, &requests[0]);
    MPI_Start(&requests[0]);
    for (int i = 1; i < COUNT; i++)
        MPI_Isend(&rank, 1, MPI_INT, i == 1 ? !rank : MPI_PROC_NULL, 0, WORLD, &requests[i]);
    test_until_done(COUNT, requests);
    MPI_Testany(1, requests, &index, &flag, MPI_STATUS_IGNORE);
    CHECK(value == !rank && flag && index == MPI_UNDEFINED);
    MPI_Request_free(&requests[0]);
}

/* A flush ends only when all the messages have left, and these cannot before they are received. */
TEST(automatic_buffer)
{
    struct data data = data_open(CONTIGUOUS, 4 * MIB);
    int size, done = 0;
    void *buffer;
    MPI_Request flush;
    if (rank == 0) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        for (int i = 0; i < 3; i++) {
            data_fill(&data, (uint64_t) i);
            MPI_Bsend(data.base, data.count, data.type, 1, 0, WORLD);
        }
        MPI_Buffer_iflush(&flush);
        MPI_Test(&flush, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
        MPI_Buffer_detach((void *) &buffer, &size);
    } else {
        MPI_Barrier(WORLD);
        for (int i = 0; i < 3; i++) {
            MPI_Recv(data.base, data.count, data.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
            data_check(&data, (uint64_t) i, data.size);
        }
    }
    data_close(&data);
}

/* The flush ends at once, and is polled again for as long as the receive takes. */
TEST(flush_polled_again)
{
    int value = 0, size;
    void *buffer;
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Buffer_iflush(&requests[0]);
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &requests[1]);
        test_until_done(2, requests);
        CHECK(value == 1);
        MPI_Buffer_detach((void *) &buffer, &size);
    } else {
        usleep(50000);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
}

/* Whatever sizes the buffer accepts, it keeps within its bounds. */
TEST(odd_buffer)
{
    enum { SIZE = 400 };
    alignas(16) char space[SIZE + 16] = {};
    char message[SIZE];
    int size;
    void *buffer;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    memset(message, 1, SIZE);
    MPI_Buffer_attach(space + 1, SIZE);
    for (int count = 1; count <= SIZE; count++) {
        if (MPI_Bsend(message, count, MPI_CHAR, 0, 0, comm) == MPI_SUCCESS)
            MPI_Recv(message, count, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
        else
            CHECK(count > SIZE - MPI_BSEND_OVERHEAD);
        CHECK(space[1 + SIZE] == 0);
    }
    MPI_Buffer_detach((void *) &buffer, &size);
    MPI_Comm_free(&comm);
}

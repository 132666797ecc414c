/* Matching through MPI's calls. test/unit/match.c checks the order more widely. */
#include "harness.h"

enum { MANY = 200000 };

/* The value of each message is its tag. Walking a list would take longer than a test may. */
static void receive_backwards(int *values, MPI_Request *requests, bool with_wildcards)
{
    for (int tag = MANY - 1; tag >= 0; tag--)
        MPI_Irecv(&values[tag], 1, MPI_INT, with_wildcards && tag % 2 ? MPI_ANY_SOURCE : 0, tag,
                  WORLD, &requests[tag]);
}

TEST(matching_backwards)
{
    int *values = calloc(MANY, sizeof *values);
    MPI_Request *requests = calloc(MANY, sizeof *requests);
    MPI_Status *statuses = calloc(MANY, sizeof *statuses);
    for (int round = 0; round < 4; round++) {
        bool posted = round % 2;
        CONTEXT("round %d", round);
        for (int tag = 0; tag < MANY; tag++)
            values[tag] = rank == 0 ? tag : -1;
        if (rank == 1 && posted)
            receive_backwards(values, requests, round > 1);
        MPI_Barrier(WORLD);
        for (int tag = 0; rank == 0 && tag < MANY; tag++)
            MPI_Isend(&values[tag], 1, MPI_INT, 1, tag, WORLD, &requests[tag]);
        MPI_Sendrecv(nullptr, 0, MPI_BYTE, !rank, MANY, nullptr, 0, MPI_BYTE, !rank, MANY, WORLD,
                     MPI_STATUS_IGNORE);
        if (rank == 1 && !posted)
            receive_backwards(values, requests, round > 1);
        MPI_Waitall(MANY, requests, statuses);
        for (int tag = 0; rank == 1 && tag < MANY; tag++)
            CHECK(values[tag] == tag && statuses[tag].MPI_TAG == tag && !statuses[tag].MPI_SOURCE);
    }
    CONTEXT("cancels");
    receive_backwards(values, requests, true);
    for (int tag = 0, cancelled; tag < MANY; tag++)
        CHECK(!MPI_Cancel(&requests[tag]) && !MPI_Wait(&requests[tag], statuses) &&
              !MPI_Test_cancelled(statuses, &cancelled) && cancelled);
    free(values);
    free(requests);
    free(statuses);
}

/* Behind many entries that match nothing, so that the index decides. */
TEST(matching_order)
{
    enum { OTHERS = 20, TAG = 100 };
    static const int sources[] = {MPI_ANY_SOURCE, 0, 0, MPI_ANY_SOURCE, 0, MPI_ANY_SOURCE};
    static const int tags[] = {TAG, MPI_ANY_TAG, TAG, MPI_ANY_TAG, TAG, TAG};
    MPI_Request others[OTHERS], requests[COUNT_OF(tags)];
    MPI_Comm elsewhere;
    int values[COUNT_OF(tags)];
    MPI_Comm_dup(WORLD, &elsewhere);
    for (int i = 0; i < OTHERS; i++)
        MPI_Irecv(nullptr, 0, MPI_BYTE, !rank, i, elsewhere, &others[i]);
    for (size_t i = 0; rank == 1 && i < COUNT_OF(tags); i++)
        MPI_Irecv(&values[i], 1, MPI_INT, sources[i], tags[i], WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i < (int) COUNT_OF(tags); i++)
        MPI_Send(&i, 1, MPI_INT, 1, TAG, WORLD);
    for (int i = 0; rank == 1 && i < (int) COUNT_OF(tags); i++)
        CHECK(!MPI_Wait(&requests[i], MPI_STATUS_IGNORE) && values[i] == i);
    for (int i = 0; i < OTHERS; i++)
        CHECK(!MPI_Send(nullptr, 0, MPI_BYTE, !rank, i, elsewhere) &&
              !MPI_Wait(&others[i], MPI_STATUS_IGNORE));
    MPI_Comm_free(&elsewhere);
}

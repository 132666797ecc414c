/* What is still under way when its communicator or datatype is freed. */
#include <unistd.h>

#include "harness.h"

static char bytes[2 * MIB];

/* Each kind of send ends, although its message is only ever probed. */
static void drop_on_free(int size, bool synchronous)
{
    MPI_Comm comm;
    MPI_Request request = MPI_REQUEST_NULL;
    CONTEXT("%d bytes, synchronous %d", size, synchronous);
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0)
        (synchronous ? MPI_Issend : MPI_Isend)(bytes, size, MPI_BYTE, 1, 0, comm, &request);
    else
        MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!MPI_Comm_free(&comm));
}

/* The message arrives after the free, and the next communicator gets the same context id. */
static void never_matches_later(int how, int flag)
{
    MPI_Group all;
    MPI_Request request;
    MPI_Comm_group(WORLD, &all);
    for (int value = 0, received; value < 2; value++) {
        MPI_Comm comm;
        if (how == 0)
            MPI_Comm_dup(WORLD, &comm);
        else if (how == 1)
            MPI_Comm_create_group(WORLD, all, 5, &comm);
        else
            CHECK(!MPI_Comm_idup(WORLD, &comm, &request) && !MPI_Wait(&request, MPI_STATUS_IGNORE));
        if (rank == 0)
            CHECK(flag_await(flag, 20) && !MPI_Send(&value, 1, MPI_INT, 1, 0, comm));
        else if (value == 1)
            CHECK(!MPI_Recv(&received, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) && received == 1);
        MPI_Comm_free(&comm);
        if (rank == 1)
            flag_raise(flag);
    }
    MPI_Group_free(&all);
}

TEST(never_received)
{
    const int sizes[] = {0, 4, 60000, sizeof bytes};
    flags_open();
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++)
        drop_on_free(sizes[i / 2], i % 2);
    for (int how = 0; how < 3; how++)
        never_matches_later(how, how);
    if (rank == 0) /* for MPI_Finalize */
        MPI_Send(bytes, 100, MPI_BYTE, 1, 77, WORLD);
    else
        MPI_Probe(0, 77, WORLD, MPI_STATUS_IGNORE);
}

/* What one session leaves in the queues is gone in the next. */
TEST_STARTING_MPI(never_received_in_sessions)
{
    for (int round = 0; round < 3; round++) {
        struct session own_session = session_open();
        MPI_Comm comm = own_session.comm;
        int found;
        MPI_Comm_rank(comm, &rank);
        CHECK(!MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE) && !found);
        MPI_Barrier(comm);
        usleep(rank == 0 ? 50000 : 0);
        for (int i = 0; rank == 0 && i < 20; i++)
            MPI_Send(bytes, 100, MPI_BYTE, 1, 0, comm);
        session_close(&own_session);
    }
}

static int deletions;

static int communicate(int handle, int key, void *value, void *state)
{
    (void) handle, (void) key, (void) value, (void) state;
    MPI_Request request;
    deletions++;
    check_allreduce(WORLD, 3, 0);
    MPI_Ibarrier(WORLD, &request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* On rank 0, a freed request holds the last reference. */
TEST(callback_communicates)
{
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request request;
    int comm_key, type_key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, communicate, &comm_key, nullptr);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, communicate, &type_key, nullptr);
    /* For a datatype, the tcp netmod has a known fault: see docs/limits.md. */
    for (int of_type = 0; of_type <= !setting_is("MPIR_CVAR_NEMESIS_NETMOD", "tcp"); of_type++) {
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_vector(2, MIB / 2, MIB, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        CHECK(of_type ? !MPI_Type_set_attr(type, type_key, nullptr)
                      : !MPI_Comm_set_attr(comm, comm_key, nullptr));
        if (rank == 0)
            CHECK(!MPI_Isend(bytes, 1, type, 1, 0, comm, &request) && !MPI_Request_free(&request));
        else
            MPI_Recv(bytes, 1, type, 0, 0, comm, MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
        MPI_Sendrecv(nullptr, 0, MPI_BYTE, 1 - rank, 1, nullptr, 0, MPI_BYTE, 1 - rank, 1, WORLD,
                     MPI_STATUS_IGNORE);
        CHECK(deletions == 1 + of_type);
    }
    MPI_Comm_free_keyval(&comm_key);
    MPI_Type_free_keyval(&type_key);
}

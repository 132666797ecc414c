/* The counters show that Tryst's own code ran, where MPICH's would give the same result. */
#include "harness.h"

enum { ROUNDS = 100 };

/* Between ranks 0 and 1. Over sockets, a nonblocking send may join a burst instead. */
TEST(direct_messages)
{
    MPI_Request request;
    int value = 0;
    MPI_Barrier(WORLD);
    MPI_Barrier(WORLD);
    flags_open();
    for (int round = 0; round < ROUNDS; round++) {
        unsigned long long sends = counter("direct_sends"), receives = counter("direct_receives");
        bool blocking = round % 2;
        if (rank == 1) {
            MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request);
            flag_raise(round);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK(value == round && counter("direct_receives") == receives + 1);
            continue;
        }
        CHECK(flag_await(round, 20));
        if (blocking)
            MPI_Send(&round, 1, MPI_INT, 1, 0, WORLD);
        else
            CHECK(!MPI_Isend(&round, 1, MPI_INT, 1, 0, WORLD, &request) &&
                  !MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK(counter("direct_sends") == sends + 1 || !(blocking || is_local(1)));
    }
}

/* Over sockets, a long contiguous message is not copied into frames. */
TEST(lent_data)
{
    struct data data = data_open(CONTIGUOUS, 100 * KIB);
    unsigned long long before = counter("lent_bytes");
    if (rank == 0) {
        data_fill(&data, 1);
        MPI_Send(data.base, 1, data.type, 1, 0, WORLD);
        CHECK(counter("lent_bytes") - before == data.size);
    } else {
        MPI_Recv(data.base, 1, data.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    data_check(&data, 1, data.size);
    data_close(&data);
}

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

enum way { MPICHS, BY_BUFFERS, BY_EXCHANGE };

static void check_way(enum way way)
{
    static unsigned long long by_buffers, by_exchange;
    unsigned long long buffers = counter("board_collectives") - by_buffers,
                       exchanges = counter("exchange_collectives") - by_exchange;
    CHECK(buffers == (way == BY_BUFFERS) && exchanges == (way == BY_EXCHANGE));
    by_buffers += buffers;
    by_exchange += exchanges;
}

/* Inside a node. Each way to store gets its first trial within these calls. */
TEST(collectives_past_cache)
{
    enum { CALLS = 24 };
    for (int kind = 0; kind < 2; kind++) {
        unsigned long long before = counter("past_cache_collectives");
        for (int round = 0; round < CALLS; round++)
            (kind ? check_alltoall : check_allreduce)(WORLD, 9001, round);
        unsigned long long calls = counter("past_cache_collectives") - before;
        CONTEXT("kind %d: %llu calls", kind, calls);
        CHECK(calls > 0 && calls < CALLS);
    }
}

/* As the table in docs/protocols.md has it. It comes first in its job, which is one node or 2
 * ranks. */
TEST(own_collectives)
{
    bool on = !getenv("MPIR_CVAR_DEVICE_COLLECTIVES"), local = is_local(!rank), few = ranks <= 16;
    enum way short_way = !on || !few ? MPICHS : local ? BY_BUFFERS : BY_EXCHANGE;
    enum way long_way = on && local ? BY_BUFFERS : MPICHS;
    CHECK(!counter("board_collectives") && !counter("exchange_collectives"));
    CONTEXT("barrier");
    MPI_Barrier(WORLD);
    check_way(short_way);
    CONTEXT("short allreduce");
    check_allreduce(WORLD, 3, 0);
    check_way(short_way);
    CONTEXT("long allreduce");
    check_allreduce(WORLD, 100000, 0);
    check_way(long_way);
    CONTEXT("alltoall");
    check_alltoall(WORLD, 100, 0);
    check_way(long_way);
}

/* Eager messages: the methods that timing chooses among, and when a message leaves. */
#include "harness.h"

static const size_t sizes[] = {2 * KIB, 9000, 40000, 200000};

/* Enough for each method's first trial, at one size. */
enum { ROUNDS = 24 };

static size_t size_in(int round)
{
    return sizes[round / ROUNDS];
}

static void receive_as(enum layout layout, size_t size, size_t room, int round)
{
    struct data data = data_open(layout, room);
    int error = MPI_Recv(data.base, 1, data.type, 0, round, WORLD, MPI_STATUS_IGNORE);
    CHECK(room < size ? error_says(error, "truncated") : !error);
    data_check(&data, (uint64_t) round, room < size ? room : size);
    data_close(&data);
}

/* Each method meets posted and unexpected receives, gaps, and buffers too small or too large. The
 * variant decides which, since a trial lasts a few messages only. */
TEST(eager_methods)
{
    unsigned long variant = number_setting("TRYST_TEST_COUNT", 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < ROUNDS * (int) COUNT_OF(sizes); round++) {
        size_t size = size_in(round), rooms[] = {size, size / 2 / 8 * 8, 2 * size};
        CONTEXT("round %d", round);
        if (rank == 0) {
            struct data data = data_open(CONTIGUOUS, size);
            data_fill(&data, (uint64_t) round);
            MPI_Barrier(WORLD);
            MPI_Send(data.base, 1, data.type, 1, round, WORLD);
            data_close(&data);
            continue;
        }
        MPI_Barrier(WORLD);
        if (variant)
            MPI_Probe(0, round, WORLD, MPI_STATUS_IGNORE);
        receive_as(round % 2 ? TINY_BLOCKS : CONTIGUOUS, size, rooms[round % 3], round);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK(rank != 0 || counter("past_cache_sends") > 0);
    CHECK(counter("copy_messages") + counter("get_messages") + counter("split_messages") == 0);
}

/* The receiver waits inside MPI, where it sees an offer at once. Now and then it may be late, so
 * the test goes on until the chooser has tried often enough. */
TEST(eager_offers)
{
    bool possible = !setting_is("MPIR_CVAR_TRYST_LMT", "copy");
    struct data out = data_open(CONTIGUOUS, 100000);
    MPI_Request request;
    data_fill(&out, 1);
    for (int round = 0, read = 0; possible ? read < 6 : round < 200; round++) {
        struct data in = data_open(round % 2 ? ODD_BLOCKS : CONTIGUOUS, out.size);
        CHECK(round < 100000);
        if (rank == 1 && round % 4 < 2)
            MPI_Irecv(in.base, 1, in.type, 0, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        if (rank == 0)
            MPI_Send(out.base, 1, out.type, 1, 0, WORLD);
        read = (int) counter("offers_read");
        MPI_Bcast(&read, 1, MPI_INT, 0, WORLD);
        CHECK(possible || !read);
        if (rank == 1 && round % 4 >= 2)
            MPI_Irecv(in.base, 1, in.type, 0, 0, WORLD, &request);
        if (rank == 1 && !MPI_Wait(&request, MPI_STATUS_IGNORE))
            data_check(&in, 1, in.size);
        data_close(&in);
    }
    data_close(&out);
}

static void send_to_absent(struct data *data, int round, bool cancelling)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    data_fill(data, (uint64_t) round);
    CHECK(flag_await(2 * round, 20));
    MPI_Isend(data->base, 1, data->type, 1, round, WORLD, &request);
    if (cancelling)
        MPI_Cancel(&request);
    else
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    flag_raise(2 * round + 1);
    if (cancelling)
        CHECK(!MPI_Wait(&request, &status) && !MPI_Test_cancelled(&status, &cancelled) &&
              cancelled);
}

/* Whichever the method, a send completes while its receiver is outside MPI, and can be cancelled.
 * No offer is made while the cores are crowded, so the test goes on until one was. */
TEST(eager_buffering)
{
    enum { ALL_ROUNDS = ROUNDS * COUNT_OF(sizes) };
    for (int pass = 0, withdrawn = 0; !withdrawn; pass++) {
        CHECK(pass < 1000);
        flags_open();
        for (int round = 0; round < ALL_ROUNDS; round++) {
            size_t size = round < 3 * ROUNDS ? size_in(round) : 256 * KIB;
            struct data data = data_open(CONTIGUOUS, size);
            bool cancelling = round % 3 == 2;
            CONTEXT("round %d", round);
            if (rank == 0) {
                send_to_absent(&data, round, cancelling);
            } else {
                flag_raise(2 * round);
                CHECK(flag_await(2 * round + 1, 20));
                if (!cancelling)
                    receive_as(round % 2 ? ODD_BLOCKS : CONTIGUOUS, size, size, round);
            }
            data_close(&data);
            MPI_Sendrecv(nullptr, 0, MPI_BYTE, !rank, 999, nullptr, 0, MPI_BYTE, !rank, 999, WORLD,
                         MPI_STATUS_IGNORE);
        }
        withdrawn = (int) counter("offers_withdrawn");
        MPI_Bcast(&withdrawn, 1, MPI_INT, 0, WORLD);
    }
}

/* The sender of buffered sends may never call MPI again. */
TEST(buffered_sends_leave)
{
    enum { SENDS = 8 };
    static char room[SENDS * (sizeof(int) + MPI_BSEND_OVERHEAD)];
    void *detached;
    int size;
    flags_open();
    MPI_Buffer_attach(room, sizeof room);
    MPI_Barrier(WORLD);
    for (int i = 0, value = -1; i < SENDS; i++)
        if (rank == 0)
            MPI_Bsend(&i, 1, MPI_INT, 1, 0, WORLD);
        else
            CHECK(!MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE) && value == i);
    if (rank == 0)
        CHECK(flag_await(0, 20));
    else
        flag_raise(0);
    MPI_Buffer_detach(&detached, &size);
}

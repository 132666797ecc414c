/* The corners of MPI's point-to-point calls, between ranks 0 and 1. */
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define LARGE (600 * KIB)

static void send_pattern(enum layout layout, size_t size, int tag)
{
    struct data data = data_open(layout, size);
    data_fill(&data, (uint64_t) tag);
    CHECK(MPI_Send(data.base, 1, data.type, 1, tag, WORLD) == MPI_SUCCESS);
    data_close(&data);
}

static void receive_pattern(enum layout layout, size_t size, int tag)
{
    struct data data = data_open(layout, size);
    MPI_Recv(data.base, 1, data.type, 0, tag, WORLD, MPI_STATUS_IGNORE);
    data_check(&data, (uint64_t) tag, size);
    data_close(&data);
}

static void receive_truncated(enum layout layout, size_t room, int tag)
{
    struct data data = data_open(layout, room);
    int class;
    if (tag % 2)
        MPI_Probe(0, tag, WORLD, MPI_STATUS_IGNORE);
    MPI_Error_class(MPI_Recv(data.base, 1, data.type, 0, tag, WORLD, MPI_STATUS_IGNORE), &class);
    CHECK(class == MPI_ERR_TRUNCATE);
    data_check(&data, (uint64_t) tag, room);
    data_close(&data);
}

TEST(truncation)
{
    const struct {
        size_t size, room;
    } cases[] = {{LARGE, 0}, {LARGE, 8},   {LARGE, 300 * KIB}, {LARGE, LARGE - 8},
                 {7000, 0},  {7000, 3000}, {60000, 40000}};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int tag = 0; tag < (int) COUNT_OF(cases) * LAYOUTS * LAYOUTS; tag++) {
        CONTEXT("truncation %d", tag);
        int pair = tag % (LAYOUTS * LAYOUTS), i = tag / (LAYOUTS * LAYOUTS);
        if (rank == 0)
            send_pattern(pair % LAYOUTS, cases[i].size, tag);
        else if (rank == 1)
            receive_truncated(pair / LAYOUTS, cases[i].room, tag);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void cancel_send(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
}

static void cancel_repeatedly(const struct data *data, int times)
{
    MPI_Request request;
    for (int i = 0; rank == 0 && i < times; i++) {
        MPI_Isend(data->base, 1, data->type, 1, 7, WORLD, &request);
        cancel_send(&request);
    }
    MPI_Barrier(WORLD);
}

TEST(cancel)
{
    for (enum layout layout = 0; layout < LAYOUTS; layout++) {
        struct data data[3];
        MPI_Request requests[3];
        for (int i = 0; i < 3; i++) {
            data[i] = data_open(layout, LARGE);
            if (rank == 0) {
                data_fill(&data[i], (uint64_t) i);
                MPI_Isend(data[i].base, 1, data[i].type, 1, 5, WORLD, &requests[i]);
            }
        }
        if (rank == 0)
            cancel_send(&requests[1]);
        MPI_Barrier(WORLD);
        for (int i = 0; i < 3; i++) {
            if (rank == 0)
                MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            if (rank == 1 && i != 1) {
                MPI_Recv(data[i].base, 1, data[i].type, 0, 5, WORLD, MPI_STATUS_IGNORE);
                data_check(&data[i], (uint64_t) i, LARGE);
            }
            data_close(&data[i]);
        }
    }

    CONTEXT("a cancelled send must leave nothing behind on either side");
    struct data data = data_open(CONTIGUOUS, LARGE);
    int times = getenv("TRYST_TEST_SMALL") ? 20 : 4000;
    cancel_repeatedly(&data, times / 2);
    size_t before = mallinfo2().uordblks;
    cancel_repeatedly(&data, times);
    CHECK(!is_local(1 - rank) ||
          mallinfo2().uordblks < before + 16 * KIB); /* a library's pools may grow */
    data_close(&data);
}

/* The standard's own example: the receiver has never heard from the sender, and is in MPI_Finalize.
 */
TEST(late_cancel)
{
    struct data data = data_open(CONTIGUOUS, LARGE);
    MPI_Request request;
    if (rank == 0) {
        usleep(200000);
        MPI_Isend(data.base, 1, data.type, 1, 0, WORLD, &request);
        cancel_send(&request);
    }
    data_close(&data);
}

TEST(matched_probe)
{
    for (int layout = 0; layout < LAYOUTS; layout++) {
        struct data data = data_open(layout, LARGE);
        MPI_Message message;
        if (rank == 0) {
            send_pattern(LAYOUTS - 1 - layout, LARGE, layout);
        } else if (rank == 1) {
            MPI_Mprobe(MPI_ANY_SOURCE, layout, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(data.base, 1, data.type, &message, MPI_STATUS_IGNORE);
            data_check(&data, (uint64_t) layout, LARGE);
        }
        data_close(&data);
    }
}

TEST(freed_datatype)
{
    for (int layout = 0; rank < 2 && layout < LAYOUTS; layout++) {
        struct data data = data_open(layout, LARGE);
        MPI_Request request;
        if (rank == 0) {
            data_fill(&data, 3);
            MPI_Isend(data.base, 1, data.type, 1, 0, WORLD, &request);
        } else {
            MPI_Irecv(data.base, 1, data.type, 0, 0, WORLD, &request);
        }
        MPI_Type_free(&data.type);
        struct data successor = data_open(ODD_BLOCKS, 5000); /* takes its place, if it is gone */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        data_check(&data, 3, LARGE);
        data_close(&successor);
        data_close(&data);
    }
}

/* Both ways at once, with more fine-grained messages than there are pipeline buffers. */
TEST(crossing)
{
    enum { MESSAGES = 48 };
    struct data out[MESSAGES], in[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    int count = rank > 1 ? 0 : getenv("TRYST_TEST_SMALL") ? 8 : MESSAGES;
    for (int i = 0; i < count; i++) {
        out[i] = data_open(i % LAYOUTS, LARGE);
        in[i] = data_open(i / LAYOUTS % LAYOUTS, LARGE);
        data_fill(&out[i], 2 * (uint64_t) i + (uint64_t) rank);
        MPI_Isend(out[i].base, 1, out[i].type, 1 - rank, i, WORLD, &requests[i]);
    }
    for (int i = count; i-- > 0;)
        MPI_Irecv(in[i].base, 1, in[i].type, 1 - rank, i, WORLD, &requests[count + i]);
    for (int i = 0; i < 2 * count; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        data_check(&in[i], 2 * (uint64_t) i + 1 - (uint64_t) rank, LARGE);
        data_close(&in[i]);
        data_close(&out[i]);
    }
}

static void transfer_at(unsigned char *base, size_t size, int seed, int protection)
{
    struct data data = {.base = base, .size = size - 64, .block = SIZE_MAX, .extent = size};
    memset(base, 0, size);
    if (rank == 0) {
        data_fill(&data, (uint64_t) seed);
        CHECK(!protection || !mprotect(base, size, protection));
        MPI_Send(base, (int) data.size, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(base, (int) data.size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    data_check(&data, (uint64_t) seed, data.size);
}

static unsigned char *map(void *place)
{
    void *base = mmap(place, LARGE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    CHECK(base != MAP_FAILED);
    return base;
}

/* A stale registration would show the old pages. */
TEST(remapped)
{
    unsigned char *mapped = nullptr, *allocated = nullptr;
    for (int i = 0; rank < 2 && i < 6; i++) {
        mapped = map(mapped);
        transfer_at(mapped, LARGE, i, 0);
        CHECK(!munmap(mapped, LARGE));
    }
    for (int i = 0; rank < 2 && i < 6; i++) {
        size_t size = LARGE + (size_t) (i * 5 % 3) * 100 * KIB;
        unsigned char *moved = realloc(allocated, size);
        CHECK(moved);
        transfer_at(allocated = moved, size, i, 0);
    }
    free(allocated);
}

TEST(read_only)
{
    unsigned char *mapped = map(nullptr);
    if (rank < 2)
        transfer_at(mapped, LARGE, 1, PROT_READ);
    munmap(mapped, LARGE);
}

/* While a child shares the pages, the parent's next write moves it to new ones. */
TEST(forked)
{
    if (rank > 1)
        return;
    unsigned char *mapped = map(nullptr);
    int gate[2], status;
    transfer_at(mapped, LARGE, 1, 0);
    CHECK(!pipe(gate));
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child)
        _exit(read(gate[0], &status, 1) != 1);
    transfer_at(mapped, LARGE, 2, 0);
    CHECK(write(gate[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    transfer_at(mapped, LARGE, 3, 0);
    munmap(mapped, LARGE);
}

/* An RTS or a synchronous send that meets a revoked communicator must be answered, and must not eat
 * what follows it. */
TEST(revoked)
{
    MPI_Comm doomed;
    MPI_Comm_dup(WORLD, &doomed);
    MPI_Comm_set_errhandler(doomed, MPI_ERRORS_RETURN);
    flags_open();
    if (rank == 0) {
        struct data data = data_open(CONTIGUOUS, LARGE);
        MPI_Request requests[2];
        flag_raise(0);
        CHECK(flag_await(1, 20));
        CHECK(MPI_Issend(data.base, 1, MPI_BYTE, 1, 0, doomed, &requests[0]) == MPI_SUCCESS);
        CHECK(MPI_Isend(data.base, 1, data.type, 1, 0, doomed, &requests[1]) == MPI_SUCCESS);
        send_pattern(CONTIGUOUS, 100, 4);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        data_close(&data);
    } else if (rank == 1) {
        CHECK(flag_await(0, 20));
        MPIX_Comm_revoke(doomed);
        flag_raise(1);
        receive_pattern(CONTIGUOUS, 100, 4);
    }
    MPI_Barrier(WORLD);
    CHECK(MPI_Comm_free(&doomed) == MPI_SUCCESS);
}

/* Needs an eager limit above these sizes. */
TEST(raised_limit)
{
    unsigned long long before = counter("eager_bytes");
    MPI_Barrier(WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int tag = 0; tag < 2 * LAYOUTS * LAYOUTS; tag++) {
        CONTEXT("raised limit %d", tag);
        enum layout layout = tag / 2 % LAYOUTS;
        if (rank == 0) {
            send_pattern(tag / 2 / LAYOUTS, LARGE, tag);
            send_pattern(CONTIGUOUS, LARGE, tag);
        } else if (rank == 1) {
            if (tag % 2)
                MPI_Probe(0, tag, WORLD, MPI_STATUS_IGNORE);
            receive_pattern(layout, LARGE, tag);
            receive_truncated(layout, LARGE / 2, tag);
        }
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK(rank != 1 || counter("eager_bytes") - before >= 4ULL * LAYOUTS * LAYOUTS * LARGE);
}

/* It starts MPI itself: the message must be whole when MPI_Finalize returns. */
TEST_STARTING_MPI(freed_requests)
{
    MPI_Request request;
    MPI_Comm comm;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_dup(WORLD, &comm);
    struct data data = data_open(ODD_BLOCKS, 64 * MIB);
    if (rank == 0) {
        data_fill(&data, 1);
        MPI_Isend(data.base, 1, data.type, 1, 0, comm, &request);
    } else {
        MPI_Irecv(data.base, 1, data.type, 0, 0, comm, &request);
    }
    MPI_Request_free(&request);
    MPI_Type_free(&data.type);
    MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    MPI_Finalize();
    data_check(&data, 1, data.size);
    data_close(&data);
}

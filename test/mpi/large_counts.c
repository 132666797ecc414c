/* One-sided and point-to-point calls with counts past 2^32, between ranks 0 and 1. */
#include "harness.h"

#include <sys/mman.h>
#include <unistd.h>

#define SIZE (((MPI_Count) 1 << 32) + 4096)
#define BYTE MPI_UNSIGNED_CHAR

/* All but the tail of a vast buffer is the same few pages over and over, so it costs little memory.
 * Only the tail, which lies past 2^32, holds data. */
enum { RING = 4 << 20, TAIL = 4096 };

static unsigned char *vast_open(void)
{
    int ring = memfd_create("ring", 0);
    unsigned char *base = mmap(nullptr, SIZE, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(ring >= 0 && base != MAP_FAILED && ftruncate(ring, RING) == 0);
    for (MPI_Count at = 0; at < SIZE - TAIL; at += RING)
        CHECK(mmap(base + at, RING, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                   ring, 0) != MAP_FAILED);
    close(ring);
    return base;
}

static void fill_tail(unsigned char *base, uint64_t seed)
{
    for (size_t i = 0; i < TAIL; i++)
        base[SIZE - TAIL + i] = pattern(seed, i);
}

static void check_tail(const unsigned char *base, uint64_t seed)
{
    for (size_t i = 0; i < TAIL; i++)
        CHECK(base[SIZE - TAIL + i] == pattern(seed, i));
}

enum call { PUT, GET, ACCUMULATE, SWAP, READ, CALLS };

static void move(enum call call, unsigned char *data, unsigned char *result, int target,
                 MPI_Datatype type, MPI_Win win)
{
    MPI_Count count = type == BYTE ? SIZE : SIZE / TAIL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock_all(0, win);
    if (call == PUT)
        MPI_Put_c(data, SIZE, BYTE, target, 0, count, type, win);
    else if (call == GET)
        MPI_Rget_c(result, SIZE, BYTE, target, 0, count, type, win, &request);
    else if (call == ACCUMULATE)
        MPI_Raccumulate_c(data, SIZE, BYTE, target, 0, count, type, MPI_REPLACE, win, &request);
    else if (call == SWAP)
        MPI_Get_accumulate_c(data, count, type, result, SIZE, BYTE, target, 0, count, type,
                             MPI_REPLACE, win);
    else
        MPI_Rget_accumulate_c(nullptr, 0, BYTE, result, count, type, target, 0, SIZE, BYTE,
                              MPI_NO_OP, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

static void move_all(int target, bool derived)
{
    unsigned char *window = vast_open(), *data = vast_open(), *result = vast_open();
    MPI_Datatype page;
    MPI_Win win;
    MPI_Type_contiguous(TAIL, BYTE, &page);
    MPI_Type_commit(&page);
    MPI_Win_create_c(window, SIZE, 1, MPI_INFO_NULL, WORLD, &win);
    for (enum call call = PUT; call < CALLS; call++) {
        bool reads = call != PUT && call != ACCUMULATE, writes = call != GET && call != READ;
        CONTEXT("call %d to rank %d", call, target);
        fill_tail(window, 1);
        fill_tail(data, 2);
        fill_tail(result, 3);
        MPI_Barrier(WORLD);
        if (rank == 0)
            move(call, data, result, target, derived ? page : BYTE, win);
        MPI_Barrier(WORLD);
        check_tail(window, rank == target && writes ? 2 : 1);
        check_tail(result, rank == 0 && reads ? 1 : 3);
    }
    MPI_Win_free(&win);
    MPI_Type_free(&page);
    munmap(window, SIZE);
    munmap(data, SIZE);
    munmap(result, SIZE);
}

TEST(large_rma)
{
    move_all(1, false);
}

TEST(large_rma_derived)
{
    move_all(1, true);
}

TEST(large_rma_self)
{
    move_all(0, true);
}

static void check_large_status(const MPI_Status *status)
{
    MPI_Count count, elements;
    int small;
    MPI_Get_count_c(status, BYTE, &count);
    MPI_Get_elements_c(status, BYTE, &elements);
    MPI_Get_count(status, BYTE, &small);
    CHECK(count == SIZE && elements == SIZE && small == MPI_UNDEFINED);
}

enum mode { BUFFERED, BUFFERED_PERSISTENT, SYNCHRONOUS, SEND_RECEIVE, TO_SELF, MODES };

static void send_large(enum mode mode, unsigned char *data)
{
    MPI_Request request;
    if (mode == BUFFERED) {
        MPI_Bsend_c(data, SIZE, BYTE, 1, 0, WORLD);
    } else if (mode == BUFFERED_PERSISTENT) {
        MPI_Bsend_init_c(data, SIZE, BYTE, 1, 0, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    } else if (mode == SYNCHRONOUS) {
        MPI_Ssend_c(data, SIZE, BYTE, 1, 0, WORLD);
    } else if (mode == SEND_RECEIVE) {
        MPI_Isendrecv_c(data, SIZE, BYTE, 1, 0, nullptr, 0, BYTE, MPI_PROC_NULL, 0, WORLD,
                        &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* The buffered sends take 4 GiB. */
TEST(large_sends)
{
    unsigned char *data = vast_open(), *copy = vast_open();
    MPI_Count size = SIZE + MPI_BSEND_OVERHEAD;
    void *buffer = malloc((size_t) size);
    MPI_Buffer_attach_c(buffer, size);
    for (enum mode mode = BUFFERED; mode < MODES; mode++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Message message;
        MPI_Status status;
        CONTEXT("mode %d", mode);
        fill_tail(data, mode);
        if (rank == 0) {
            send_large(mode, data);
            MPI_Buffer_flush();
            continue;
        }
        if (mode == TO_SELF)
            MPI_Isend_c(data, SIZE, BYTE, 1, 0, WORLD, &request);
        MPI_Mprobe(mode == TO_SELF, 0, WORLD, &message, &status);
        check_large_status(&status);
        MPI_Mrecv_c(copy, SIZE, BYTE, &message, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_large_status(&status);
        check_tail(copy, mode);
    }
    MPI_Buffer_detach_c((void *) &buffer, &size);
    CHECK(size == SIZE + MPI_BSEND_OVERHEAD);
    free(buffer);
    munmap(data, SIZE);
    munmap(copy, SIZE);
}

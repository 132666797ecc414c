/* MPI's objects, at and past their limits. */
#include <stddef.h>
#include <sys/resource.h>

#include "harness.h"

enum { REQUESTS_MAX = 5000000, COMMUNICATORS_MAX = 32768 };

/* With 4 million, needs 5 GiB. */
TEST(many_unexpected)
{
    int count = (int) number_setting("TRYST_TEST_COUNT", 400000), value;
    for (int i = 0; rank == 0 && i < count; i++)
        MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, 1 - rank, 1, nullptr, 0, MPI_BYTE, 1 - rank, 1, WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; rank == 1 && i < count; i++) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(value == i);
    }
}

/* Needs 6 GiB. Rank 1 is refused by each kind of call, loses nothing, and carries on. */
TEST(too_many_requests)
{
    MPI_Request *requests = calloc(REQUESTS_MAX + 1, sizeof *requests), extra;
    int count = 0, value = 7, found = 0, error = MPI_SUCCESS;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    flags_open();
    if (rank == 1) {
        while (count <= REQUESTS_MAX &&
               !(error = MPI_Recv_init(nullptr, 0, MPI_BYTE, 0, 0, WORLD, &requests[count])))
            count++;
        CHECK(count > REQUESTS_MAX - 10 && error_says(error, "limit of 5000000 requests"));
        CHECK(error_says(MPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, WORLD, &extra), "limit"));
        CHECK(error_says(MPI_Isend(nullptr, 0, MPI_BYTE, 0, 0, WORLD, &extra), "limit"));
        CHECK(error_says(MPI_Issend(nullptr, 0, MPI_BYTE, 0, 0, WORLD, &extra), "limit"));
        flag_raise(0);
        while (!found && !(error = MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE)))
            continue;
        CHECK(error_says(error, "limit"));
        value = 0;
        CHECK(!MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &extra) &&
              !MPI_Wait(&extra, MPI_STATUS_IGNORE) && value == 7);
        while (count)
            MPI_Request_free(&requests[--count]);
        flag_raise(1);
    } else {
        CHECK(flag_await(0, 100) && !MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD) &&
              flag_await(1, 100));
    }
    free(requests);
    check_allreduce(WORLD, 10, 0);
}

TEST(many_communicators)
{
    static MPI_Comm comms[COMMUNICATORS_MAX];
    int count = 0, error = MPI_SUCCESS;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    while (count < COMMUNICATORS_MAX && !(error = MPI_Comm_dup(WORLD, &comms[count])))
        count++;
    CHECK(count > 32700 && error_says(error, "Too many communicators (0/32768"));
    for (int i = 0; i < count; i++)
        MPI_Send(&i, 1, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 0, comms[i]);
    /* The last is first, so that a match on the wrong communicator shows. */
    for (int i = 0, value; i < count; i++) {
        int index = i == 0 ? count - 1 : i - 1;
        if (rank == 1)
            CHECK(!MPI_Recv(&value, 1, MPI_INT, 0, 0, comms[index], MPI_STATUS_IGNORE) &&
                  value == index);
    }
    while (count)
        MPI_Comm_free(&comms[--count]);
}

static int count_segments(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "/SYSV") != nullptr;
    fclose(maps);
    return count;
}

TEST(many_windows)
{
    const int count = (int) number_setting("TRYST_TEST_COUNT", 10000);
    MPI_Win *windows = calloc((size_t) count, sizeof *windows);
    int **bases = calloc((size_t) count, sizeof *bases), before = count_segments();
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    /* The second round fills the holes of the first with other sizes. */
    for (int step = 1; step <= 2; step++) {
        for (int i = 0; i < count; i += step) {
            if (step == 2)
                MPI_Win_free(&windows[i]);
            MPI_Win_allocate(64 + i % 3 * step * 3000, 1, MPI_INFO_NULL, WORLD, &bases[i],
                             &windows[i]);
            bases[i][0] = i;
            bases[i][1] = rank;
        }
        CHECK(count_segments() - before < 16);
    }
    for (int i = 0; i < count; i++) {
        MPI_Win_fence(0, windows[i]);
        MPI_Put(&rank, 1, MPI_INT, next, 2 * sizeof(int), 1, MPI_INT, windows[i]);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, windows[i]);
        CHECK(bases[i][0] == i && bases[i][1] == rank && bases[i][2] == previous);
        MPI_Win_free(&windows[i]);
    }
    CHECK(count_segments() <= before + 1);
    free(windows);
    free(bases);
}

/* One rank asks for too much. All are told, and go on. */
TEST(window_too_large)
{
    MPI_Win window;
    void *base;
    int class;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int greedy = 0; greedy < ranks; greedy++) {
        MPI_Aint size = rank == greedy ? (MPI_Aint) 1 << 60 : 8;
        MPI_Error_class(MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &base, &window), &class);
        CHECK(class == MPI_ERR_NO_MEM);
    }
    CHECK(!MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window) && !MPI_Win_free(&window));
}

static void check_aligned_windows(MPI_Comm node, MPI_Info info, size_t alignment)
{
    MPI_Win window;
    char *base;
    int own;
    MPI_Comm_rank(node, &own);
    MPI_Win_allocate(3 + rank, 1, info, WORLD, &base, &window);
    CHECK((uintptr_t) base % alignment == 0);
    MPI_Win_free(&window);
    for (int apart = 0; apart <= 1; apart++) {
        MPI_Aint size;
        int unit;
        char *first;
        MPI_Info_set(info, "alloc_shared_noncontig", apart ? "true" : "false");
        MPI_Win_allocate_shared(3, 1, info, node, &base, &window);
        MPI_Win_shared_query(window, 0, &size, &unit, &first);
        CHECK((uintptr_t) first % alignment == 0);
        CHECK(apart ? (uintptr_t) base % alignment == 0 : base == first + (ptrdiff_t) 3 * own);
        MPI_Win_free(&window);
    }
}

TEST(aligned)
{
    const struct {
        const char *text;
        size_t bytes;
    } wishes[] = {{"1", alignof(max_align_t)},
                  {"256", 256},
                  {"4096", 4 * KIB},
                  {" 64K ", 64 * KIB},
                  {"8 MiB", 8 * MIB}};
    MPI_Comm node;
    MPI_Info info;
    MPI_Win window;
    void *memory[4];
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Info_create(&info);
    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        CONTEXT("%s", wishes[i].text);
        MPI_Info_set(info, "mpi_minimum_memory_alignment", wishes[i].text);
        for (size_t j = 0; j < COUNT_OF(memory); j++)
            CHECK(!MPI_Alloc_mem(100, info, &memory[j]) &&
                  (uintptr_t) memory[j] % wishes[i].bytes == 0);
        for (size_t j = 0; j < COUNT_OF(memory); j++)
            MPI_Free_mem(memory[j]);
        check_aligned_windows(node, info, wishes[i].bytes);
    }
    MPI_Comm_set_errhandler(node, MPI_ERRORS_RETURN);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "100");
    CHECK(error_says(MPI_Win_allocate(8, 1, info, node, memory, &window), "power of two"));
    MPI_Info_free(&info);
    MPI_Comm_free(&node);
}

TEST(many_ranks)
{
    MPI_Win window;
    int previous, *base;
    check_allreduce(WORLD, 1, 0);
    check_allreduce(WORLD, 5000, 1);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, &previous, 1, MPI_INT, MPI_ANY_SOURCE, 0,
                 WORLD, MPI_STATUS_IGNORE);
    CHECK(previous == (rank + ranks - 1) % ranks);
    MPI_Win_allocate_shared(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &window);
    *base = rank;
    MPI_Win_fence(0, window);
    CHECK(base[previous - rank] == previous);
    MPI_Win_free(&window);
    /* Nemesis's own fastboxes would take 64 KiB for each pair. */
    CHECK(setting_is("MPIR_CVAR_NEMESIS_NETMOD", "tcp") ||
          memory("VmSize") < (size_t) ranks * (size_t) ranks * 64 * KIB);
}

/* MPICH's checks are compiled in: a failed allocation is named, and not followed. */
TEST(requests_without_memory)
{
    const struct rlimit limit = {memory("VmSize") + 64 * MIB, RLIM_INFINITY};
    CHECK(!setrlimit(RLIMIT_AS, &limit));
    for (MPI_Request request;;)
        MPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, WORLD, &request);
}

TEST(nothing)
{
    CHECK(rank < ranks);
}

/* Partitioned calls between ranks 0 and 1, or from a lone rank to itself. */
#include <pthread.h>

#include "harness.h"

/* `total` bytes, in items of `item` bytes, each followed by a gap if the side has gaps. */
struct side {
    int partitions;
    MPI_Request request;
    size_t total, item, gap;
    unsigned char *memory;
};

static bool sends(void)
{
    return rank == 0;
}

static bool receives(void)
{
    return rank == ranks - 1;
}

static unsigned char *byte_at(const struct side *side, size_t offset)
{
    return side->memory + offset + offset / side->item * side->gap;
}

static void open_side(struct side *side, size_t total, bool sending, int tag)
{
    MPI_Datatype item, type;
    MPI_Count count = (MPI_Count) (total / side->item / (size_t) side->partitions);
    side->total = total;
    side->memory = calloc(total / side->item * (side->item + side->gap) + 1, 1);
    MPI_Type_contiguous((int) side->item, MPI_BYTE, &item);
    MPI_Type_create_resized(item, 0, (MPI_Aint) (side->item + side->gap), &type);
    MPI_Type_commit(&type);
    if (sending)
        MPI_Psend_init(side->memory, side->partitions, count, type, ranks - 1, tag, WORLD,
                       MPI_INFO_NULL, &side->request);
    else
        MPI_Precv_init(side->memory, side->partitions, count, type, 0, tag, WORLD, MPI_INFO_NULL,
                       &side->request);
    MPI_Type_free(&item); // NOLINT(clang-analyzer-unix.Malloc): the side keeps its memory
    MPI_Type_free(&type);
}

static void close_side(struct side *side)
{
    MPI_Request_free(&side->request);
    free(side->memory);
}

static void fill(const struct side *side, int partition, uint64_t seed)
{
    size_t size = side->total / (size_t) side->partitions;
    for (size_t at = size * (size_t) partition; at < size * (size_t) (partition + 1); at++)
        *byte_at(side, at) = pattern(seed, at);
}

static void check_partition(const struct side *side, int partition, uint64_t seed)
{
    size_t size = side->total / (size_t) side->partitions;
    for (size_t at = size * (size_t) partition; at < size * (size_t) (partition + 1); at++)
        CHECK(*byte_at(side, at) == pattern(seed, at) &&
              (!side->gap || (at + 1) % side->item || !byte_at(side, at)[1]));
}

static void await_partition(const struct side *side, int partition, uint64_t seed)
{
    for (int arrived = false; !arrived;)
        MPI_Parrived(side->request, partition, &arrived);
    check_partition(side, partition, seed);
}

/* Singly and backwards, as one range, or as a list of the even and then the odd ones. */
static void make_ready(struct side *out, int round)
{
    int *list = calloc((size_t) out->partitions, sizeof *list), evens = (out->partitions + 1) / 2;
    for (int i = out->partitions - 1; i >= 0; i--) {
        fill(out, i, (uint64_t) round);
        list[i] = i < evens ? 2 * i : 2 * (i - evens) + 1;
        if (round % 3 == 0)
            MPI_Pready(i, out->request);
    }
    if (round % 3 == 1)
        MPI_Pready_range(0, out->partitions - 1, out->request);
    if (round % 3 == 2)
        MPI_Pready_list(out->partitions, list, out->request);
    free(list);
}

static void run_rounds(struct side out, struct side in, size_t total)
{
    bool sending = sends(), receiving = receives();
    if (sending)
        open_side(&out, total, true, 5);
    if (receiving)
        open_side(&in, total, false, 5);
    for (int round = 0; round < 4; round++) {
        CONTEXT("%zu bytes, %d to %d partitions, round %d", total, out.partitions, in.partitions,
                round);
        if (receiving && round % 2)
            MPI_Start(&in.request);
        if (sending && !MPI_Start(&out.request))
            make_ready(&out, round);
        if (receiving && round % 2 == 0)
            MPI_Start(&in.request);
        for (int i = 0; receiving && i < in.partitions; i++)
            await_partition(&in, i, (uint64_t) round);
        MPI_Request both[] = {sending ? out.request : MPI_REQUEST_NULL,
                              receiving ? in.request : MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        int count, done = false;
        while (round < 2 && !done)
            MPI_Testall(2, both, &done, statuses);
        if (!done)
            MPI_Waitall(2, both, statuses);
        MPI_Get_count(&statuses[1], MPI_BYTE, &count);
        CHECK(!receiving ||
              (statuses[1].MPI_SOURCE == 0 && statuses[1].MPI_TAG == 5 && (size_t) count == total));
    }
    if (sending)
        close_side(&out);
    if (receiving)
        close_side(&in);
}

/* The sender's partitions may end inside the receiver's items. */
TEST(partitioned)
{
    static const struct side sides[] = {{.partitions = 1, .item = 1},
                                        {.partitions = 8, .item = 5, .gap = 3},
                                        {.partitions = 3, .item = 56, .gap = 8},
                                        {.partitions = 840, .item = 1}};
    static const size_t totals[] = {0, 840, 84000, 2520000};
    for (size_t total = 0; total < COUNT_OF(totals); total++)
        for (size_t pair = 0; pair < COUNT_OF(sides) * COUNT_OF(sides); pair++)
            run_rounds(sides[pair / COUNT_OF(sides)], sides[pair % COUNT_OF(sides)], totals[total]);
}

/* A partition arrives while the others are not ready, and a short one while its sender is outside
 * MPI. Requests match in the order of their making, and never with an ordinary message. */
TEST(partitioned_early)
{
    struct side sides[] = {{.partitions = 4, .item = 8}, {.partitions = 4, .item = 8}};
    MPI_Request wildcard;
    int flag;
    flags_open();
    MPI_Irecv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &wildcard);
    open_side(&sides[0], 32000, sends(), 0);
    open_side(&sides[1], 4 * MIB, sends(), 0);
    for (int i = 1; i >= 0; i--) {
        MPI_Start(&sides[i].request);
        for (int partition = 0; partition < 4; partition++) {
            if (sends()) {
                fill(&sides[i], partition, 7);
                MPI_Pready(partition, sides[i].request);
                CHECK(i == 1 || flag_await(partition, 20));
            } else {
                await_partition(&sides[i], partition, 7);
                CHECK(partition == 3 ||
                      (!MPI_Parrived(sides[i].request, partition + 1, &flag) && !flag));
                if (i == 0)
                    flag_raise(partition);
            }
            if (i == 1)
                MPI_Barrier(WORLD);
        }
        MPI_Wait(&sides[i].request, MPI_STATUS_IGNORE);
        close_side(&sides[i]);
    }
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, !rank, 0, WORLD);
    CHECK(!MPI_Wait(&wildcard, MPI_STATUS_IGNORE) && flag == !rank);
}

TEST(partitioned_corners)
{
    int data[4] = {1, 2, 3, 4}, flag = false;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(!MPI_Parrived(MPI_REQUEST_NULL, 3, &flag) && flag);
    CHECK(error_says(
        MPI_Precv_init(data, 4, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &request),
        "rank"));

    CONTEXT("no process");
    MPI_Precv_init(data, 4, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &request);
    CHECK(!MPI_Start(&request) && !MPI_Parrived(request, 2, &flag) && flag);
    CHECK(!MPI_Wait(&request, &status) && status.MPI_SOURCE == MPI_PROC_NULL);
    MPI_Request_free(&request);

    CONTEXT("never started, and then too long");
    for (int started = 0; started < 2; started++) {
        if (sends())
            MPI_Psend_init(data, 4, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
        else
            MPI_Precv_init(memset(data, 0, sizeof data), 3, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL,
                           &request);
        if (!started)
            MPI_Request_free(&request);
    }
    MPI_Start(&request);
    if (sends()) {
        CHECK(!MPI_Pready(1, request) && error_says(MPI_Pready(1, request), "ready already"));
        CHECK(error_says(MPI_Pready_list(3, (int[]){0, 2, 4}, request), "partition"));
        CHECK(error_says(MPI_Pready_list(3, (int[]){0, 2, 0}, request), "ready already"));
        CHECK(!MPI_Pready_list(3, (int[]){3, 0, 2}, request) && !MPI_Wait(&request, &status));
    } else {
        CHECK(error_says(MPI_Wait(&request, &status), "truncated") && data[2] == 3 && !data[3]);
    }
    MPI_Request_free(&request);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

enum { THREADS = 4 };

struct share {
    struct side *side;
    int first;
    uint64_t seed;
};

static void *work_on_share(void *argument)
{
    const struct share *share = argument;
    for (int i = share->first; i < share->side->partitions; i += THREADS) {
        if (!sends()) {
            await_partition(share->side, i, share->seed);
            continue;
        }
        fill(share->side, i, share->seed);
        MPI_Pready(i, share->side->request);
    }
    return nullptr;
}

/* The main thread waits meanwhile. */
TEST(threads_partitioned)
{
    for (size_t total = 9600; total <= 10 * MIB; total *= 30) {
        struct side side = {.partitions = sends() ? 24 : 16, .item = 4, .gap = sends() ? 0 : 4};
        open_side(&side, total, sends(), 0);
        for (uint64_t round = 0; round < 4; round++) {
            pthread_t threads[THREADS];
            struct share shares[THREADS];
            MPI_Start(&side.request);
            for (int i = 0; i < THREADS; i++) {
                shares[i] = (struct share){&side, i, round};
                CHECK(!pthread_create(&threads[i], nullptr, work_on_share, &shares[i]));
            }
            MPI_Wait(&side.request, MPI_STATUS_IGNORE);
            for (int i = 0; i < THREADS; i++)
                pthread_join(threads[i], nullptr);
        }
        close_side(&side);
    }
}

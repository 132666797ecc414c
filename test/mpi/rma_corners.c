/* One-sided calls: empty members, atomic reads, crowded locks, and refusals. */
#include "harness.h"

#include <unistd.h>

TEST(rma_empty_member)
{
    double mine[4] = {1, 2, 3, 4}, window[4] = {};
    MPI_Datatype empty, type;
    MPI_Win win;
    MPI_Type_contiguous(0, MPI_DOUBLE, &empty);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 16},
                           (MPI_Datatype[]){MPI_DOUBLE, empty, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    MPI_Win_create(window, sizeof window, 8, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    for (int target = 0; target < ranks; target++)
        MPI_Accumulate(mine, 1, type, target, 0, 1, type, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(window[0] == ranks && window[1] == 0 && window[2] == 3 * ranks && window[3] == 0);
    MPI_Win_free(&win);
    MPI_Type_free(&type);
    MPI_Type_free(&empty);
}

/* The read is the first call of its epoch, and is longer than a stream unit. */
TEST(rma_atomic_read)
{
    enum { COUNT = 100000 };
    static int window[COUNT], copy[COUNT];
    int other = (rank + 1) % ranks;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win win;
    for (int i = 0; i < COUNT; i++)
        window[i] = rank + i;
    MPI_Win_create(window, sizeof window, sizeof *window, MPI_INFO_NULL, WORLD, &win);
    for (int with_request = 0; with_request < 2; with_request++) {
        memset(copy, 0, sizeof copy);
        MPI_Win_lock_all(0, win);
        if (with_request)
            MPI_Rget_accumulate(nullptr, 0, MPI_INT, copy, COUNT, MPI_INT, other, 0, COUNT, MPI_INT,
                                MPI_NO_OP, win, &request);
        else
            MPI_Get_accumulate(nullptr, 0, MPI_INT, copy, COUNT, MPI_INT, other, 0, COUNT, MPI_INT,
                               MPI_NO_OP, win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock_all(win);
        for (int i = 0; i < COUNT; i++)
            CHECK(copy[i] == other + i);
    }
    MPI_Win_free(&win);
}

/* Rank 0 holds its own lock while the others' first operations, which carry their requests for it,
 * arrive. Run with little room for them, too. */
TEST(rma_queued_locks)
{
    enum { COUNT = 5000 };
    static struct {
        double value;
        int index;
    } pairs[COUNT], old_pairs[COUNT], window[2 * COUNT];
    static int ones[COUNT], old[COUNT];
    int *sums = (int *) &window[COUNT];
    MPI_Aint place = COUNT * sizeof *window;
    MPI_Win win;
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1, pairs[i].value = i + rank, pairs[i].index = rank;
    MPI_Win_create(window, sizeof window, 1, MPI_INFO_NULL, WORLD, &win);
    for (int round = 0; round < 4; round++) {
        CONTEXT("round %d", round);
        if (rank == 0) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            memset(window, 0, sizeof window);
        }
        MPI_Barrier(WORLD);
        if (rank == 0) {
            for (int polls = 0, flag; polls < 100; polls++, usleep(1000))
                MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
            CHECK(sums[0] == 0 && window[1].value == 0);
            MPI_Win_unlock(0, win);
        } else {
            MPI_Win_lock_all(0, win);
            if (round == 0)
                MPI_Accumulate(ones, COUNT, MPI_INT, 0, place, COUNT, MPI_INT, MPI_SUM, win);
            else if (round == 1)
                MPI_Get_accumulate(ones, COUNT, MPI_INT, old, COUNT, MPI_INT, 0, place, COUNT,
                                   MPI_INT, MPI_SUM, win);
            else if (round == 2)
                MPI_Accumulate(pairs, COUNT, MPI_DOUBLE_INT, 0, 0, COUNT, MPI_DOUBLE_INT,
                               MPI_MAXLOC, win);
            else
                MPI_Get_accumulate(pairs, COUNT, MPI_DOUBLE_INT, old_pairs, COUNT, MPI_DOUBLE_INT,
                                   0, 0, COUNT, MPI_DOUBLE_INT, MPI_MAXLOC, win);
            MPI_Win_unlock_all(win);
        }
        MPI_Barrier(WORLD);
        for (int i = 0; rank == 0 && i < COUNT; i++)
            CHECK(round < 2 ? sums[i] == ranks - 1
                            : window[i].value == i + ranks - 1 && window[i].index == ranks - 1);
    }
    MPI_Win_free(&win);
}

/* Rank 0 has the post of rank 1 before the late rank lets the barrier of the fence end. */
TEST(rma_start_after_fence)
{
    int window = 0, seven = 7;
    MPI_Group world, other;
    MPI_Win win;
    MPI_Win_create(&window, sizeof window, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){!rank}, &other);
    if (rank > 1)
        usleep(100000);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (rank == 0) {
        MPI_Win_start(other, 0, win);
        MPI_Put(&seven, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_complete(win);
    } else if (rank == 1) {
        MPI_Win_post(other, 0, win);
        MPI_Win_wait(win);
        CHECK(window == 7);
    }
    MPI_Win_free(&win);
    MPI_Group_free(&other);
    MPI_Group_free(&world);
}

static bool is_class(int code, int expected)
{
    int class;
    MPI_Error_class(code, &class);
    return class == expected;
}

TEST(rma_refusals)
{
    int window[2] = {}, data[2] = {1, 2}, other = (rank + 1) % ranks;
    MPI_Aint unit = ((MPI_Aint) 1 << 32) + 4;
    MPI_Datatype mixed;
    MPI_Comm comm;
    MPI_Win win;
    void *base;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(is_class(MPI_Win_create_c(window, 8, unit, MPI_INFO_NULL, comm, &win), MPI_ERR_DISP));
    CHECK(is_class(MPI_Win_allocate_c(8, unit, MPI_INFO_NULL, comm, &base, &win), MPI_ERR_DISP));
    MPI_Win_create(window, sizeof window, 1, MPI_INFO_NULL, comm, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    CHECK(is_class(MPI_Put(data, 2, MPI_INT, other, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE));
    CHECK(is_class(MPI_Get(data, 1, MPI_INT, other, 0, 2, MPI_INT, win), MPI_ERR_TRUNCATE));
    CHECK(is_class(MPI_Accumulate(data, 2, MPI_INT, other, 0, 1, MPI_INT, MPI_SUM, win),
                   MPI_ERR_TRUNCATE));
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                           (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_commit(&mixed);
    CHECK(is_class(MPI_Accumulate(data, 1, mixed, other, 0, 1, mixed, MPI_REPLACE, win),
                   MPI_ERR_TYPE));
    CHECK(is_class(
        MPI_Get_accumulate(nullptr, 0, MPI_INT, data, 1, mixed, other, 0, 1, mixed, MPI_NO_OP, win),
        MPI_ERR_TYPE));
    MPI_Type_free(&mixed);
    MPI_Win_fence(0, win);
    CHECK(window[0] == 0 && window[1] == 0);
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
}

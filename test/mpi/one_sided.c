/* One-sided calls from rank 0 on rank 1, whose large payloads travel by rendezvous. */
#include "harness.h"

static void begin_epoch(MPI_Win window, bool passive)
{
    if (!passive)
        MPI_Win_fence(0, window);
    else if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
}

static void end_epoch(MPI_Win window, bool passive)
{
    if (!passive)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    else if (rank == 0)
        MPI_Win_unlock(1, window);
    MPI_Barrier(WORLD);
}

static void put_and_get(enum layout origin_layout, enum layout target_layout, size_t size,
                        bool passive)
{
    CONTEXT("one-sided: %zu bytes, layout %d to %d", size, origin_layout, target_layout);
    struct data origin = data_open(origin_layout, rank == 0 ? size : 0),
                target = data_open(target_layout, size);
    unsigned long long before = counter("eager_gets");
    MPI_Win window;
    MPI_Win_create(target.base, (MPI_Aint) target.extent, 1, MPI_INFO_NULL, WORLD, &window);
    data_fill(&origin, 1);
    begin_epoch(window, passive);
    if (rank == 0)
        MPI_Put(origin.base, 1, origin.type, 1, 0, 1, target.type, window);
    end_epoch(window, passive);
    if (rank == 1) {
        data_check(&target, 1, size);
        data_fill(&target, 2);
    }

    MPI_Barrier(WORLD);
    begin_epoch(window, passive);
    if (rank == 0)
        MPI_Get(origin.base, 1, origin.type, 1, 0, 1, target.type, window);
    end_epoch(window, passive);
    data_check(&origin, 2, origin.size);
    /* What is contiguous may have gone directly. */
    CHECK(rank > 1 || counter("eager_gets") - before == (size > 300 * KIB) ||
          (origin_layout == CONTIGUOUS && target_layout == CONTIGUOUS));
    MPI_Win_free(&window);
    data_close(&origin);
    data_close(&target);
}

/* Accumulates from one origin apply in order, however each travels. */
static void accumulate_in_order(bool passive)
{
    const int count = 300000, one = 1;
    int *values = calloc((size_t) count, sizeof *values),
        *target = calloc((size_t) count, sizeof *target);
    MPI_Win window;
    for (int i = 0; i < count; i++)
        values[i] = i;
    MPI_Win_create(target, (MPI_Aint) ((size_t) count * sizeof *target), sizeof *target,
                   MPI_INFO_NULL, WORLD, &window);
    begin_epoch(window, passive);
    if (rank == 0) {
        MPI_Accumulate(values, count, MPI_INT, 1, 0, count, MPI_INT, MPI_REPLACE, window);
        MPI_Accumulate(&one, 1, MPI_INT, 1, count - 1, 1, MPI_INT, MPI_REPLACE, window);
        MPI_Accumulate(values, count, MPI_INT, 1, 0, count, MPI_INT, MPI_SUM, window);
    }
    end_epoch(window, passive);
    for (int i = 0; rank == 1 && i < count; i++)
        CHECK(target[i] == (i == count - 1 ? 1 + i : 2 * i));
    MPI_Win_free(&window);
    free(values);
    free(target);
}

TEST(one_sided)
{
    const size_t sizes[] = {8, 20000, 600000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++)
            put_and_get(pair / LAYOUTS, pair % LAYOUTS, sizes[i], (pair + pair / LAYOUTS) % 2);
    accumulate_in_order(false);
    accumulate_in_order(true);
}

/* Over the tcp netmod, this goes through ch3's own unpacking, which needs a patch past 2 GiB. */
TEST(huge_eager)
{
    const size_t size = 2100 * MIB;
    struct data data = data_open(rank == 0 ? CONTIGUOUS : ODD_BLOCKS, size);
    if (rank == 0) {
        data_fill(&data, 1);
        MPI_Send(data.base, 1, data.type, 1, 0, WORLD);
    } else {
        MPI_Recv(data.base, 1, data.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
        data_check(&data, 1, size);
    }
    data_close(&data);
}

TEST(shared_window)
{
    MPI_Comm node;
    MPI_Win window;
    MPI_Aint size;
    int *own, *first, members, expected = 0, unit;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &members);
    MPI_Win_allocate_shared(sizeof *own, sizeof *own, MPI_INFO_NULL, node, &own, &window);
    *own = rank;
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, 0, &size, &unit, &first);
    for (int other = 0; other < ranks; other++)
        if (other == rank || is_local(other)) {
            CHECK(expected < members && first[expected] == other);
            expected++;
        }
    MPI_Win_free(&window);
    MPI_Comm_free(&node);
}

/* Rank 1 waits for the lock, to overwrite what rank 0 is getting. */
TEST(get_holds_lock)
{
    struct data data = data_open(CONTIGUOUS, 16 * MIB);
    MPI_Win window;
    char byte;
    MPI_Win_create(data.base, (MPI_Aint) data.size, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 1)
        data_fill(&data, 1);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Get(&byte, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, window);
        MPI_Win_flush(1, window);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Get(data.base, (int) data.size, MPI_BYTE, 1, 0, (int) data.size, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
        data_check(&data, 1, data.size);
    } else if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        memset(data.base + data.size / 2, 0, data.size / 2);
        MPI_Win_unlock(1, window);
    }
    MPI_Win_free(&window);
    data_close(&data);
}

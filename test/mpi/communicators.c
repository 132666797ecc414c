/* Corners of topologies, groups and the constructors of communicators. They need three ranks. */
#include "harness.h"

TEST(many_dimensions)
{
    enum { DIMENSIONS = 100, LONG_ONE = 70 };
    int sizes[DIMENSIONS], periodic[DIMENSIONS], from, to;
    for (int i = 0; i < DIMENSIONS; i++) {
        sizes[i] = i == LONG_ONE ? ranks : 1;
        periodic[i] = i % 2 == 0;
    }
    MPI_Comm grid;
    MPI_Cart_create(WORLD, DIMENSIONS, sizes, periodic, false, &grid);
    MPI_Cart_shift(grid, LONG_ONE, 1 - 2 * ranks, &from, &to);
    CHECK(from == (rank + ranks - 1) % ranks && to == (rank + 1) % ranks);
    MPI_Cart_shift(grid, LONG_ONE + 1, 1, &from, &to);
    CHECK(from == MPI_PROC_NULL && to == MPI_PROC_NULL);
    MPI_Comm_free(&grid);
}

TEST(room_for_neighbors)
{
    enum { ROOM = 8, UNTOUCHED = -7 };
    int next = (rank + 1) % ranks, last = (rank + ranks - 1) % ranks, lists[4][ROOM];
    for (int i = 0; i < 4 * ROOM; i++)
        lists[i / ROOM][i % ROOM] = UNTOUCHED;
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &last, &last, 1, &next, &rank, MPI_INFO_NULL, false,
                                   &graph);
    MPI_Dist_graph_neighbors(graph, ROOM, lists[0], lists[1], ROOM, lists[2], lists[3]);
    CHECK(lists[0][0] == last && lists[1][0] == last && lists[2][0] == next && lists[3][0] == rank);
    for (int i = 0; i < 4 * ROOM; i++)
        CHECK(i % ROOM == 0 || lists[i / ROOM][i % ROOM] == UNTOUCHED);
    MPI_Comm_free(&graph);

    int first[2] = {UNTOUCHED, UNTOUCHED};
    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, false, &graph);
    if (graph == MPI_COMM_NULL)
        return;
    MPI_Graph_neighbors(graph, 0, 1, first);
    CHECK(first[0] == 1 && first[1] == UNTOUCHED);
    MPI_Comm_free(&graph);
}

TEST(translate_proc_null)
{
    MPI_Group world;
    int translated[2];
    MPI_Comm_group(WORLD, &world);
    MPI_Group_translate_ranks(world, 2, (int[]){MPI_PROC_NULL, 0}, MPI_GROUP_EMPTY, translated);
    CHECK(translated[0] == MPI_PROC_NULL && translated[1] == MPI_UNDEFINED);
    MPI_Group_free(&world);
}

/* Between rank 0 and the others. */
static MPI_Comm open_intercomm(void)
{
    MPI_Comm side, both;
    MPI_Comm_split(WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 0, &both);
    MPI_Comm_free(&side);
    return both;
}

TEST(merge_with_any_true)
{
    MPI_Comm both = open_intercomm(), merged;
    int place, sum;
    MPI_Intercomm_merge(both, rank ? 1 : 2, &merged);
    MPI_Comm_rank(merged, &place);
    MPI_Allreduce(&place, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(sum == ranks * (ranks - 1) / 2);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&both);
}

static void check_errors_return(MPI_Comm *comm)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(*comm, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
    CHECK(MPI_Send(nullptr, -1, MPI_INT, 0, 0, *comm) != MPI_SUCCESS);
    MPI_Comm_free(comm);
}

TEST(inherited_error_handler)
{
    MPI_Comm parents[2] = {MPI_COMM_NULL, open_intercomm()}, child;
    MPI_Comm_dup(WORLD, &parents[0]);
    for (int inter = 0; inter < 2; inter++) {
        MPI_Group group;
        MPI_Comm_set_errhandler(parents[inter], MPI_ERRORS_RETURN);
        MPI_Comm_group(parents[inter], &group);
        MPI_Comm_create(parents[inter], group, &child);
        check_errors_return(&child);
        if (inter)
            MPI_Intercomm_merge(parents[inter], false, &child);
        else
            MPI_Comm_create_group(parents[inter], group, 0, &child);
        check_errors_return(&child);
        MPI_Group_free(&group);
        MPI_Comm_free(&parents[inter]);
    }
}

TEST(short_info_value)
{
    MPI_Info info;
    char value[] = "......";
    int found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "abcdef");
    MPI_Info_get(info, "key", 3, value, &found);
    CHECK(found && !memcmp(value, "abc\0..", sizeof value));
    MPI_Info_free(&info);
}

static void check_dims(int nodes, int dimensions, int unset)
{
    CONTEXT("%d nodes in %d of %d dimensions", nodes, unset, dimensions);
    int sizes[200];
    int64_t product = 1;
    for (int i = 0; i < dimensions; i++)
        sizes[i] = i >= unset;
    MPI_Dims_create(nodes, dimensions, sizes);
    for (int i = 0; i < dimensions; i++) {
        CHECK(sizes[i] > 0 && (i == 0 || sizes[i] <= sizes[i - 1]));
        product *= sizes[i];
    }
    CHECK(product == nodes);
}

TEST(dims_create)
{
    uint64_t seed = rank;
    check_dims(6, 200, 3);
    for (int i = 0; i < 1000; i++)
        for (int dimensions = 1; dimensions <= 5; dimensions++) {
            check_dims(1 + i, dimensions, dimensions);
            check_dims(INT32_MAX - i, dimensions, dimensions);
            check_dims(1 + (int) draw(&seed, INT32_MAX), dimensions, dimensions);
        }
}

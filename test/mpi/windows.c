/* Tryst's own windows: the ways that operations take, bounds, and the life of a window. */
#include "windows.h"

#include <unistd.h>

struct window window_open(enum flavor flavor, size_t size)
{
    struct window window = {.flavor = flavor};
    MPI_Aint own = 0;
    if (flavor == ALLOCATED) {
        MPI_Win_allocate((MPI_Aint) size, 1, MPI_INFO_NULL, WORLD, &window.base, &window.handle);
        memset(window.base, 0, size);
    } else if (flavor == CREATED) {
        window.base = calloc(1, size);
        MPI_Win_create(window.base, (MPI_Aint) size, 1, MPI_INFO_NULL, WORLD, &window.handle);
    } else {
        window.base = calloc(1, size);
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.handle);
        MPI_Win_attach(window.handle, window.base, (MPI_Aint) size);
        MPI_Get_address(window.base, &own);
    }
    CHECK(ranks <= (int) COUNT_OF(window.starts));
    MPI_Allgather(&own, 1, MPI_AINT, window.starts, 1, MPI_AINT, WORLD);
    return window;
}

void window_close(struct window *window)
{
    CHECK(!MPI_Win_free(&window->handle));
    if (window->flavor != ALLOCATED)
        free(window->base);
}

static void put_and_get(struct window window, int value)
{
    int copy = 0;
    MPI_Put(&value, 1, MPI_INT, 1, window.starts[1], 1, MPI_INT, window.handle);
    MPI_Win_flush(1, window.handle);
    MPI_Get(&copy, 1, MPI_INT, 1, window.starts[1], 1, MPI_INT, window.handle);
    MPI_Win_flush(1, window.handle);
    CHECK(copy == value);
}

/* With TRYST_TEST_DEVICE, all but the first calls must be the device's. */
TEST(window_ways)
{
    enum { ROUNDS = 50, CALLS = 2 * ROUNDS };
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        struct window window = window_open(flavor, 64);
        unsigned long long mapped = counter("mapped_operations"),
                           direct = counter("direct_operations"), sent = counter("window_requests");
        MPI_Win_lock_all(0, window.handle);
        for (int i = 1; rank == 0 && i <= ROUNDS; i++)
            put_and_get(window, i);
        MPI_Win_unlock_all(window.handle);
        mapped = counter("mapped_operations") - mapped;
        direct = counter("direct_operations") - direct;
        sent = counter("window_requests") - sent;
        CONTEXT("flavor %d: %llu mapped, %llu direct, %llu sent", flavor, mapped, direct, sent);
        CHECK(mapped + direct + sent >= (rank ? 0 : CALLS));
        if (rank == 0 && flavor == ALLOCATED && is_local(1))
            CHECK(mapped == CALLS);
        else if (rank == 0 && flavor != DYNAMIC && getenv("TRYST_TEST_DEVICE"))
            CHECK(direct == CALLS - 1);
        else if (rank == 0 && (flavor == DYNAMIC || !is_local(1)))
            CHECK(sent == CALLS);
        window_close(&window);
    }
}

/* Over sockets. The progress thread may send a frame early, and credits take one now and then. */
TEST(window_round_trip)
{
    enum { ROUNDS = 200 };
    struct window window = window_open(CREATED, 64);
    unsigned long long frames = counter("frames_sent");
    for (int i = 0, copy; rank == 0 && i < ROUNDS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.handle);
        MPI_Put(&i, 1, MPI_INT, 1, 0, 1, MPI_INT, window.handle);
        MPI_Accumulate(&i, 1, MPI_INT, 1, 4, 1, MPI_INT, MPI_SUM, window.handle);
        MPI_Get(&copy, 1, MPI_INT, 1, 8, 1, MPI_INT, window.handle);
        MPI_Win_unlock(1, window.handle);
    }
    MPI_Barrier(WORLD);
    CONTEXT("%llu frames", counter("frames_sent") - frames);
    CHECK(counter("frames_sent") - frames < ROUNDS * 3 / 2);
    CHECK(rank != 1 || ((int *) window.base)[1] == ROUNDS * (ROUNDS - 1) / 2);
    window_close(&window);
}

/* Inside a node and without the progress thread, rank 1 does nothing for all this. */
TEST(window_of_absent_rank)
{
    flags_open();
    for (enum flavor flavor = ALLOCATED; flavor <= CREATED; flavor++) {
        struct window window = window_open(flavor, MIB);
        struct data copy = data_open(CONTIGUOUS, MIB), own = copy;
        own.base = (unsigned char *) window.base;
        data_fill(&own, (uint64_t) rank);
        MPI_Barrier(WORLD);
        if (rank == 0) {
            CHECK(flag_await(2 * (int) flavor, 60));
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.handle);
            MPI_Get(copy.base, 1, copy.type, 1, 0, 1, copy.type, window.handle);
            MPI_Win_flush(1, window.handle);
            data_check(&copy, 1, MIB);
            put_and_get(window, 77);
            MPI_Win_unlock(1, window.handle);
            flag_raise(2 * (int) flavor + 1);
        } else if (rank == 1) {
            flag_raise(2 * (int) flavor);
            CHECK(flag_await(2 * (int) flavor + 1, 60) && *(int *) window.base == 77);
        }
        window_close(&window);
        data_close(&copy);
    }
}

/* Without the progress thread. Once rank 1 has given its lock and its key, it does nothing more. */
TEST(window_on_device)
{
    struct data out = data_open(CONTIGUOUS, 4 * MIB), in = data_open(CONTIGUOUS, out.size);
    struct window window = window_open(CREATED, out.size);
    MPI_Win_lock_all(0, window.handle);
    if (rank == 0)
        put_and_get(window, 1);
    flags_open();
    flag_raise(rank);
    CHECK(flag_await(1, 60));
    for (uint64_t round = 0; rank == 0 && round < 3; round++) {
        data_fill(&out, round);
        MPI_Put(out.base, 1, out.type, 1, 0, 1, out.type, window.handle);
        MPI_Win_flush(1, window.handle);
        MPI_Get(in.base, 1, in.type, 1, 0, 1, in.type, window.handle);
        MPI_Win_flush(1, window.handle);
        data_check(&in, round, in.size);
    }
    if (rank == 0)
        flag_raise(2);
    CHECK(flag_await(2, 60));
    MPI_Win_unlock_all(window.handle);
    window_close(&window);
    data_close(&out);
    data_close(&in);
}

/* Without the progress thread, rank 1 must serve a message from a loop in which no call waits. */
TEST(window_spinning)
{
    for (int how = 0; how < 3; how++) {
        struct window window = window_open(ALLOCATED, sizeof(int));
        MPI_Request request = MPI_REQUEST_NULL, get;
        int message, flag = 0;
        MPI_Win_lock_all(0, window.handle);
        if (rank == 1)
            MPI_Irecv(&message, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        if (rank == 0) {
            usleep(10000);
            MPI_Ssend(&how, 1, MPI_INT, 1, 0, WORLD);
            put_and_get(window, 1);
        }
        while (rank == 1 && !flag)
            if (how == 0) {
                MPI_Rget(&flag, 1, MPI_INT, 1, 0, 1, MPI_INT, window.handle, &get);
                MPI_Wait(&get, MPI_STATUS_IGNORE);
            } else if (how == 1) {
                MPI_Fetch_and_op(nullptr, &flag, MPI_INT, 1, 0, MPI_NO_OP, window.handle);
                MPI_Win_flush_local(1, window.handle);
            } else {
                MPI_Win_sync(window.handle);
                flag = *(volatile int *) window.base;
            }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(rank != 1 || message == how);
        MPI_Win_unlock_all(window.handle);
        window_close(&window);
    }
}

static int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

/* The error of the call, or else of its flush. */
static int try_access(struct window window, int verb, int target, MPI_Aint place, int count,
                      MPI_Datatype type)
{
    static char data[MIB], result[MIB];
    MPI_Aint at = MPI_Aint_add(window.starts[target], place);
    int size, error;
    MPI_Type_size(type, &size);
    size *= count;
    memset(data, 1, (size_t) size);
    if (verb == 0)
        error = MPI_Put(data, size, MPI_UINT8_T, target, at, count, type, window.handle);
    else if (verb == 1)
        error = MPI_Get(result, size, MPI_UINT8_T, target, at, count, type, window.handle);
    else if (verb == 2)
        error = MPI_Accumulate(data, size, MPI_UINT8_T, target, at, count, type, MPI_MAX,
                               window.handle);
    else
        error = MPI_Get_accumulate(data, size, MPI_UINT8_T, result, size, MPI_UINT8_T, target, at,
                                   count, type, MPI_MAX, window.handle);
    return class_of(error ? error : MPI_Win_flush(target, window.handle));
}

TEST(window_bounds)
{
    enum { SIZE = 100, VERBS = 4 };
    MPI_Datatype byte = MPI_UINT8_T, spread, backward;
    MPI_Type_vector(2, 1, SIZE - 1, byte, &spread);
    MPI_Type_vector(2, 1, -9, byte, &backward);
    MPI_Type_commit(&spread);
    MPI_Type_commit(&backward);
    const struct {
        MPI_Aint place;
        int count;
        MPI_Datatype type;
        bool is_inside;
    } cases[] = {{SIZE, 1, byte, false},     {SIZE - 1, 1, byte, true},
                 {SIZE - 1, 2, byte, false}, {(MPI_Aint) 1 << 62, 1, byte, false},
                 {SIZE, MIB, byte, false},   {SIZE, 0, byte, true},
                 {0, 1, spread, true},       {1, 1, spread, false},
                 {9, 1, backward, true},     {8, 1, backward, false}};
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        struct window window = window_open(flavor, SIZE);
        MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
        MPI_Win_lock_all(0, window.handle);
        for (int target = 0; rank == 0 && target < ranks; target++)
            for (size_t i = 0; i < VERBS * COUNT_OF(cases); i++) {
                CONTEXT("flavor %d, rank %d, verb %zu, case %zu", flavor, target, i % VERBS,
                        i / VERBS);
                CHECK(try_access(window, i % VERBS, target, cases[i / VERBS].place,
                                 cases[i / VERBS].count, cases[i / VERBS].type) ==
                      (cases[i / VERBS].is_inside ? MPI_SUCCESS : MPI_ERR_RMA_RANGE));
            }
        CHECK(!MPI_Win_unlock_all(window.handle));
        MPI_Barrier(WORLD);
        for (int i = 0; i < SIZE; i++)
            CHECK(window.base[i] == (i == 0 || i == 9 || i == SIZE - 1));
        window_close(&window);
    }
    MPI_Type_free(&spread);
    MPI_Type_free(&backward);
}

/* One type may reach several ranges, and what is detached is out of reach. */
TEST(window_attached)
{
    static char memory[300];
    struct window window = window_open(DYNAMIC, 1);
    MPI_Datatype ends;
    MPI_Aint start;
    MPI_Type_vector(2, 100, 200, MPI_UINT8_T, &ends);
    MPI_Type_commit(&ends);
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    MPI_Win_attach(window.handle, memory, 100);
    MPI_Win_attach(window.handle, memory + 200, 50);
    MPI_Win_attach(window.handle, memory + 240, 60);
    MPI_Get_address(memory, &start);
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, WORLD);
    for (int round = 0; round < 2; round++) {
        MPI_Win_lock_all(0, window.handle);
        for (int target = 0; target < ranks; target++) {
            CHECK(try_access(window, 2, target, 0, 1, ends) == (round ? MPI_ERR_RMA_RANGE : 0));
            CHECK(try_access(window, 1, target, 50, 51, MPI_UINT8_T) == MPI_ERR_RMA_RANGE);
        }
        MPI_Win_unlock_all(window.handle);
        MPI_Barrier(WORLD);
        MPI_Win_detach(window.handle, memory + 200);
        MPI_Barrier(WORLD);
    }
    for (int i = 0; i < 300; i++)
        CHECK(memory[i] == (i < 100 || i >= 200));
    MPI_Type_free(&ends);
    window_close(&window);
}

/* Needs MPIR_CVAR_TRYST_UNATTACHED. */
TEST(window_unattached)
{
    struct window window = window_open(DYNAMIC, sizeof(int));
    MPI_Win_detach(window.handle, window.base);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window.handle);
    if (rank == 0)
        put_and_get(window, 5);
    MPI_Win_unlock_all(window.handle);
    window_close(&window);
}

TEST(window_wrong_epochs)
{
    struct window window = window_open(ALLOCATED, 8);
    MPI_Win win = window.handle;
    int next = (rank + 1) % ranks;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK(error_says(MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win), "no access epoch"));
    CHECK(error_says(MPI_Win_flush(next, win), "needs a lock"));
    CHECK(error_says(MPI_Win_unlock(next, win), "MPI_Win_lock first"));
    CHECK(error_says(MPI_Win_complete(win), "MPI_Win_start first"));
    CHECK(error_says(MPI_Win_wait(win), "MPI_Win_post first"));
    CHECK(error_says(MPI_Win_attach(win, &rank, 4), "MPI_Win_create_dynamic"));
    CHECK(!MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
    CHECK(error_says(MPI_Get(&ranks, 1, MPI_INT, rank, 0, 1, MPI_INT, win), "no access epoch"));
    CHECK(error_says(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), "MPI_Win_unlock first"));
    CHECK(error_says(MPI_Win_lock_all(0, win), "MPI_Win_unlock first"));
    CHECK(error_says(MPI_Win_fence(0, win), "MPI_Win_unlock first"));
    CHECK(class_of(MPI_Accumulate(&rank, 1, MPI_FLOAT, next, 0, 1, MPI_FLOAT, MPI_BAND, win)) ==
          MPI_ERR_OP);
    CHECK(!MPI_Win_unlock(next, win));
    window_close(&window);
}

static int note_deletion(MPI_Comm comm, int key, void *is_deleted, void *unused)
{
    (void) comm, (void) key, (void) unused;
    *(bool *) is_deleted = true;
    return MPI_SUCCESS;
}

TEST(window_outlives_communicator)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &key, nullptr);
    for (int disconnects = 0; disconnects < 2; disconnects++) {
        MPI_Comm comm;
        MPI_Win win;
        int value = -1;
        bool is_deleted = false;
        MPI_Comm_split(WORLD, 0, -rank, &comm);
        MPI_Comm_set_attr(comm, key, &is_deleted);
        MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, comm, &win);
        if (disconnects)
            MPI_Comm_disconnect(&comm);
        else
            MPI_Comm_free(&comm);
        CHECK(is_deleted);
        MPI_Win_fence(0, win);
        MPI_Put(&rank, 1, MPI_INT, rank, 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK(value == ranks - 1 - rank);
        MPI_Win_free(&win);
    }
    MPI_Comm_free_keyval(&key);
}

static MPI_Comm make_communicator(int how)
{
    MPI_Comm comm, between;
    MPI_Request request;
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    if (how == 0) {
        MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, !rank, 0, &between);
        MPI_Intercomm_merge(between, rank, &comm);
        MPI_Comm_free(&between);
    } else if (how == 1) {
        MPI_Comm_idup(WORLD, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (how == 2) {
        MPI_Comm_create_group(WORLD, group, 0, &comm);
    } else if (how == 3) {
        MPI_Comm_create_from_group(group, "windows", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    } else {
        MPI_Cart_create(WORLD, 1, &ranks, (int[]){0}, 0, &comm);
    }
    MPI_Group_free(&group);
    return comm;
}

/* Two ranks of a node. A window takes its nodes from the communicator, however that was made. */
TEST(window_shared_on_any_communicator)
{
    for (int how = 0; how < 5; how++) {
        MPI_Comm comm = make_communicator(how);
        MPI_Win win;
        int *own;
        CONTEXT("communicator %d", how);
        MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, comm, &own, &win);
        *own = rank + 1;
        MPI_Win_fence(0, win);
        CHECK(own[rank ? -1 : 1] == !rank + 1);
        MPI_Win_free(&win);
        MPI_Comm_free(&comm);
    }
}

/* Operations pile up while the target sleeps, and a datatype takes many records. */
TEST(window_flood)
{
    enum { COUNT = 300000 };
    static int values[COUNT], lengths[COUNT], places[COUNT];
    struct window window = window_open(CREATED, 4 * sizeof values);
    const int *own = (int *) window.base;
    MPI_Datatype scattered;
    for (int i = 0; i < COUNT; i++)
        values[i] = i, lengths[i] = i % 3 ? 1 : 0, places[i] = COUNT + 3 * i + i % 2;
    MPI_Type_indexed(COUNT, lengths, places, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    size_t before = memory("VmHWM");
    MPI_Win_lock_all(0, window.handle);
    if (rank == 1)
        usleep(100000);
    for (int i = 0; rank == 0 && i < COUNT; i++)
        MPI_Accumulate(&values[i], 1, MPI_INT, 1, i * (MPI_Aint) sizeof(int), 1, MPI_INT, MPI_SUM,
                       window.handle);
    CHECK(memory("VmHWM") - before < 64 * MIB);
    if (rank == 0)
        MPI_Put(values, COUNT / 3 * 2, MPI_INT, 1, 0, 1, scattered, window.handle);
    MPI_Type_free(&scattered);
    MPI_Win_unlock_all(window.handle);
    MPI_Barrier(WORLD);
    for (int i = 0, next = 0; rank == 1 && i < COUNT; i++)
        CHECK(own[i] == i && own[places[i]] == (lengths[i] ? next++ : 0));
    window_close(&window);
}

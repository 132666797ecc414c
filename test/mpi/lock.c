/* The global lock. */
#include <pthread.h>
#include <setjmp.h>

#include "harness.h"

static void *exchange_often(void *tag)
{
    for (int i = 0, other; i < 3000; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, !rank, *(int *) tag, &other, 1, MPI_INT, !rank, *(int *) tag,
                     WORLD, MPI_STATUS_IGNORE);
        CHECK(other == i);
    }
    return nullptr;
}

/* A thread that is alone earns the lock's bias, loses it to others, and earns it again. */
TEST(threads_bias)
{
    int tags[] = {0, 1, 2};
    pthread_t threads[COUNT_OF(tags)];
    for (int round = 0; round < 3; round++) {
        CHECK(!pthread_create(&threads[0], nullptr, exchange_often, &tags[0]) &&
              !pthread_join(threads[0], nullptr));
        unsigned long long before = counter("lock_biases");
        exchange_often(&tags[0]);
        CHECK(counter("lock_biases") > before);
        for (size_t i = 0; i < COUNT_OF(tags); i++)
            CHECK(!pthread_create(&threads[i], nullptr, exchange_often, &tags[i]));
        check_allreduce(WORLD, 50000, round);
        for (size_t i = 0; i < COUNT_OF(tags); i++)
            pthread_join(threads[i], nullptr);
    }
    CHECK(!is_local(!rank) || counter("board_collectives") >= 3);
}

static pthread_t helper;
static int handled;

static void *send_to_self(void *unused)
{
    MPI_Send(nullptr, 0, MPI_BYTE, rank, 0, WORLD);
    return unused;
}

static void communicate(MPI_Comm *comm, int *error, ...)
{
    CHECK(*comm == WORLD && *error && !pthread_create(&helper, nullptr, send_to_self, nullptr));
    MPI_Recv(nullptr, 0, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    handled++;
}

/* An error handler may call MPI, and wait there for another thread. */
TEST(threads_in_handler)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(communicate, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Send(nullptr, 0, MPI_BYTE, ranks, 0, WORLD);
    CHECK(handled == 1);
    pthread_join(helper, nullptr);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}

static jmp_buf after_error;

static void jump_away(MPI_Comm *comm, int *error, ...)
{
    CHECK(*comm == WORLD && *error);
    longjmp(after_error, 1);
}

/* A handler that never returns, as one that throws, leaves the lock free for the progress thread.
 */
TEST(handler_jumps)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_away, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(after_error))
        CHECK(MPI_Send(nullptr, 0, MPI_BYTE, ranks, 0, WORLD) && false);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    run_test("background_windows");
}

static int communicate_at_finalize(MPI_Comm comm, int key, void *value, void *unused)
{
    (void) comm, (void) key, (void) value, (void) unused;
    return MPI_Barrier(WORLD);
}

/* MPI_Finalize runs callbacks without the lock, whose bias a thread that has ended still has. */
TEST(threads_finalize)
{
    pthread_t thread;
    int key, tag = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, communicate_at_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    MPI_Comm_free_keyval(&key);
    CHECK(!pthread_create(&thread, nullptr, exchange_often, &tag) &&
          !pthread_join(thread, nullptr));
}

enum { PACKED = 64 };

/* A type that all threads share, and new ones, for which the table of typemaps grows. */
static void *pack_often(void *shared)
{
    int items[3 * PACKED], packed[PACKED];
    MPI_Datatype own[200];
    for (int i = 0; i < 3 * PACKED; i++)
        items[i] = i;
    for (size_t round = 0; round < COUNT_OF(own); round++) {
        MPI_Type_vector(PACKED, 1, 3, MPI_INT, &own[round]);
        MPI_Type_commit(&own[round]);
        for (int i = 0; i < 5000; i++) {
            int position = 0;
            MPI_Pack(items, 1, i ? *(MPI_Datatype *) shared : own[round], packed, sizeof packed,
                     &position, WORLD);
            CHECK(position == sizeof packed && packed[PACKED - 1] == (i ? 2 : 3) * (PACKED - 1));
        }
    }
    for (size_t round = 0; round < COUNT_OF(own); round++)
        MPI_Type_free(&own[round]);
    return nullptr;
}

static int note_deletion(MPI_Datatype type, int key, void *deleted, void *unused)
{
    (void) type, (void) key, (void) unused;
    ++*(int *) deleted;
    return MPI_SUCCESS;
}

/* MPICH takes no lock for MPI_Pack. The attribute shows when the type's last reference goes. */
TEST(threads_pack)
{
    pthread_t threads[3];
    MPI_Datatype shared;
    int key, deleted = 0;
    MPI_Type_vector(PACKED, 1, 2, MPI_INT, &shared);
    MPI_Type_commit(&shared);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, note_deletion, &key, nullptr);
    MPI_Type_set_attr(shared, key, &deleted);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(!pthread_create(&threads[i], nullptr, pack_often, &shared));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], nullptr);
    CHECK(!deleted && !MPI_Type_free(&shared) && deleted == 1);
    MPI_Type_free_keyval(&key);
}

/* Windows that all ranks use at once: atomicity, order, locks and threads. On a mixed path, loads
 * and stores meet messages on the same elements. */
#include <pthread.h>

#include "windows.h"

enum { ROUNDS = 300, ELEMENTS = 20000 };

static long fetch(struct window window, MPI_Aint place, long operand, MPI_Op op)
{
    long old;
    MPI_Fetch_and_op(&operand, &old, MPI_LONG, 0, window.starts[0] + place, op, window.handle);
    MPI_Win_flush(0, window.handle);
    return old;
}

static void add_by_swapping(struct window window, MPI_Aint place)
{
    for (long seen = fetch(window, place, 0, MPI_NO_OP), expected = seen - 1; seen != expected;) {
        long wanted = (expected = seen) + 1;
        MPI_Compare_and_swap(&wanted, &expected, &seen, MPI_LONG, 0, window.starts[0] + place,
                             window.handle);
        MPI_Win_flush(0, window.handle);
    }
}

/* The counters that ranks fetch from and swap lie within what they all accumulate to. */
static void *race(void *context)
{
    static thread_local long ones[ELEMENTS];
    struct window window = *(struct window *) context;
    for (int i = 0; i < ELEMENTS; i++)
        ones[i] = 1;
    for (long round = 0, last = -1; round < ROUNDS; round++) {
        if (round % 10 == 0)
            MPI_Accumulate(ones, ELEMENTS, MPI_LONG, 0, window.starts[0], ELEMENTS, MPI_LONG,
                           MPI_SUM, window.handle);
        long old = fetch(window, 0, 1, MPI_SUM);
        CHECK(old > last + (round % 10 == 0));
        last = old;
        add_by_swapping(window, sizeof(long));
    }
    return nullptr;
}

static void race_in_threads(int threads)
{
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        struct window window = window_open(flavor, ELEMENTS * sizeof(long));
        pthread_t others[3];
        CONTEXT("flavor %d", flavor);
        MPI_Win_lock_all(0, window.handle);
        for (int i = 1; i < threads; i++)
            CHECK(!pthread_create(&others[i - 1], nullptr, race, &window));
        race(&window);
        for (int i = 1; i < threads; i++)
            pthread_join(others[i - 1], nullptr);
        MPI_Win_unlock_all(window.handle);
        MPI_Barrier(WORLD);
        for (int i = 0; rank == 0 && i < ELEMENTS; i++)
            CHECK(((long *) window.base)[i] ==
                  (long) ranks * threads * (ROUNDS / 10 + (i < 2 ? ROUNDS : 0)));
        window_close(&window);
    }
}

TEST(window_atomics)
{
    race_in_threads(1);
}

TEST(threads_window_atomics)
{
    race_in_threads(3);
}

static long read_at(struct window window, int target, int index)
{
    long value;
    MPI_Get(&value, 1, MPI_LONG, target, window.starts[target] + index * (MPI_Aint) sizeof value, 1,
            MPI_LONG, window.handle);
    MPI_Win_flush(target, window.handle);
    return value;
}

static void write_at(struct window window, int target, int index, long value)
{
    MPI_Put(&value, 1, MPI_LONG, target, window.starts[target] + index * (MPI_Aint) sizeof value, 1,
            MPI_LONG, window.handle);
    MPI_Win_flush_local(target, window.handle);
}

/* Writers keep two numbers equal, and readers must never see them differ. */
static void exclude(struct window window)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        long next = read_at(window, 0, 0) + 1;
        write_at(window, 0, 0, next);
        MPI_Win_flush(0, window.handle);
        write_at(window, 0, 1, next);
        MPI_Win_unlock(0, window.handle);
        if (round % 2)
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle);
        else
            MPI_Win_lock_all(0, window.handle);
        long first = read_at(window, 0, 0);
        CHECK(first >= next && read_at(window, 0, 1) == first);
        if (round % 2)
            MPI_Win_unlock(0, window.handle);
        else
            MPI_Win_unlock_all(window.handle);
    }
    MPI_Barrier(WORLD);
    CHECK(rank || *(long *) window.base == (long) ranks * ROUNDS);
}

/* Each polls under the lock for its turn, which another must get the lock to give it. */
static void take_turns(struct window window)
{
    for (long turn = 0; turn < 20L * ranks;) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        turn = read_at(window, 0, 2);
        if (turn % ranks == rank)
            write_at(window, 0, 2, turn + 1);
        MPI_Win_unlock(0, window.handle);
    }
}

/* Rank 0 takes locks one by one, in both orders, while its neighbours want them all. */
static void lock_crosswise(struct window window)
{
    for (int round = 0; round < ROUNDS && is_local(!rank); round++) {
        if (rank > 0) {
            MPI_Win_lock_all(0, window.handle);
            MPI_Win_unlock_all(window.handle);
            continue;
        }
        for (int i = 0; i < 2; i++)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, (round + i) % 2, 0, window.handle);
        for (int i = 0; i < 2; i++)
            MPI_Win_unlock(i, window.handle);
    }
}

TEST(window_locks)
{
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        struct window window = window_open(flavor, 3 * sizeof(long));
        CONTEXT("flavor %d", flavor);
        exclude(window);
        take_turns(window);
        lock_crosswise(window);
        window_close(&window);
    }
}

enum family { INTEGER = 1, REAL = 2, COMPLEX = 4, ANY = 7 };

static void make_up(char *values, size_t size, enum family family, size_t unit, uint64_t seed)
{
    size_t width = family == COMPLEX ? unit / 2 : unit;
    for (size_t i = 0; i < size; i++)
        values[i] = (char) pattern(seed, i);
    for (size_t i = 0; family != INTEGER && i < size; i += width) {
        int number = pattern(seed, i) - 128;
        if (width == sizeof(float))
            memcpy(values + i, &(float){(float) number}, width);
        else
            memcpy(values + i, &(double){number}, width);
    }
}

/* Each operation against MPICH's, at an odd address. The fetch reads more than it updates. */
TEST(window_operations)
{
    enum { COUNT = 133, SIZE = (COUNT + 1) * 16 };
    const struct {
        MPI_Datatype type;
        enum family family;
    } types[] = {{MPI_SIGNED_CHAR, INTEGER},
                 {MPI_CHAR, INTEGER},
                 {MPI_UNSIGNED_CHAR, INTEGER},
                 {MPI_SHORT, INTEGER},
                 {MPI_UINT16_T, INTEGER},
                 {MPI_INT, INTEGER},
                 {MPI_UNSIGNED, INTEGER},
                 {MPI_LONG, INTEGER},
                 {MPI_UINT64_T, INTEGER},
                 {MPI_FLOAT, REAL},
                 {MPI_DOUBLE, REAL},
                 {MPI_C_FLOAT_COMPLEX, COMPLEX},
                 {MPI_C_DOUBLE_COMPLEX, COMPLEX}};
    const struct {
        MPI_Op op;
        unsigned families;
    } ops[] = {{MPI_SUM, ANY},
               {MPI_PROD, ANY},
               {MPI_MIN, INTEGER | REAL},
               {MPI_MAX, INTEGER | REAL},
               {MPI_BAND, INTEGER},
               {MPI_BOR, INTEGER},
               {MPI_BXOR, INTEGER},
               {MPI_LXOR, INTEGER}};
    alignas(16) char operand[SIZE], before[SIZE], expected[SIZE], old[SIZE];
    struct window window = window_open(ALLOCATED, SIZE + 1);
    for (size_t i = 0; i < 2 * COUNT_OF(types) * COUNT_OF(ops); i++) {
        size_t t = i / 2 % COUNT_OF(types), o = i / 2 / COUNT_OF(types);
        int count = i % 2 ? COUNT : 1, next = (rank + 1) % ranks, unit;
        MPI_Datatype type = types[t].type;
        if (!(ops[o].families & types[t].family))
            continue;
        CONTEXT("type %zu, operation %zu, count %d", t, o, count);
        MPI_Type_size(type, &unit);
        make_up(operand, SIZE, types[t].family, (size_t) unit, i);
        make_up(before, SIZE, types[t].family, (size_t) unit, i + 1);
        memcpy(window.base + 1, memcpy(expected, before, SIZE), SIZE);
        MPI_Reduce_local(operand, expected, count, type, ops[o].op);
        MPI_Reduce_local(operand, expected, count, type, ops[o].op);
        MPI_Win_fence(0, window.handle);
        MPI_Get_accumulate(operand, count, type, old, count + 1, type, next, 1, count + 1, type,
                           ops[o].op, window.handle);
        MPI_Accumulate(operand, count, type, next, 1, count, type, ops[o].op, window.handle);
        MPI_Win_fence(0, window.handle);
        CHECK(!memcmp(old, before, (size_t) (count + 1) * (size_t) unit));
        CHECK(!memcmp(window.base + 1, expected, SIZE));
    }
    window_close(&window);
}

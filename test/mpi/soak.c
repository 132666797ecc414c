/* Seeded stress: sizes, layouts, send modes, cancels, one-sided calls and collectives, with every
 * byte checked. All ranks draw the same plan. TRYST_TEST_SEED repeats a run, and TRYST_TEST_SOAK
 * gives its seconds and asks for totals. With an odd seed, several threads do all that at once. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

enum { THREADS = 3, MESSAGES_MAX = 24, WINDOW_SIZE = 1 << 21 };

struct worker {
    MPI_Comm comm;
    MPI_Win window;
    unsigned char *window_base;
    uint64_t state;
    int first_tag; /* of this round: a cancelled message must match nothing in the next */
};

struct message {
    int from, to;
    uint64_t seed;
    bool cancel, late;
    MPI_Request request;
    struct data data;
};

static atomic_ullong messages_checked, bytes_checked;

static size_t any_size(struct worker *worker, unsigned largest_log2)
{
    return 8 * draw(&worker->state, (size_t) 1 << draw(&worker->state, largest_log2 - 2));
}

static void check_and_count(const struct data *data, uint64_t seed)
{
    data_check(data, seed, data->size);
    messages_checked++;
    bytes_checked += data->size;
}

static void post_receive(struct worker *worker, struct message *message, int tag)
{
    MPI_Irecv(message->data.base, 1, message->data.type, tag % 3 ? message->from : MPI_ANY_SOURCE,
              worker->first_tag + tag, worker->comm, &message->request);
}

static void begin_message(struct worker *worker, struct message *message, int tag)
{
    uint64_t *state = &worker->state;
    int from = (int) draw(state, (size_t) ranks);
    int to = (from + 1 + (int) draw(state, (size_t) ranks - 1)) % ranks;
    enum layout sent_as = draw(state, LAYOUTS), received_as = draw(state, LAYOUTS);
    size_t size = any_size(worker, 23), mode = draw(state, 3), fate = draw(state, 12);
    *message = (struct message){from,      to,       draw(state, 1 << 20),
                                fate == 0, fate < 6, .request = MPI_REQUEST_NULL};
    if (message->cancel && size < 300 * KIB)
        sent_as = CONTIGUOUS; /* ch3 cannot cancel an eager send of another datatype */
    if (rank != from && rank != to)
        return;
    message->data = data_open(rank == from ? sent_as : received_as, size);
    if (rank == to && !message->late)
        post_receive(worker, message, tag);
    if (rank != from)
        return;
    data_fill(&message->data, message->seed);
    (mode == 0                      ? MPI_Issend
     : mode == 1 || message->cancel ? MPI_Isend
                                    : MPI_Send_init)(message->data.base, 1, message->data.type, to,
                                                     worker->first_tag + tag, worker->comm,
                                                     &message->request);
    if (mode == 2 && !message->cancel)
        MPI_Start(&message->request);
}

static void cancel(struct message *message)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(&message->request);
    MPI_Wait(&message->request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
}

static void end_message(struct message *message, int tag)
{
    if (rank != message->from && rank != message->to)
        return;
    for (int done = tag % 4; !done;)
        MPI_Test(&message->request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&message->request, MPI_STATUS_IGNORE);
    if (message->request != MPI_REQUEST_NULL)
        MPI_Request_free(&message->request);
    if (rank == message->to && !message->cancel)
        check_and_count(&message->data, message->seed);
    else
        data_check(&message->data, message->seed, rank == message->from ? message->data.size : 0);
    data_close(&message->data);
}

static void pass_messages(struct worker *worker)
{
    struct message messages[MESSAGES_MAX];
    int count = 1 + (int) draw(&worker->state, MESSAGES_MAX);
    worker->first_tag ^= 32;
    for (int tag = 0; tag < count; tag++)
        begin_message(worker, &messages[tag], tag);
    for (int tag = count; tag-- > 0;) {
        struct message *message = &messages[tag];
        if (message->cancel && rank == message->from)
            cancel(message);
        else if (!message->cancel && message->late && rank == message->to)
            post_receive(worker, message, tag);
    }
    for (int tag = 0; tag < count; tag++)
        end_message(&messages[tag], tag);
}

/* Each rank writes to another's window, by put or by accumulate, and reads that back. */
static void access_windows(struct worker *worker)
{
    uint64_t *state = &worker->state;
    int target = (rank + 1 + (int) draw(state, (size_t) ranks - 1)) % ranks;
    size_t size = any_size(worker, 21), offset = 8 * draw(state, 1000);
    struct data out = data_open(draw(state, LAYOUTS), size);
    struct data in = data_open(draw(state, LAYOUTS), size);
    uint64_t seed = draw(state, 1 << 20) + (uint64_t) rank;
    bool accumulate = draw(state, 3) == 0 && out.block == 8;
    data_fill(&out, seed);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, worker->window);
    if (accumulate)
        MPI_Accumulate(out.base, 1, out.type, target, (MPI_Aint) offset, (int) size / 8, MPI_DOUBLE,
                       MPI_REPLACE, worker->window);
    else
        MPI_Put(out.base, 1, out.type, target, (MPI_Aint) offset, (int) size, MPI_BYTE,
                worker->window);
    MPI_Win_flush(target, worker->window);
    MPI_Get(in.base, 1, in.type, target, (MPI_Aint) offset, (int) size, MPI_BYTE, worker->window);
    MPI_Win_unlock(target, worker->window);
    check_and_count(&in, seed);
    data_close(&out);
    data_close(&in);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    double end = MPI_Wtime() + (double) number_setting("TRYST_TEST_SOAK", 2);
    for (int go_on = true, round = 0; go_on; round++) {
        size_t kind = draw(&worker->state, 8), count = any_size(worker, 18) / 8;
        if (kind < 4)
            pass_messages(worker);
        else if (kind < 6)
            access_windows(worker);
        else
            (kind == 6 ? check_allreduce : check_alltoall)(worker->comm, count, round);
        go_on = MPI_Wtime() < end;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, worker->comm);
    }
    return nullptr;
}

TEST(soak)
{
    unsigned long seed = number_setting("TRYST_TEST_SEED", 0);
    size_t count = seed % 2 ? THREADS : 1;
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    CONTEXT("TRYST_TEST_SEED=%lu on %d ranks", seed, ranks);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.window_base = calloc(2, WINDOW_SIZE),
                                     .state = (seed * THREADS + i) * UINT64_C(0x9E3779B97F4A7C15)};
        MPI_Comm_dup(WORLD, &workers[i].comm);
        MPI_Win_create(workers[i].window_base, 2 * (MPI_Aint) WINDOW_SIZE, 1, MPI_INFO_NULL, WORLD,
                       &workers[i].window);
    }
    for (size_t i = 1; i < count; i++)
        CHECK(!pthread_create(&threads[i], nullptr, work, &workers[i]));
    work(&workers[0]);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i], nullptr);
    for (size_t i = 0; i < count; i++) {
        MPI_Win_free(&workers[i].window);
        MPI_Comm_free(&workers[i].comm);
        free(workers[i].window_base);
    }

    unsigned long long totals[] = {messages_checked, bytes_checked}, peak = memory("VmHWM");
    MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_UNSIGNED_LONG_LONG, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_UNSIGNED_LONG_LONG, MPI_MAX, WORLD);
    CHECK(totals[0] > 0);
    if (rank == 0 && getenv("TRYST_TEST_SOAK"))
        printf("%llu messages, %llu bytes, at most %llu MiB in a rank\n", totals[0], totals[1],
               peak / MIB);
}

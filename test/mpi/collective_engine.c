/* What the collective engine promises beyond right results, mostly by its counters. */
#include <pthread.h>
#include <sched.h>

#include "harness.h"

static unsigned long long calls_since(unsigned long long *last)
{
    unsigned long long before = *last;
    return (*last = counter("collectives")) - before;
}

TEST(own_collectives)
{
    bool is_on = !getenv("MPIR_CVAR_DEVICE_COLLECTIVES");
    unsigned long long last = counter("collectives");
    MPI_Request request;
    MPI_Barrier(WORLD);
    CHECK(calls_since(&last) == is_on);
    check_allreduce(WORLD, 100000, 0);
    CHECK(calls_since(&last) == (is_on && !getenv("MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM")));
    check_alltoall(WORLD, 1000, 0);
    CHECK(calls_since(&last) == is_on);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(calls_since(&last) == (is_on ? 2 : 0));
    CHECK((counter("board_collectives") > 0) == (is_on && is_local(!rank)));
}

/* Each way to store gets its first trial within these calls. */
TEST(collectives_past_cache)
{
    enum { CALLS = 60 };
    for (int round = 0; round < CALLS; round++)
        check_alltoall(WORLD, 500, 2 * round);
    CHECK(counter("past_cache_collectives") > 0 && counter("past_cache_collectives") < CALLS);
}

/* The buffers stay, as each new address would add a plan until the table of recent ones is full.
 * Timing decides how many records come early, so a few allocations may come late. */
TEST(steady_collectives)
{
    enum { SETTLING_ROUNDS = 300, ROUNDS = 300, LARGE = 20000 };
    static long long in[LARGE], out[LARGE];
    unsigned long long before = 0;
    int members;
    MPI_Comm_size(WORLD, &members);
    for (int round = 0; round < SETTLING_ROUNDS + ROUNDS; round++) {
        int block = round % 3 ? 5 : LARGE / members;
        if (round == SETTLING_ROUNDS)
            before = counter("collective_allocations");
        in[0] = round;
        MPI_Allreduce(in, out, block * members, MPI_LONG_LONG, MPI_SUM, WORLD);
        CHECK(out[0] == (long long) round * members);
        MPI_Alltoall(round % 2 ? MPI_IN_PLACE : in, block, MPI_LONG_LONG, out, block, MPI_LONG_LONG,
                     WORLD);
    }
    CHECK(counter("collective_allocations") - before < ROUNDS / 10);
}

TEST(many_busy_communicators)
{
    enum { COMMS = 500, COUNT = 10000 };
    static MPI_Comm comms[COMMS];
    static MPI_Request requests[COMMS];
    int *sums = calloc((size_t) COMMS * COUNT, sizeof *sums);
    size_t before = memory("RssShmem");
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (size_t k = 0; k < COMMS; k++) {
        size_t i = rank % 2 ? k : COMMS - 1 - k;
        sums[i * COUNT] = sums[(i + 1) * COUNT - 1] = (int) i;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i * COUNT], COUNT, MPI_INT, MPI_SUM, comms[i],
                       &requests[i]);
    }
    for (size_t i = 0; i < COMMS; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(sums[i * COUNT] == (int) i * ranks && sums[(i + 1) * COUNT - 1] == (int) i * ranks);
        MPI_Comm_free(&comms[i]);
    }
    CHECK(memory("RssShmem") - before < (size_t) ranks * 4 * MIB);
    free(sums);
}

TEST(persistent_in_any_order)
{
    enum { CALLS = 3, COUNT = 3000 };
    static int values[CALLS][COUNT];
    MPI_Request requests[CALLS];
    for (int i = 0; i < CALLS; i++)
        MPI_Allreduce_init(MPI_IN_PLACE, values[i], COUNT, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &requests[i]);
    for (int round = 0; round < 20; round++) {
        for (int k = 0; k < CALLS; k++) {
            int i = (k + rank * round) % CALLS;
            values[i][COUNT - 1] = i + round;
            MPI_Start(&requests[i]);
        }
        check_allreduce(WORLD, 2, round);
        for (int i = 0; i < CALLS; i++) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            CHECK(values[i][COUNT - 1] == (i + round) * ranks);
        }
    }
    for (int i = 0; i < CALLS; i++)
        MPI_Request_free(&requests[i]);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function has these types
static void add_slowly(void *in, void *out, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    sched_yield(); /* another thread gets the lock meanwhile */
    for (int i = 0; i < *count; i++)
        ((int *) out)[i] += ((int *) in)[i];
}

static void *reduce_often(void *comm)
{
    MPI_Op op;
    MPI_Op_create(add_slowly, 0, &op);
    for (int round = 0; round < 60; round++) {
        int sum = round;
        check_allreduce(*(MPI_Comm *) comm, round % 3 ? 3 : 30000, round);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, *(MPI_Comm *) comm);
        CHECK(sum == round * ranks);
    }
    MPI_Op_free(&op);
    return nullptr;
}

TEST(threads_collectives)
{
    MPI_Comm comms[3];
    pthread_t threads[COUNT_OF(comms)];
    for (size_t i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (size_t i = 0; i < COUNT_OF(comms); i++)
        CHECK(!pthread_create(&threads[i], nullptr, reduce_often, &comms[i]));
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        pthread_join(threads[i], nullptr);
        MPI_Comm_free(&comms[i]);
    }
    CHECK(counter("board_collectives") >= 20 * COUNT_OF(comms));
}

/* Rank 0 expects a block that rank 1 does not send. */
TEST(unsent_block)
{
    int *none = calloc(2 * (size_t) ranks, sizeof *none), *expected = none + ranks, value;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    expected[1] = rank == 0;
    int error = MPI_Alltoallv(none, none, none, MPI_INT, &value, expected, none, MPI_INT, comm);
    CHECK(rank ? error == MPI_SUCCESS : error_says(error, "counts that match"));
    check_allreduce(comm, 1, 0);
    MPI_Comm_free(&comm);
    free(none);
}

enum call { BARRIER, BROADCAST, REDUCE, ALLREDUCE, ALLGATHER, GATHER, ALLTOALL };

/* In all, and the most that one rank sent. */
struct traffic {
    unsigned long long bytes, messages, most_bytes, most_messages;
};

static struct traffic traffic_of(enum call call, size_t size, MPI_Comm comm)
{
    char *in = calloc((size_t) ranks, size), *out = calloc((size_t) ranks, size);
    int count = (int) size, root = 1;
    unsigned long long own[] = {counter("collective_bytes"), counter("collective_messages")};
    struct traffic traffic;
    CONTEXT("call %d of %zu bytes", call, size);
    if (call == BARRIER)
        MPI_Barrier(comm);
    else if (call == BROADCAST)
        MPI_Bcast(in, count, MPI_BYTE, root, comm);
    else if (call == REDUCE)
        MPI_Reduce(in, out, count, MPI_BYTE, MPI_BOR, root, comm);
    else if (call == ALLREDUCE)
        MPI_Allreduce(in, out, count, MPI_BYTE, MPI_BOR, comm);
    else if (call == GATHER)
        MPI_Gather(in, count, MPI_BYTE, out, count, MPI_BYTE, root, comm);
    else
        (call == ALLGATHER ? MPI_Allgather : MPI_Alltoall)(in, count, MPI_BYTE, out, count,
                                                           MPI_BYTE, comm);
    own[0] = counter("collective_bytes") - own[0];
    own[1] = counter("collective_messages") - own[1];
    MPI_Allreduce(own, &traffic.bytes, 2, MPI_UNSIGNED_LONG_LONG, MPI_SUM, comm);
    MPI_Allreduce(own, &traffic.most_bytes, 2, MPI_UNSIGNED_LONG_LONG, MPI_MAX, comm);
    free(in);
    free(out);
    return traffic;
}

static void check_traffic(MPI_Comm comm, size_t nodes)
{
    const size_t large = 768 * KIB, steps = 2; /* for three nodes or four */
    int members;
    MPI_Comm_size(comm, &members);
    for (enum call call = BARRIER; call <= ALLTOALL; call++) {
        struct traffic traffic = traffic_of(call, 8, comm);
        size_t parts = call == ALLGATHER ? 2 : 1; /* a range may wrap round the end */
        bool is_rooted = call == BROADCAST || call == REDUCE || call == GATHER;
        CHECK(traffic.most_messages <= parts * steps && traffic.messages >= nodes - 1);
        CHECK(traffic.messages <= (is_rooted ? nodes - 1 : parts * steps * nodes));
    }
    struct traffic traffic = traffic_of(BROADCAST, large, comm);
    CHECK(traffic.bytes == (nodes - 1) * large && traffic.most_bytes == large);
    traffic = traffic_of(ALLREDUCE, large, comm);
    CHECK(traffic.bytes == 2 * (nodes - 1) * large && traffic.most_bytes == traffic.bytes / nodes);
    CHECK(traffic_of(REDUCE, large, comm).most_bytes == large);
    CHECK(traffic_of(ALLGATHER, 64 * KIB, comm).bytes == (nodes - 1) * (size_t) members * 64 * KIB);
}

/* The job is four nodes of four ranks, dealt out in turn. */
TEST(traffic_between_nodes)
{
    const int kept[][4] = {{4, 4, 4, 4}, {1, 4, 2, 3}, {4, 1, 2, 0}};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        MPI_Comm comm;
        MPI_Comm_split(WORLD, rank / 4 < kept[i][rank % 4] ? 0 : MPI_UNDEFINED, rank, &comm);
        if (comm == MPI_COMM_NULL)
            continue;
        check_traffic(comm, kept[i][3] ? 4 : 3);
        MPI_Comm_free(&comm);
    }
}

/* Each core is a package. Every sixth rank is on one, and all others are on another. */
TEST_STARTING_MPI(teams_by_topology)
{
    cpu_set_t cores;
    int own = (int) number_setting("PMI_RANK", 0), core = -1;
    CHECK(!sched_getaffinity(0, sizeof cores, &cores));
    for (int wanted = own % 6 ? 2 : 1; wanted; wanted -= CPU_ISSET(core, &cores) != 0)
        core++;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    CHECK(!sched_setaffinity(0, sizeof cores, &cores));
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}));
    MPI_Init(nullptr, nullptr);
    enum { CALLS = 200 };
    unsigned long long before = counter("shm_packets");
    for (int i = 0; i < CALLS; i++)
        MPI_Barrier(WORLD);
    unsigned long long sources = (counter("shm_packets") - before + CALLS / 2) / CALLS;
    CHECK(sources == (own == 0 ? 2 + 1 : own == 1 ? 14 + 1 : 1));
    finalize_tools();
    MPI_Finalize();
}

/* Each merge finds its context through a communicator that has the last one's. */
TEST(merges_in_a_row)
{
    MPI_Comm half, both, merged;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &both);
    for (int round = 0; round < 300; round++) {
        MPI_Intercomm_merge(both, rank % 2, &merged);
        MPI_Comm_free(&merged);
    }
    MPI_Intercomm_merge(both, rank % 2, &merged);
    check_allreduce(merged, 3, 0);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

/* The same arguments must not bring back the plan for a type or a communicator that has gone. */
TEST(reused_handles)
{
    static int in[4], out[4];
    for (int round = 0; round < 6; round++) {
        MPI_Comm comm;
        MPI_Datatype type;
        int words = 1 + round % 2, own;
        MPI_Comm_split(WORLD, 0, round % 2 ? -rank : rank, &comm);
        MPI_Comm_rank(comm, &own);
        MPI_Type_contiguous(words, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int again = 1; again < 4; again++) {
            in[0] = in[1] = rank ? 0 : again;
            MPI_Bcast(in, 1, type, 0, WORLD);
            CHECK(in[0] == again && in[1] == (words == 2 || !rank ? again : 0));
            MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, comm);
            CHECK(out[0] == again * (own + 1));
        }
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
}

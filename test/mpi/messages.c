/* Every byte of messages of every size, layout and mode, and the path that carried them. */
#include "harness.h"

static const char *const protocols[] = {"get", "put", "split", "copy"};

struct tally {
    unsigned long long by_protocol[COUNT_OF(protocols)], total, moved, staged, fallbacks, packets;
};

static const char *path_counter(int other)
{
    if (is_local(other))
        return "shm_packets";
    if (setting_is("MPIR_CVAR_NEMESIS_NETMOD", "ucx") || setting_is("TRYST_TEST_LIBRARY", "ucx"))
        return "ucx_packets";
    return "ofi_packets";
}

static struct tally tally(int other)
{
    struct tally now = {.moved = counter("rma_read_bytes") + counter("rma_write_bytes"),
                        .staged = counter("staged_bytes"),
                        .fallbacks = counter("fallbacks"),
                        .packets = counter(path_counter(other))};
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        char name[16];
        snprintf(name, sizeof name, "%s_bytes", protocols[i]);
        now.total += now.by_protocol[i] = counter(name);
    }
    return now;
}

/* Between ranks 0 and 1, and on both. */
static void check_rendezvous(struct tally before, int sender, size_t size, bool needs_packing)
{
    struct tally after = tally(1 - rank);
    unsigned long long own[] = {after.moved - before.moved, after.staged - before.staged}, other[2];
    MPI_Sendrecv(own, 2, MPI_UNSIGNED_LONG_LONG, 1 - rank, 9, other, 2, MPI_UNSIGNED_LONG_LONG,
                 1 - rank, 9, WORLD, MPI_STATUS_IGNORE);
    if (rank == sender)
        return;
    CHECK(after.total - before.total == size);
    bool copied = after.by_protocol[3] != before.by_protocol[3];
    CHECK(own[0] + other[0] == (copied ? 0 : size));
    CHECK((own[1] + other[1] > 0) == (needs_packing && !copied));
    bool rma_missing = getenv("TRYST_TEST_NO_RMA");
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        if (setting_is("MPIR_CVAR_TRYST_LMT", protocols[i])) {
            CHECK(rma_missing ? copied : after.by_protocol[i] - before.by_protocol[i] == size);
            CHECK(after.fallbacks - before.fallbacks == (rma_missing && i != 3));
        }
}

static void exchange(int sender, enum layout sent_as, enum layout received_as, size_t size)
{
    static uint64_t seed;
    CONTEXT("%zu bytes from rank %d, layout %d to %d", size, sender, sent_as, received_as);
    struct data data = data_open(rank == sender ? sent_as : received_as, size);
    struct tally before = tally(1 - rank);
    MPI_Status status;
    MPI_Count count;
    seed++;
    /* The handshake keeps an earlier message out of this one's tally. */
    if (rank == sender) {
        data_fill(&data, seed);
        MPI_Recv(nullptr, 0, MPI_BYTE, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(data.base, data.count, data.type, 1 - rank, 0, WORLD);
    } else {
        MPI_Send(nullptr, 0, MPI_BYTE, sender, 1, WORLD);
        MPI_Recv(data.base, data.count, data.type, sender, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK((size_t) count == size && tally(sender).packets > before.packets);
    }
    data_check(&data, seed, size);
    data_close(&data);

    bool fine = sent_as == TINY_BLOCKS || sent_as == ODD_BLOCKS || received_as == TINY_BLOCKS ||
                received_as == ODD_BLOCKS;
    if (size > 300 * KIB)
        check_rendezvous(before, sender, size, fine);
    else if (size <= 4 * KIB && !getenv("MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE"))
        CHECK(tally(1 - rank).total == before.total);
}

static size_t largest(void)
{
    return getenv("TRYST_TEST_SMALL") ? MIB : 8 * MIB;
}

/* Every limit lies within a few headers' length of a power of two. */
TEST(sizes)
{
    static const int offsets[] = {-449, -448, -257, -256, -193, -192, -65, -64, -1, 0,
                                  1,    64,   65,   95,   96,   97,   127, 128, 129};
    int sender = 0;
    for (size_t size = 0; rank < 2 && size <= 130; size++)
        exchange(sender ^= 1, CONTIGUOUS, CONTIGUOUS, size);
    for (size_t base = 512; rank < 2 && base <= largest(); base *= 2)
        for (size_t i = 0; i < COUNT_OF(offsets); i++)
            if (base <= 256 * KIB || abs(offsets[i]) <= 1)
                exchange(sender ^= 1, CONTIGUOUS, CONTIGUOUS, base + (size_t) offsets[i]);
}

TEST(datatypes)
{
    const size_t sizes[] = {8, 3000, 40008, 290000, largest() / 2 + 3 * KIB + 8};
    for (size_t i = 0; rank < 2 && i < COUNT_OF(sizes); i++)
        for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++)
            exchange(pair % 2, pair / LAYOUTS, pair % LAYOUTS, sizes[i]);
    /* More segments than one cookie holds, or than are open at once. */
    if (rank < 2)
        exchange(0, LARGE_BLOCKS, LARGE_BLOCKS, 20 * MIB);
}

typedef int sending_call(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void send_in_mode(sending_call *call, bool persistent, bool expected, enum layout layout,
                         size_t size)
{
    struct data data = data_open(layout, size);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1 && expected)
        MPI_Irecv(data.base, data.count, data.type, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        data_fill(&data, size);
        call(data.base, data.count, data.type, 1, 0, WORLD, &request);
        if (persistent)
            MPI_Start(&request);
    } else if (rank == 1 && !expected) {
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data.base, data.count, data.type, MPI_ANY_SOURCE, 0, WORLD, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
    data_check(&data, size, rank < 2 ? size : 0);
    data_close(&data);
}

TEST(modes)
{
    sending_call *const calls[] = {MPI_Isend,  MPI_Issend,    MPI_Ibsend,
                                   MPI_Irsend, MPI_Send_init, MPI_Ssend_init};
    const size_t sizes[] = {0, 8, 20000, 600000};
    int room = (int) (4 * MIB);
    void *space = malloc((size_t) room);
    MPI_Buffer_attach(space, room);
    for (size_t mode = 0; mode < COUNT_OF(calls); mode++)
        for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++) {
            CONTEXT("mode %zu, case %zu", mode, i);
            send_in_mode(calls[mode], mode >= 4, i & 1 || calls[mode] == MPI_Irsend,
                         i & 2 ? ODD_BLOCKS : CONTIGUOUS, sizes[i / 4]);
        }
    MPI_Buffer_detach(&space, &room);
    free(space);
}

/* All pairs at once, from any source. */
TEST(all_to_all)
{
    const size_t sizes[] = {8, 5000, ranks > 8 ? 70000 : 400000};
    struct data *out = calloc((size_t) ranks, sizeof *out);
    MPI_Request *requests = calloc((size_t) ranks, sizeof *requests);
    for (int i = 0; i < (int) COUNT_OF(sizes); i++) {
        for (int other = 0; other < ranks; other++) {
            out[other] = data_open(CONTIGUOUS, sizes[i]);
            data_fill(&out[other], (uint64_t) rank * 1000 + (uint64_t) other);
            MPI_Isend(out[other].base, 1, out[other].type, other, i, WORLD, &requests[other]);
        }
        for (int count = 0; count < ranks; count++) {
            struct data in = data_open(ODD_BLOCKS, sizes[i]);
            MPI_Status status;
            MPI_Recv(in.base, 1, in.type, MPI_ANY_SOURCE, i, WORLD, &status);
            data_check(&in, (uint64_t) status.MPI_SOURCE * 1000 + (uint64_t) rank, sizes[i]);
            data_close(&in);
        }
        for (int other = 0; other < ranks; other++) {
            MPI_Wait(&requests[other], MPI_STATUS_IGNORE);
            data_close(&out[other]);
        }
    }
    for (int other = 0; other < ranks; other++)
        CHECK(other == rank || counter(path_counter(other)) > 0);
    free(out);
    free(requests);
}

TEST(huge)
{
    exchange(0, CONTIGUOUS, CONTIGUOUS, 4100 * MIB);
    exchange(1, ODD_BLOCKS, LARGE_BLOCKS, 4100 * MIB + 5);
}

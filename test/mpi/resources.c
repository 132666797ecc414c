/* What transfers and peers hold of memory and keys, and for how long. */
#include "harness.h"

/* Needs a protocol that stages fine-grained data. */
TEST(pipeline_memory)
{
    struct data data = data_open(ODD_BLOCKS, 100 * MIB);
    data_fill(&data, (uint64_t) rank);
    MPI_Barrier(WORLD);
    size_t before = memory("VmHWM");
    if (rank == 0)
        MPI_Send(data.base, 1, data.type, 1, 0, WORLD);
    else
        MPI_Recv(data.base, 1, data.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(memory("VmHWM") - before < 8 * MIB && counter("staged_bytes") == data.size);
    data_check(&data, 0, data.size);
    data_close(&data);
}

/* Needs the get protocol. The message has 150 segments. */
TEST(early_release)
{
    struct data data = data_open(LARGE_BLOCKS, 20 * MIB);
    unsigned long long before = counter("regions_withdrawn"), released_early = 0;
    MPI_Request request;
    if (rank == 0) {
        data_fill(&data, 1);
        MPI_Isend(data.base, 1, data.type, 1, 0, WORLD, &request);
    } else {
        MPI_Irecv(data.base, 1, data.type, 0, 0, WORLD, &request);
    }
    for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
        released_early = counter("regions_withdrawn") - before;
        CHECK(counter("regions_exposed") - counter("regions_withdrawn") <= 64);
    }
    CHECK(rank == 1 || (released_early >= 150 - 64 && released_early < 150 &&
                        counter("regions_withdrawn") - before == 150));
    data_check(&data, 1, data.size);
    data_close(&data);
}

/* Each peer in turn fills a receive block of rank 0, which must not come to own more of them. */
TEST(shared_pool)
{
    static char bytes[120 * KIB];
    const int warm = 4;
    size_t before = 0;
    for (int other = 1; other < ranks; other++) {
        if (other == warm)
            before = memory("VmData");
        if (rank == 0)
            MPI_Sendrecv(nullptr, 0, MPI_BYTE, other, 0, bytes, sizeof bytes, MPI_BYTE, other, 0,
                         WORLD, MPI_STATUS_IGNORE);
        if (rank == other) {
            MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Send(bytes, sizeof bytes, MPI_BYTE, 0, 0, WORLD);
        }
    }
    size_t after = memory("VmData");
    CONTEXT("%zu to %zu bytes", before, after);
    CHECK(rank != 0 || after < before + (size_t) (ranks - warm) * sizeof bytes / 2);
}

/* Ranks talk in pairs. No other peer may cost an address, a link or a page of a fastbox. */
TEST(silent_peers)
{
    static char out[60 * KIB], in[sizeof out];
    size_t before = memory("RssShmem");
    CHECK(counter("addresses_fetched") == 0 && counter("links_opened") == 0);
    MPI_Sendrecv(out, sizeof out, MPI_BYTE, rank ^ 1, 0, in, sizeof in, MPI_BYTE, rank ^ 1, 0,
                 WORLD, MPI_STATUS_IGNORE);
    CHECK(counter("addresses_fetched") <= 1 && counter("links_opened") == !is_local(rank ^ 1));
    CHECK(memory("RssShmem") - before < 256 * KIB);
}

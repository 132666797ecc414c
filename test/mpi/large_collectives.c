/* Collectives past 2^31 and 2^32 items. A buffer maps the same few pages again and again, between
 * ends of its own, so only MPI's temporary buffers take memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "trial.h"

#define PAST_INT (((size_t) 1 << 31) + 3 * MIB)
#define PAST_UNSIGNED (((size_t) 1 << 32) + 3 * MIB)
#define WINDOW MIB

/* Blocks of this size, a multiple of WINDOW. The first and last byte of each are private. */
static unsigned char *open_blocks(int blocks, size_t size)
{
    unsigned char *base = mmap(nullptr, blocks * size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int file = memfd_create("window", 0);
    CHECK(base != MAP_FAILED && !ftruncate(file, WINDOW));
    for (int block = 0; block < blocks; block++)
        for (size_t at = WINDOW; at + WINDOW < size; at += WINDOW)
            CHECK(mmap(base + block * size + at, WINDOW, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
    close(file);
    return base;
}

static void mark(unsigned char *block, size_t size, int value)
{
    block[0] = (unsigned char) value;
    block[size - 1] = (unsigned char) (2 * value);
}

static bool is_marked(const unsigned char *block, size_t size, int value)
{
    return block[0] == value && block[size - 1] == 2 * value;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_bytes(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    CHECK(*count >= 0 && *type == MPI_UNSIGNED_CHAR);
    MPI_Reduce_local(in, in_out, *count, *type, MPI_SUM);
}

TEST(huge_reduce_local)
{
    unsigned char *in = open_blocks(1, PAST_UNSIGNED), *in_out = open_blocks(1, PAST_UNSIGNED);
    MPI_Op op;
    MPI_Op_create(add_bytes, true, &op);
    mark(in, PAST_UNSIGNED, 3);
    mark(in_out, PAST_UNSIGNED, 4);
    if (rank == 0) {
        MPI_Reduce_local_c(in, in_out, PAST_UNSIGNED, MPI_UNSIGNED_CHAR, op);
        CHECK(is_marked(in_out, PAST_UNSIGNED, 7));
    }
    MPI_Op_free(&op);
    munmap(in, PAST_UNSIGNED);
    munmap(in_out, PAST_UNSIGNED);
}

/* What the block `block` of the rank `from` is marked with. */
static int value_of(int from, int block)
{
    return 1 + 4 * from + block;
}

/* The mark that this block must have afterwards, or 0 if it is not written. The root is rank 1. */
static int result_of(enum collective collective, int block)
{
    switch (collective) {
    case BCAST:
        return block ? 0 : value_of(1, 0);
    case GATHER:
    case GATHERV:
        return rank == 1 ? value_of(block, 0) : 0;
    case SCATTER:
    case SCATTERV:
        return block ? 0 : value_of(1, rank);
    case ALLGATHER:
    case ALLGATHERV:
        return value_of(block, 0);
    case REDUCE:
    case ALLREDUCE:
        return block || (collective == REDUCE && rank != 1) ? 0 : value_of(0, 0) + value_of(1, 0);
    case REDUCE_SCATTER:
    case REDUCE_SCATTER_BLOCK:
        return block ? 0 : value_of(0, rank) + value_of(1, rank);
    case SCAN:
        return block ? 0 : value_of(0, 0) + rank * value_of(1, 0);
    case EXSCAN:
        return block ? 0 : rank * value_of(0, 0);
    default:
        return value_of(block, rank);
    }
}

static void check_large(enum collective collective, enum form form, size_t size)
{
    CONTEXT("collective %d in form %d, %zu bytes", collective, form, size);
    if (getenv("TRYST_TEST_VERBOSE"))
        fprintf(stderr, "%s\n", check_context);
    CHECK(ranks == 2);
    unsigned char *from = open_blocks(2, size), *to = open_blocks(2, size);
    struct division division = {.types = {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_CHAR}};
    for (int block = 0; block < 2; block++) {
        division.wide.counts[block] = (MPI_Count) size;
        division.wide.displacements[block] = (MPI_Aint) (block * size);
        mark(from + block * size, size, value_of(rank, block));
    }
    if (collective == BCAST && rank == 1)
        mark(to, size, value_of(rank, 0));
    struct call call = {collective, form, true, from, to, &division, &division, MPI_SUM, 1, WORLD};
    MPI_Request request = call_collective(&call);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int block = 0; block < 2; block++)
        CHECK(is_marked(to + block * size, size, result_of(collective, block)));
    munmap(from, 2 * size);
    munmap(to, 2 * size);
}

/* The quickest of those in which a count once wrapped. */
TEST(huge_sums)
{
    check_large(REDUCE_SCATTER, BLOCKING, PAST_INT);
}

/* Persistent calls build the same schedules as nonblocking ones. */
static void check_range(enum collective first, enum collective last)
{
    for (enum collective collective = first; collective <= last; collective++)
        for (enum form form = BLOCKING; form <= NONBLOCKING; form++)
            check_large(collective, form, PAST_INT);
}

TEST(huge_rooted)
{
    check_range(BCAST, SCATTERV);
}

TEST(huge_allgathers)
{
    check_range(ALLGATHER, ALLGATHERV);
}

TEST(huge_alltoalls)
{
    check_range(ALLTOALL, ALLTOALLW);
}

TEST(huge_reductions)
{
    check_range(REDUCE, ALLREDUCE);
}

TEST(huge_reduce_scatters)
{
    check_range(REDUCE_SCATTER, REDUCE_SCATTER_BLOCK);
}

TEST(huge_scans)
{
    check_range(SCAN, EXSCAN);
}

/* The inner rank of the tree holds a whole block of its child. Needs four ranks. */
TEST(huge_gather_tree)
{
    unsigned char *mine = open_blocks(1, PAST_INT), *all = open_blocks(ranks, PAST_INT);
    MPI_Request request;
    mark(mine, PAST_INT, 1 + rank);
    MPI_Igather_c(mine, PAST_INT, MPI_BYTE, all, PAST_INT, MPI_BYTE, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; rank == 0 && i < ranks; i++)
        CHECK(is_marked(all + i * PAST_INT, PAST_INT, 1 + i));
    munmap(mine, PAST_INT);
    munmap(all, ranks * PAST_INT);
}

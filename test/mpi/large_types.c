/* Datatypes and files past 2^31 and 2^32. Sources are mostly untouched pages, with a few marks. */
#include <sys/mman.h>

#include "files.h"

#define PAST_31 (((MPI_Count) 1 << 31) + 4096)
#define PAST_32 (((MPI_Count) 1 << 32) + 8192)
enum { MARKS = 97 };

static unsigned char *zeros(MPI_Count size)
{
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* Even, from the first bytes to the last. */
static MPI_Count mark(int i, MPI_Count size)
{
    return (size - 2) / 2 * i / (MARKS - 1) * 2;
}

static void check_bounds(MPI_Datatype type, MPI_Count size, MPI_Count first, MPI_Count span)
{
    MPI_Count got, lower;
    MPI_Type_commit(&type);
    MPI_Type_size_c(type, &got);
    CHECK(got == size);
    MPI_Pack_size_c(1, type, WORLD, &got);
    CHECK(got == size);
    MPI_Pack_external_size_c("external32", 1, type, &got);
    CHECK(got == size);
    MPI_Type_get_true_extent_c(type, &lower, &got);
    CHECK(lower == first && got == span);
    MPI_Status status;
    MPI_Status_set_elements_x(&status, MPI_BYTE, size);
    MPI_Get_count_c(&status, type, &got);
    CHECK(got == 1);
    MPI_Get_elements_x(&status, type, &got);
    CHECK(got == size / 2);
    MPI_Count ints, addresses, counts, types, large[8];
    int combiner, small[16];
    MPI_Datatype members[2];
    MPI_Type_get_envelope_c(type, &ints, &addresses, &counts, &types, &combiner);
    MPI_Type_get_contents_c(type, ints, 0, counts, types, small, nullptr, large, members);
    bool kept = false;
    for (int i = 0; i < counts; i++)
        kept |= large[i] == PAST_32;
    CHECK(kept);
    MPI_Type_free(&type);
}

TEST(large_constructors)
{
    const MPI_Count n = PAST_32, lengths[] = {n, 1}, places[] = {2 * n, 6 * n};
    MPI_Datatype type;
    MPI_Type_contiguous_c(n, MPI_SHORT, &type);
    check_bounds(type, 2 * n, 0, 2 * n);
    MPI_Type_vector_c(n, 1, 2, MPI_SHORT, &type);
    check_bounds(type, 2 * n, 0, 4 * n - 2);
    MPI_Type_create_hvector_c(2, n, -4 * n, MPI_SHORT, &type);
    check_bounds(type, 4 * n, -4 * n, 6 * n);
    MPI_Type_indexed_c(2, lengths, places, MPI_SHORT, &type);
    check_bounds(type, 2 * n + 2, 4 * n, 8 * n + 2);
    MPI_Type_create_hindexed_block_c(2, n, places, MPI_SHORT, &type);
    check_bounds(type, 4 * n, 2 * n, 6 * n);
    MPI_Type_create_struct_c(2, lengths, places, (MPI_Datatype[]){MPI_SHORT, MPI_INT16_T}, &type);
    check_bounds(type, 2 * n + 2, 2 * n, 4 * n + 2);
    MPI_Type_create_subarray_c(1, (MPI_Count[]){3 * n}, &n, &n, MPI_ORDER_C, MPI_SHORT, &type);
    check_bounds(type, 2 * n, 2 * n, 2 * n);
    MPI_Type_create_darray_c(2, 1, 1, &n, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2}, (int[]){2},
                             MPI_ORDER_C, MPI_SHORT, &type);
    check_bounds(type, n, 4, 2 * n - 4);
}

TEST(large_pack)
{
    if (rank != 0)
        return;
    MPI_Count size = 2 * PAST_31, position = 0;
    unsigned char *source = zeros(2 * size), *stream = zeros(size);
    for (int i = 0; i < MARKS; i++)
        source[2 * mark(i, size)] = 1 + i;
    MPI_Datatype type;
    MPI_Type_vector_c(PAST_31, 1, 2, MPI_SHORT, &type);
    MPI_Type_commit(&type);
    MPI_Pack_c(source, 1, type, stream, size, &position, WORLD);
    CHECK(position == size);
    for (int i = 0; i < MARKS; i++)
        CHECK(stream[mark(i, size)] == 1 + i);
    MPI_Type_free(&type);
    munmap(stream, size);
    munmap(source, 2 * size);
}

TEST(large_stride)
{
    short *spread = (short *) zeros(PAST_32 + 2), ends[2] = {3, 4};
    MPI_Count position = 0;
    MPI_Datatype type;
    MPI_Type_create_hvector_c(2, 1, PAST_32, MPI_SHORT, &type);
    MPI_Type_commit(&type);
    MPI_Unpack_c(ends, sizeof ends, &position, spread, 1, type, WORLD);
    CHECK(spread[0] == 3 && spread[PAST_32 / 2] == 4);
    MPI_Type_free(&type);
    munmap(spread, PAST_32 + 2);
}

enum way { NONBLOCKING, COLLECTIVE, NONBLOCKING_COLLECTIVE, UNSIEVED };

/* Two blocks with a gap in memory, of which the first is large, to a place past 2^32. */
static void through_file(enum way way, MPI_Count size)
{
    if (rank != 0)
        return;
    const char *hints[][2] = {{"romio_ds_write", way == UNSIEVED ? "disable" : "automatic"},
                              {"romio_ds_read", way == UNSIEVED ? "disable" : "automatic"},
                              {"romio_cb_read", "enable"},
                              {"romio_cb_write", "enable"}};
    MPI_Info info;
    MPI_Info_create(&info);
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        MPI_Info_set(info, hints[i][0], hints[i][1]);
    MPI_File file = scratch_file(MPI_COMM_SELF, info);
    MPI_Info_free(&info);
    MPI_Datatype type;
    MPI_Count lengths[] = {size, 8}, places[] = {0, size + (way == NONBLOCKING ? 0 : 8)}, moved;
    MPI_Type_create_hindexed_c(2, lengths, places, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    for (int writing = 1; writing >= 0; writing--) {
        unsigned char *buffer = zeros(size + 16);
        for (int i = 0; i < MARKS && writing; i++)
            buffer[mark(i, size)] = buffer[places[1]] = 1 + i;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Status status;
#define EITHER(prefix, suffix, result)                                                             \
    (writing ? MPI_File_##prefix##write##suffix(file, PAST_32, buffer, 1, type, result)            \
             : MPI_File_##prefix##read##suffix(file, PAST_32, buffer, 1, type, result))
        if (way == NONBLOCKING)
            EITHER(i, _at_c, &request);
        else if (way == NONBLOCKING_COLLECTIVE)
            EITHER(i, _at_all_c, &request);
        else if (way == COLLECTIVE)
            EITHER(, _at_all_c, &status);
        else
            EITHER(, _at_c, &status);
        if (request != MPI_REQUEST_NULL)
            MPI_Wait(&request, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &moved);
        CHECK(moved == size + 8);
        for (int i = 0; i < MARKS; i++)
            CHECK(buffer[mark(i, size)] == 1 + i);
        CHECK(buffer[places[1]] == MARKS);
        munmap(buffer, size + 16);
    }
    MPI_Type_free(&type);
    MPI_File_close(&file);
}

TEST(large_nonblocking_io)
{
    through_file(NONBLOCKING, PAST_31);
}

TEST(large_collective_io)
{
    through_file(COLLECTIVE, PAST_31);
}

TEST(large_nonblocking_collective_io)
{
    through_file(NONBLOCKING_COLLECTIVE, PAST_31);
}

TEST(large_unsieved_io)
{
    through_file(UNSIEVED, PAST_31);
}

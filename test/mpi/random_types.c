/* Whatever takes a datatype must do as the plain type map says. */
#include "files.h"
#include "type_map.h"

/* The memory arrays span the items, with a margin; `origin` is where the buffer starts in them. */
struct trial {
    struct type_map map;
    int count;
    MPI_Aint size, low, high, origin, span;
    bool overlaps, ascends;
    unsigned char *source, *packed, *unpacked; /* the last two as they should be */
    unsigned char *stream, *memory;            /* zeros, for MPI to write to */
};

static void measure(struct trial *t)
{
    t->ascends = true;
    for (int i = 0; i < t->map.length; i++) {
        struct entry e = t->map.entries[i];
        t->ascends &= e.place >= t->high;
        t->low = i == 0 || e.place < t->low ? e.place : t->low;
        t->high = i == 0 || e.place + e.size > t->high ? e.place + e.size : t->high;
        t->size += e.size;
    }
    t->origin = 64 + (t->low < 0 ? -t->low : 0);
    t->span = t->origin + (t->high > 0 ? t->high : 0) + 64;
}

static void try_types(void (*attempt)(struct trial *), unsigned long trials)
{
    unsigned long first = number_setting("TRYST_TEST_SEED", 1);
    trials = number_setting("TRYST_TEST_TRIALS", trials);
    for (unsigned long seed = first; seed < first + trials; seed++) {
        struct trial t = {.count = 1 + (int) (seed / 3 % 3)};
        t.map = type_map_draw(seed, t.count);
        measure(&t);
        t.source = calloc(3 * t.span + 2 * (t.size + 64), 1);
        CHECK(t.source);
        t.unpacked = t.source + t.span;
        t.memory = t.unpacked + t.span;
        t.packed = t.memory + t.span;
        t.stream = t.packed + t.size + 64;
        for (MPI_Aint i = 0; i < t.span; i++)
            t.source[i] = pattern(seed, i);
        unsigned char *next = t.packed;
        for (int i = 0; i < t.map.length; i++)
            for (int byte = 0; byte < t.map.entries[i].size; byte++) {
                MPI_Aint at = t.origin + t.map.entries[i].place + byte;
                t.overlaps |= t.unpacked[at] != 0;
                t.unpacked[at] = *next++ = t.source[at];
            }
        attempt(&t);
        free(t.source);
        type_map_free(&t.map);
    }
}

#define CHECK_STREAM(t) CHECK(!memcmp((t)->stream, (t)->packed, (t)->size + 64))
#define CHECK_MEMORY(t) CHECK(!memcmp((t)->memory, (t)->unpacked, (t)->span))

static void packing(struct trial *t)
{
    MPI_Count size, first, span, position = 0;
    MPI_Type_size_c(t->map.type, &size);
    CHECK(size * t->count == t->size);
    MPI_Type_get_true_extent_c(t->map.type, &first, &span);
    CHECK(t->count > 1 || size == 0 || (first == t->low && span == t->high - t->low));
    MPI_Pack_c(t->source + t->origin, t->count, t->map.type, t->stream, t->size, &position, WORLD);
    CHECK(position == t->size);
    CHECK_STREAM(t);
    if (t->overlaps || t->size == 0)
        return;
    position = 0;
    MPI_Unpack_c(t->packed, t->size, &position, t->memory + t->origin, t->count, t->map.type,
                 WORLD);
    CHECK_MEMORY(t);
}

TEST(types_pack)
{
    try_types(packing, 30000);
}

static void messages(struct trial *t)
{
    int other = (rank + 1) % ranks;
    MPI_Sendrecv_c(t->source + t->origin, t->count, t->map.type, other, 0, t->stream, t->size,
                   MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_STREAM(t);
    if (t->overlaps)
        return;
    MPI_Sendrecv_c(t->packed, t->size, MPI_BYTE, other, 0, t->memory + t->origin, t->count,
                   t->map.type, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_MEMORY(t);
}

TEST(types_send)
{
    try_types(messages, 5000);
}

static void elements(struct trial *t)
{
    MPI_Count bytes = 0, found;
    MPI_Status status;
    /* Half of a predefined type counts as undefined. */
    for (int i = 0; i < t->map.length && i < 100 && t->map.type != MPI_2INT; i++) {
        bytes += t->map.entries[i].size;
        MPI_Status_set_elements_x(&status, MPI_BYTE, bytes);
        MPI_Get_elements_x(&status, t->map.type, &found);
        CHECK(found == i + 1);
        MPI_Status_set_elements_x(&status, t->map.type, i + 1);
        MPI_Get_elements_x(&status, MPI_BYTE, &found);
        CHECK(found == bytes);
    }
}

TEST(types_elements)
{
    try_types(elements, 10000);
}

/* A few pieces at a time, as ROMIO and mpi_f08 ask for all at once. */
static void pieces(struct trial *t)
{
    MPI_Count total, bytes, got, done = 0;
    MPIX_Iov some[5];
    MPIX_Type_iov_len(t->map.type, t->size / t->count, &total, &bytes);
    CHECK(bytes == t->size / t->count);
    for (MPI_Count i = 0; i < total; i += got) {
        MPIX_Type_iov(t->map.type, i, some, COUNT_OF(some), &got);
        CHECK(got > 0 && i + got <= total);
        for (int j = 0; j < got; done += some[j++].iov_len) {
            MPI_Aint at = some[j].iov_len ? t->origin + (MPI_Aint) some[j].iov_base : 0;
            CHECK(done + some[j].iov_len <= bytes && at >= 0 && at + some[j].iov_len <= t->span);
            CHECK(!memcmp(t->source + at, t->packed + done, some[j].iov_len));
        }
    }
    CHECK(done == bytes);
}

TEST(types_pieces)
{
    try_types(pieces, 30000);
}

static void make_big_endian(struct trial *t)
{
    unsigned char *next = t->packed;
    for (int i = 0; i < t->map.length && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__; i++)
        for (int byte = t->map.entries[i].size; byte-- > 0;)
            *next++ = t->source[t->origin + t->map.entries[i].place + byte];
}

static void external(struct trial *t)
{
    MPI_Aint size, position = 0;
    make_big_endian(t);
    MPI_Pack_external_size("external32", t->count, t->map.type, &size);
    CHECK(size == t->size);
    MPI_Pack_external("external32", t->source + t->origin, t->count, t->map.type, t->stream, size,
                      &position);
    CHECK(position == size);
    CHECK_STREAM(t);
    if (t->overlaps)
        return;
    position = 0;
    MPI_Unpack_external("external32", t->packed, size, &position, t->memory + t->origin, t->count,
                        t->map.type);
    CHECK(position == size);
    CHECK_MEMORY(t);
}

TEST(types_external32)
{
    try_types(external, 20000);
}

static MPI_File file;

static void with_file(void (*attempt)(struct trial *), unsigned long trials)
{
    file = scratch_file(MPI_COMM_SELF, MPI_INFO_NULL);
    try_types(attempt, trials);
    MPI_File_close(&file);
}

static void view(MPI_Datatype layout, const char *representation)
{
    MPI_File_set_view(file, 0, MPI_BYTE, layout, representation, MPI_INFO_NULL);
}

/* At the start of a fresh view, by each kind of call in turn. */
static void transfer(bool writing, void *buffer, MPI_Count count, MPI_Datatype type)
{
    static uint64_t state;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
#define EITHER(prefix, suffix, ...)                                                                \
    (writing ? MPI_File_##prefix##write##suffix(file, __VA_ARGS__)                                 \
             : MPI_File_##prefix##read##suffix(file, __VA_ARGS__))
    size_t way = draw(&state, 9);
    snprintf(strchr(check_context, 0), sizeof check_context - strlen(check_context), " way %zu",
             way);
    switch (way) {
    case 0:
        EITHER(, _c, buffer, count, type, &status);
        break;
    case 1:
        EITHER(, _at_all_c, 0, buffer, count, type, &status);
        break;
    case 2:
        EITHER(, _shared_c, buffer, count, type, &status);
        break;
    case 3:
        EITHER(, _ordered_c, buffer, count, type, &status);
        break;
    case 4:
        EITHER(i, _at_c, 0, buffer, count, type, &request);
        break;
    case 5:
        EITHER(i, _all_c, buffer, count, type, &request);
        break;
    case 6:
        EITHER(i, _shared_c, buffer, count, type, &request);
        break;
    case 7:
        EITHER(, _all_begin_c, buffer, count, type);
        EITHER(, _all_end, buffer, &status);
        break;
    default:
        EITHER(, _ordered_begin_c, buffer, count, type);
        EITHER(, _ordered_end, buffer, &status);
    }
    MPI_Wait(&request, &status);
}

static void through_file(struct trial *t, const char *representation)
{
    MPI_File_set_size(file, 0);
    view(MPI_BYTE, representation);
    transfer(true, t->source + t->origin, t->count, t->map.type);
    view(MPI_BYTE, "native");
    MPI_File_read_at_c(file, 0, t->stream, t->size + 64, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK_STREAM(t);
    if (t->overlaps)
        return;
    view(MPI_BYTE, representation);
    transfer(false, t->memory + t->origin, t->count, t->map.type);
    CHECK_MEMORY(t);
}

static void native_file(struct trial *t)
{
    through_file(t, "native");
}

TEST(types_in_memory_for_files)
{
    with_file(native_file, 2000);
}

static void external_file(struct trial *t)
{
    make_big_endian(t);
    through_file(t, "external32");
}

TEST(types_in_external32_files)
{
    with_file(external_file, 2000);
}

/* In steps, of which the last meets the end of the file. */
static void read_to_the_end(struct trial *t)
{
    view(t->map.type, "native");
    memset(t->stream, 0, t->size);
    int step = 1 + t->map.length % 13, got = step;
    MPI_Offset done = 0, position;
    for (; got == step; done += got) {
        MPI_Request request;
        MPI_Status status;
        MPI_File_get_position(file, &position);
        CHECK(position == done && done <= t->size);
        MPI_File_iread(file, t->stream + done, step, MPI_BYTE, &request);
        MPI_Wait(&request, &status);
        MPI_Get_count(&status, MPI_BYTE, &got);
    }
    CHECK(done == t->size);
    CHECK_STREAM(t);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &position);
    CHECK(position == t->size);
}

static void file_view(struct trial *t)
{
    if (!t->ascends || t->size == 0 ||
        t->map.extent < t->high - t->low - (t->count - 1) * t->map.extent)
        return;
    MPI_File_set_size(file, 0);
    MPI_File_set_size(file, t->high);
    view(t->map.type, "native");
    transfer(true, t->packed, t->size, MPI_BYTE);
    view(t->map.type, "native");
    transfer(false, t->stream, t->size, MPI_BYTE);
    CHECK_STREAM(t);
    read_to_the_end(t);
    view(MPI_BYTE, "native");
    MPI_File_read_at_c(file, 0, t->memory + t->origin, t->high + 64, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK_MEMORY(t);
}

TEST(types_as_views)
{
    with_file(file_view, 4000);
}

/* The ranks' items take turns in one file, and pass through small collective buffers. */
static void shared_view(struct trial *t)
{
    if (!t->ascends || t->size == 0)
        return;
    enum { TURNS = 3 };
    MPI_Datatype items, spaced;
    MPI_Request request;
    MPI_Type_contiguous(t->count, t->map.type, &items);
    MPI_Type_create_resized(items, 0, ranks * t->high, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_size(file, 0);
    MPI_File_set_size(file, t->high * TURNS * ranks);
    MPI_File_set_view(file, rank * t->high, MPI_BYTE, spaced, "native", MPI_INFO_NULL);
    unsigned char *turns = malloc(TURNS * t->size);
    CHECK(turns);
    for (int i = 0; i < TURNS; i++)
        memcpy(turns + i * t->size, t->packed, t->size);
    MPI_File_write_all_c(file, turns, (TURNS - 1) * t->size, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_iwrite_all(file, t->source + t->origin, t->count, t->map.type, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at_all(file, t->size, t->memory + t->origin, t->count, t->map.type,
                         MPI_STATUS_IGNORE);
    CHECK_MEMORY(t);
    MPI_Status status;
    MPI_Count got;
    memset(turns, 0, TURNS * t->size);
    MPI_File_iread_at_all_c(file, t->size, turns, TURNS * t->size, MPI_BYTE, &request);
    MPI_Wait(&request, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &got);
    CHECK(!memcmp(turns + t->size, t->packed, t->size));
    CHECK(got == (TURNS - 1) * t->size);
    view(MPI_BYTE, "native");
    for (int i = 0; i < TURNS * ranks; i++) {
        MPI_File_read_at_c(file, i * t->high, t->memory + t->origin, t->high, MPI_BYTE, &status);
        CHECK_MEMORY(t);
    }
    MPI_Barrier(WORLD);
    free(turns);
    MPI_Type_free(&spaced);
    MPI_Type_free(&items);
}

TEST(types_as_shared_views)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "200");
    MPI_Info_set(info, "cb_config_list", "*:2");
    file = scratch_file(WORLD, info);
    MPI_Info_free(&info);
    try_types(shared_view, 300);
    MPI_File_close(&file);
}

/* Corners of MPI-IO, and of the portable representation. */
#include "files.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

MPI_File scratch_file(MPI_Comm comm, MPI_Info info)
{
    char path[] = "/tmp/tryst-test-XXXXXX";
    MPI_File file;
    if (rank == 0 || comm == MPI_COMM_SELF)
        close(mkstemp(path));
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, comm);
    CHECK(!MPI_File_open(comm, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Makes writes past 1 MiB fail, as on a full disk. Returns the limit as it was. */
static struct rlimit limit_files(void)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, before.rlim_max});
    signal(SIGXFSZ, SIG_IGN);
    return before;
}

TEST(refused_write)
{
    MPI_File file = scratch_file(MPI_COMM_SELF, MPI_INFO_NULL);
    MPI_Request request;
    struct rlimit before = limit_files();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_File_iwrite_at(file, 2 * MIB, "data", 4, MPI_CHAR, &request);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    setrlimit(RLIMIT_FSIZE, &before);
    MPI_File_close(&file);
}

static void check_external(const void *value, MPI_Datatype type, const char *bytes, MPI_Aint size)
{
    char stream[32], back[32] = {}, again[32];
    MPI_Aint position = 0;
    MPI_Pack_external("external32", value, 1, type, stream, sizeof stream, &position);
    CHECK(position == size && !memcmp(stream, bytes, size));
    position = 0;
    MPI_Unpack_external("external32", bytes, size, &position, back, 1, type);
    position = 0;
    MPI_Pack_external("external32", back, 1, type, again, sizeof again, &position);
    CHECK(!memcmp(again, bytes, size));
}

TEST(external32_values)
{
    check_external(&(long double){-1.5L}, MPI_LONG_DOUBLE, (char[16]){'\xbf', '\xff', '\x80'}, 16);
    check_external(&(long){-2}, MPI_LONG, "\xff\xff\xff\xfe", 4);
    check_external(L"a", MPI_WCHAR, "\0a", 2);
    if (MPI_COMPLEX != MPI_DATATYPE_NULL)
        check_external((float[]){1, 2}, MPI_COMPLEX, "\x3f\x80\0\0\x40\0\0\0", 8);

    MPI_File file = scratch_file(MPI_COMM_SELF, MPI_INFO_NULL);
    MPI_Offset size;
    long negative[3] = {0, 0, 7};
    unsigned long positive;
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_write(file, (long[]){-1, -2}, 2, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_get_size(file, &size);
    MPI_File_read_at(file, 0, negative, 3, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 4, &positive, 1, MPI_UNSIGNED_LONG, MPI_STATUS_IGNORE);
    CHECK(size == 8 && negative[0] == -1 && negative[1] == -2 && negative[2] == 7);
    CHECK(positive == 0xfffffffe);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK(sizeof(long) == 4 ||
          MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL));
    MPI_File_close(&file);
}

/* The ranks' bytes interleave, and take several rounds through the buffer of one rank. */
static MPI_File interleaved(const char *path, int mode)
{
    MPI_File file;
    MPI_Info info;
    MPI_Datatype spaced;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "1024");
    CHECK(!MPI_File_open(WORLD, path, mode, info, &file));
    MPI_Info_free(&info);
    MPI_Type_create_resized(MPI_BYTE, 0, ranks, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, (MPI_Offset) (2 * MIB) + rank, MPI_BYTE, spaced, "native",
                      MPI_INFO_NULL);
    MPI_Type_free(&spaced);
    return file;
}

TEST(refused_collective_io)
{
    char data[4096] = {}, path[] = "/tmp/tryst-test-XXXXXX";
    if (rank == 0)
        close(mkstemp(path));
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
    MPI_File file = interleaved(path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    struct rlimit before = limit_files();
    CHECK(MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE));
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_File_iwrite_all(file, data, sizeof data, MPI_BYTE, &request) ||
          MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    setrlimit(RLIMIT_FSIZE, &before);
    MPI_File_close(&file);

    file = interleaved("/tmp", MPI_MODE_RDONLY); /* a folder opens, but cannot be read */
    CHECK(MPI_File_read_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE));
    MPI_File_close(&file);
}

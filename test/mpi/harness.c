#include "harness.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GAP = 8, GUARD = 64, FLAGS = 1024, VARIABLES_MAX = 256 };

/* A handle counts from its own creation, so all are made at the first look, which main takes. */
static MPI_T_pvar_session session;

void finalize_tools(void)
{
    CHECK(!(session && MPI_T_pvar_session_free(&session)) && !MPI_T_finalize());
}

unsigned long long counter(const char *name)
{
    static MPI_T_pvar_handle handles[VARIABLES_MAX];
    char full_name[64];
    int index, count;
    if (!session) {
        CHECK(!MPI_T_pvar_session_create(&session) && !MPI_T_pvar_get_num(&count));
        for (int i = 0, one; i < count && i < VARIABLES_MAX; i++)
            MPI_T_pvar_handle_alloc(session, i, nullptr, &handles[i], &one);
    }
    unsigned long long value;
    snprintf(full_name, sizeof full_name, "tryst_%s", name);
    CHECK(!MPI_T_pvar_get_index(full_name, MPI_T_PVAR_CLASS_COUNTER, &index) &&
          index < VARIABLES_MAX);
    CHECK(!MPI_T_pvar_read(session, handles[index], &value));
    return value;
}

size_t memory(const char *field)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    do
        CHECK(fgets(line, sizeof line, status));
    while (strncmp(line, field, strlen(field)) != 0);
    fclose(status);
    return strtoul(strchr(line, ':') + 1, nullptr, 10) * KIB;
}

bool setting_is(const char *name, const char *value)
{
    const char *found = getenv(name);
    return found && !strcmp(found, value);
}

unsigned long number_setting(const char *name, unsigned long otherwise)
{
    const char *text = getenv(name);
    return text ? strtoul(text, nullptr, 10) : otherwise;
}

const char *needed_setting(const char *name)
{
    const char *text = getenv(name);
    CHECK(text);
    return text;
}

void run_shell(const char *command)
{
    // NOLINTNEXTLINE(bugprone-command-processor,clang-analyzer-optin.taint.GenericTaint)
    CHECK(!system(command));
}

bool error_says(int error, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(error, text, &length);
    return error != MPI_SUCCESS && strstr(text, words);
}

bool is_local(int other)
{
    if (getenv("TRYST_TEST_PAIRS")) /* two ranks on each host */
        return other / 2 == rank / 2;
    return setting_is("MPIR_CVAR_NUM_CLIQUES", "2") ? other % 2 == rank % 2
                                                    : !setting_is("MPIR_CVAR_NOLOCAL", "1");
}

static MPI_Datatype blocks_and_rest(size_t size, size_t block)
{
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE}, whole;
    int lengths[] = {1, (int) (size % block)};
    MPI_Aint places[] = {0, (MPI_Aint) (size / block * (block + GAP))};
    MPI_Type_vector((int) (size / block), (int) block, (int) (block + GAP), MPI_BYTE, &parts[0]);
    MPI_Type_create_struct(2, lengths, places, parts, &whole);
    MPI_Type_free(&parts[0]);
    return whole;
}

struct data data_open(enum layout layout, size_t size)
{
    static const size_t blocks[] = {
        [CONTIGUOUS] = SIZE_MAX, [TINY_BLOCKS] = 8, [ODD_BLOCKS] = 1001, [LARGE_BLOCKS] = 140001};
    struct data data = {.count = 1, .size = size, .block = blocks[layout]};
    data.extent = size + size / data.block * GAP + GUARD;
    data.base = calloc(data.extent, 1);
    CHECK(data.base);
    if (size > 1024 * MIB) /* or page faults take most of the time */
        madvise(data.base - (uintptr_t) data.base % (uintptr_t) getpagesize(), data.extent,
                MADV_HUGEPAGE);
    if (layout == CONTIGUOUS) {
        MPI_Type_contiguous_c((MPI_Count) size, MPI_BYTE, &data.type);
    } else if (layout == TINY_BLOCKS) {
        CHECK(size % 8 == 0);
        MPI_Type_vector((int) (size / 8), 1, 2, MPI_DOUBLE, &data.type);
    } else {
        data.type = blocks_and_rest(size, data.block);
    }
    MPI_Type_commit(&data.type);
    return data;
}

void data_fill(struct data *data, uint64_t seed)
{
    unsigned char *at = data->base;
    for (size_t offset = 0; offset < data->size; at += GAP)
        for (size_t end = data->size - offset < data->block ? data->size : offset + data->block;
             offset < end; offset++)
            *at++ = pattern(seed, offset);
}

void data_check(const struct data *data, uint64_t seed, size_t size)
{
    const unsigned char *at = data->base;
    unsigned char wrong = 0;
    for (size_t offset = 0; offset < size;) {
        for (size_t end = size - offset < data->block ? size : offset + data->block; offset < end;
             offset++)
            wrong |= *at++ ^ pattern(seed, offset);
        for (size_t i = 0; i < GAP; i++)
            wrong |= *at++;
    }
    CHECK(!wrong);
    while (at < data->base + data->extent)
        wrong |= *at++;
    CHECK(!wrong);
}

void data_close(struct data *data)
{
    if (data->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&data->type);
    free(data->base);
}

static atomic_bool *flags;

void flags_open(void)
{
    char name[32];
    snprintf(name, sizeof name, "/tryst-test.%d", getpid());
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    int fd = shm_open(name, O_CREAT | O_RDWR, 0600);
    CHECK(fd >= 0 && !ftruncate(fd, FLAGS));
    flags = mmap(nullptr, FLAGS, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(flags != MAP_FAILED);
    close(fd);
    MPI_Barrier(WORLD);
    shm_unlink(name);
    MPI_Barrier(WORLD);
}

void flag_raise(int flag)
{
    atomic_store(&flags[flag], true);
}

bool flag_await(int flag, double seconds)
{
    for (double start = MPI_Wtime(); !atomic_load(&flags[flag]); usleep(200))
        if (MPI_Wtime() - start >= seconds)
            return false;
    return true;
}

struct session session_open(void)
{
    struct session opened;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &opened.handle);
    MPI_Group_from_session_pset(opened.handle, "mpi://WORLD", &opened.group);
    MPI_Comm_create_from_group(opened.group, "tryst-test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                               &opened.comm);
    return opened;
}

void session_close(struct session *opened)
{
    MPI_Comm_free(&opened->comm);
    MPI_Group_free(&opened->group);
    MPI_Session_finalize(&opened->handle);
}

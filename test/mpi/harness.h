/* What the MPI tests share. Each test is a TEST in one program. */
#ifndef TRYST_TEST_HARNESS_H
#define TRYST_TEST_HARNESS_H

#include <mpi.h>
#include <string.h>

#include "../check.h"

#define WORLD MPI_COMM_WORLD

extern int rank, ranks;
extern char *program;

/* Since the program began. */
unsigned long long counter(const char *name);
void finalize_tools(void);

/* An MPI session, with a communicator of all ranks. */
struct session {
    MPI_Session handle;
    MPI_Group group;
    MPI_Comm comm;
};

struct session session_open(void);
void session_close(struct session *opened);
/* In bytes, a field of /proc/self/status. */
size_t memory(const char *field);
/* Whether the environment variable has this value. */
bool setting_is(const char *name, const char *value);
unsigned long number_setting(const char *name, unsigned long otherwise);
const char *needed_setting(const char *name);
/* The command must succeed. */
void run_shell(const char *command);
/* Whether this is an error whose message holds those words. */
bool error_says(int error, const char *words);
/* Whether that rank is reached through shared memory. */
bool is_local(int other);

/* Ways to lay bytes out in memory. */
enum layout {
    CONTIGUOUS,
    TINY_BLOCKS,  /* 8 bytes, as doubles */
    ODD_BLOCKS,   /* 1,001 bytes */
    LARGE_BLOCKS, /* worth a get or put each */
    LAYOUTS
};

/* `size` bytes, as `count` of `type` at `base`. All its memory starts as zeros. */
struct data {
    unsigned char *base;
    MPI_Datatype type;
    int count;
    size_t size, block, extent;
};

/* With TINY_BLOCKS, the size is a multiple of 8. */
struct data data_open(enum layout layout, size_t size);
void data_fill(struct data *data, uint64_t seed);
/* Checks for `size` bytes of that pattern, and zeros everywhere else. */
void data_check(const struct data *data, uint64_t seed, size_t size);
void data_close(struct data *data);

/* Flags that all ranks share outside MPI, to hold a rank there until another has got somewhere. */
void flags_open(void);
void flag_raise(int flag);
/* False if that takes longer than this. */
bool flag_await(int flag, double seconds);

/* collectives.c: one call on this many elements, in place if the round is odd. */
void check_allreduce(MPI_Comm comm, size_t count, int round);
void check_alltoall(MPI_Comm comm, size_t count, int round);

/* dynamic.c: two jobs pass a port through the file TRYST_TEST_PORT. */
void open_port_by_file(char *port);
MPI_Comm connect_by_file(void);

/* system.c */
void start_signal_storm(void);

struct test {
    const char *name;
    void (*run)(void);
    bool starts_mpi; /* it calls MPI_Init, or makes sessions, itself */
    struct test *next;
};

void register_test(struct test *test);
void run_test(const char *name);

#define DEFINE_TEST(name, starts_mpi)                                                              \
    static void test_##name(void);                                                                 \
    [[gnu::constructor]] static void register_##name(void)                                         \
    {                                                                                              \
        static struct test test = {#name, test_##name, starts_mpi, nullptr};                       \
        register_test(&test);                                                                      \
    }                                                                                              \
    static void test_##name(void)
#define TEST(name) DEFINE_TEST(name, false)
#define TEST_STARTING_MPI(name) DEFINE_TEST(name, true)

#endif

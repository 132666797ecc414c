/* What the MPI tests share. Each test is a function in one program; main.c lists them. */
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
/* In bytes, a field of /proc/self/status. */
size_t memory(const char *field);
/* Whether the environment variable has this value. */
bool setting_is(const char *name, const char *value);
unsigned long number_setting(const char *name, unsigned long otherwise);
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

#define TESTS(X)                                                                                   \
    X(sizes)                                                                                       \
    X(datatypes)                                                                                   \
    X(modes)                                                                                       \
    X(all_to_all)                                                                                  \
    X(truncation)                                                                                  \
    X(cancel)                                                                                      \
    X(matched_probe)                                                                               \
    X(freed_datatype)                                                                              \
    X(crossing)                                                                                    \
    X(remapped)                                                                                    \
    X(read_only)                                                                                   \
    X(forked)                                                                                      \
    X(revoked)                                                                                     \
    X(late_cancel)                                                                                 \
    X(huge)                                                                                        \
    X(huge_eager)                                                                                  \
    X(many_outstanding)                                                                            \
    X(flood)                                                                                       \
    X(one_sided)                                                                                   \
    X(raised_limit)                                                                                \
    X(attach_refused)                                                                              \
    X(get_overlaps)                                                                                \
    X(takeover)                                                                                    \
    X(sends_leave)                                                                                 \
    X(bursts)                                                                                      \
    X(sleeping)                                                                                    \
    X(threads)                                                                                     \
    X(spawn)                                                                                       \
    X(spawned)                                                                                     \
    X(spawn_cycles)                                                                                \
    X(bad_port)                                                                                    \
    X(sessions)                                                                                    \
    X(signals_kept)                                                                                \
    X(get_holds_lock)                                                                              \
    X(freed_requests)                                                                              \
    X(survivors)                                                                                   \
    X(late_death)                                                                                  \
    X(struck)                                                                                      \
    X(computing)                                                                                   \
    X(deserter)                                                                                    \
    X(deserted)                                                                                    \
    X(stuck)                                                                                       \
    X(soak)                                                                                        \
    X(undefined)                                                                                   \
    X(undumpable)                                                                                  \
    X(signal_storm)                                                                                \
    X(shell_commands)                                                                              \
    X(out_of_memory)                                                                               \
    X(out_of_descriptors)                                                                          \
    X(strays)                                                                                      \
    X(private_segments)                                                                            \
    X(fairness)                                                                                    \
    X(collectives)                                                                                 \
    X(barrier)                                                                                     \
    X(revoked_collective)                                                                          \
    X(early_release)                                                                               \
    X(shared_pool)                                                                                 \
    X(silent_peers)                                                                                \
    X(pipeline_memory)                                                                             \
    X(accept)                                                                                      \
    X(connect)                                                                                     \
    X(join)                                                                                        \
    X(late_reduce)                                                                                 \
    X(shared_window)                                                                               \
    X(lazy_library)

#define DECLARE_TEST(name) void test_##name(void);
TESTS(DECLARE_TEST)

#endif

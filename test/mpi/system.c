/* Tryst among the rules of the system and the application. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

/* As container runtimes do. */
static void forbid_attach(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog rules = {COUNT_OF(filter), filter};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
          !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &rules));
}

/* Attach works, then fails for rank 1 in the middle of a message, then for both ranks. */
TEST(attach_refused)
{
    const size_t size = 40 * MIB;
    unsigned long long copied = 0;
    for (int round = 0, done; round < 6; round++) {
        CONTEXT("round %d", round);
        struct data data = data_open(round < 4 ? CONTIGUOUS : LARGE_BLOCKS, size);
        MPI_Request request;
        copied = counter("copy_bytes");
        if (rank == round % 2) {
            data_fill(&data, (uint64_t) round);
            MPI_Isend(data.base, 1, data.type, 1 - rank, 0, WORLD, &request);
        } else {
            MPI_Probe(1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Irecv(data.base, 1, data.type, 1 - rank, 0, WORLD, &request);
        }
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (round == 3 - rank)
            forbid_attach();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        data_check(&data, (uint64_t) round, size);
        CHECK(round < 4 || rank == round % 2 || counter("copy_bytes") - copied == size);
        data_close(&data);
    }
    CHECK(setting_is("MPIR_CVAR_TRYST_LMT", "auto") || setting_is("MPIR_CVAR_TRYST_LMT", "copy") ||
          counter("fallbacks") > 0);
}

/* Sends each way in turn, and calls `meanwhile` with the transfer under way. */
static void pass_large(void (*meanwhile)(void))
{
    for (int round = 0, done; round < 8; round++) {
        struct data data = data_open(round / 2, 3 * MIB);
        MPI_Request request;
        if (rank == round % 2) {
            data_fill(&data, (uint64_t) round);
            MPI_Isend(data.base, 1, data.type, 1 - rank, 0, WORLD, &request);
        } else {
            MPI_Irecv(data.base, 1, data.type, 1 - rank, 0, WORLD, &request);
        }
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (meanwhile)
            meanwhile();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        data_check(&data, (uint64_t) round, data.size);
        data_close(&data);
    }
}

/* Needs get or split, and a user who may not trace others. Also for ranks that a wrapper has
 * put in namespaces of their own, with TRYST_TEST_APART. */
TEST(undumpable)
{
    if (rank == 0 && !getenv("TRYST_TEST_APART"))
        CHECK(!prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
    MPI_Barrier(WORLD);
    pass_large(nullptr);
    CHECK(rank == 0 || (counter("fallbacks") == 4 && counter("rma_read_bytes") == 0));
}

static void run_command(void)
{
    run_shell("true");
    pid_t child = fork();
    if (!child)
        _exit(EXIT_SUCCESS);
    CHECK(child > 0 && waitpid(child, nullptr, 0) == child);
}

TEST(shell_commands)
{
    run_command();
    pass_large(run_command);
}

/* For valgrind, which must count as defined all that arrives in memory that was not. */
TEST(undefined)
{
    const size_t sizes[] = {8, 3000, 100000, 700000};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 4];
        unsigned char *bytes = malloc(size);
        bool sending = i % 2 == (size_t) rank;
        for (size_t at = 0; sending && at < size; at++)
            bytes[at] = pattern(i, at);
        MPI_Sendrecv(bytes, sending ? (int) size : 0, MPI_BYTE, 1 - rank, 0, bytes,
                     sending ? 0 : (int) size, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        for (size_t at = 0; at < size; at++)
            CHECK(bytes[at] == pattern(i, at));
        free(bytes);
        check_allreduce(WORLD, size / 8, (int) i);
    }
    run_test("modes");
}

static volatile sig_atomic_t alarms;

static void count_alarm(int number)
{
    alarms += number == SIGALRM;
}

/* Before MPI starts, and with no system call restarted. */
void start_signal_storm(void)
{
    const struct itimerval often = {{.tv_usec = 200}, {.tv_usec = 200}};
    CHECK(!sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm}, nullptr) &&
          !setitimer(ITIMER_REAL, &often, nullptr));
}

TEST(signal_storm)
{
    pass_large(nullptr);
    for (int start = alarms; rank == 0 && alarms - start < 200;)
        pause(); /* the other falls asleep */
    MPI_Barrier(WORLD);
    CHECK(alarms > 100);
}

/* These two must end the job with a message. */
TEST(out_of_memory)
{
    struct data data = data_open(ODD_BLOCKS, 3 * MIB);
    struct rlimit limit = {memory("VmSize"), RLIM_INFINITY};
    mallopt(M_MMAP_THRESHOLD, 64 * KIB);
    MPI_Barrier(WORLD);
    malloc_trim(0);
    CHECK(rank == 1 || !setrlimit(RLIMIT_AS, &limit));
    MPI_Sendrecv(data.base, 1, data.type, rank ? MPI_PROC_NULL : 1, 0, data.base, rank, data.type,
                 rank ? 0 : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
}

TEST(out_of_descriptors)
{
    int starved = (int) number_setting("TRYST_TEST_STEP", 0);
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200}));
    while (rank == starved && open("/", O_RDONLY) >= 0)
        continue;
    usleep(100000);
    pass_large(nullptr);
}

static void handler(int number)
{
    (void) number;
}

TEST_STARTING_MPI(signals_kept)
{
    const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP, SIGINT, SIGTERM, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], handler);
    MPI_Init(nullptr, nullptr);
    MPI_Barrier(WORLD);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        CHECK(signal(numbers[i], SIG_DFL) == handler);
    MPI_Finalize();
}

/* A job on one node does without the network libraries. */
TEST(lazy_library)
{
    MPI_Barrier(WORLD);
    CHECK(!dlsym(RTLD_DEFAULT, "fi_getinfo") && !dlsym(RTLD_DEFAULT, "ucp_init_version"));
}

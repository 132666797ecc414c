/* Tryst among the rules of the system and the application. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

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
          !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &rules));
}

/* Attach works, then fails for rank 1 in the middle of a message, then for both ranks. */
void test_attach_refused(void)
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

static void handler(int number)
{
    (void) number;
}

void test_signals_kept(void)
{
    const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP, SIGINT, SIGTERM, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], handler);
    MPI_Init(NULL, NULL);
    MPI_Barrier(WORLD);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        CHECK(signal(numbers[i], SIG_DFL) == handler);
    MPI_Finalize();
}

/* A job on one node does without the network libraries. */
void test_lazy_library(void)
{
    MPI_Barrier(WORLD);
    CHECK(!dlsym(RTLD_DEFAULT, "fi_getinfo") && !dlsym(RTLD_DEFAULT, "ucp_init_version"));
}

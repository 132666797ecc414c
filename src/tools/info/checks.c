#include "checks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bootstrap/fabrics.h"
#include "transport/shm/attach.h"
#include "transport/shm/shm.h"

enum { DESCRIPTORS_NEEDED = 1024 };

static struct verdict verdict_of(const char *found, const char *remedy)
{
    struct verdict verdict = {.remedy = remedy};
    tryst_append(verdict.found, sizeof verdict.found, "%s", found);
    return verdict;
}

/* Two children, as a launcher's ranks are: Yama would let a parent in regardless. */
static bool siblings_can_attach(void)
{
    static uint64_t token;
    struct tryst_process target;
    int ends[2], status = -1;
    token = tryst_random();
    if (pipe(ends))
        return false;
    pid_t first = fork();
    if (!first) {
        target = tryst_attach_introduce(&token);
        _exit(write(ends[1], &target, sizeof target) < 0 || pause());
    }
    close(ends[1]);
    if (read(ends[0], &target, sizeof target) == sizeof target) {
        pid_t second = fork();
        if (!second)
            _exit(!tryst_attach_is_genuine(&target));
        if (second > 0)
            waitpid(second, &status, 0);
        kill(first, SIGKILL);
        waitpid(first, nullptr, 0);
    }
    close(ends[0]);
    return status == 0;
}

static struct verdict check_attach(void)
{
    return siblings_can_attach()
               ? verdict_of("works between two processes of one launcher", nullptr)
               : verdict_of("refused, so large messages in a node always take two copies",
                            "Allow process_vm_readv and process_vm_writev (Docker: --cap-add "
                            "SYS_PTRACE), and set kernel.yama.ptrace_scope to 0 or 1.");
}

static struct verdict check_locked_memory(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return verdict_of("unlimited", nullptr);
    bool has_device = !access("/dev/infiniband", F_OK) || !access("/dev/cxi0", F_OK);
    struct verdict verdict = {.remedy = has_device && !tryst_fabric_may_lock_enough()
                                            ? "Set `ulimit -l unlimited` for the ranks: memlock in "
                                              "/etc/security/limits.conf, or LimitMEMLOCK in the "
                                              "launcher's systemd unit."
                                            : nullptr};
    tryst_append(verdict.found, sizeof verdict.found, "%llu KiB, %s",
                 (unsigned long long) limit.rlim_cur / TRYST_KIB,
                 has_device ? "and the RDMA device needs it" : "and no RDMA device needs it");
    return verdict;
}

static struct verdict check_shared_memory(void)
{
    unsigned ranks = (unsigned) tryst_max((size_t) sysconf(_SC_NPROCESSORS_ONLN), 2);
    size_t size = tryst_shm_segment_size(ranks);
    int segment = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
    struct verdict verdict = {.remedy = segment >= 0 ? nullptr
                                                     : "Raise kernel.shmmax, kernel.shmall and "
                                                       "kernel.shmmni, and allow shmget."};
    tryst_append(verdict.found, sizeof verdict.found,
                 "a System V segment of %zu MiB, for %u ranks: %s", size / TRYST_MIB, ranks,
                 segment >= 0 ? "granted" : strerror(errno));
    if (segment >= 0)
        shmctl(segment, IPC_RMID, nullptr);
    return verdict;
}

static struct verdict check_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct verdict verdict = {.remedy =
                                  limit.rlim_cur < DESCRIPTORS_NEEDED
                                      ? "Raise `ulimit -n`: over TCP, each peer takes one or two."
                                      : nullptr};
    tryst_append(verdict.found, sizeof verdict.found, "%llu", (unsigned long long) limit.rlim_cur);
    return verdict;
}

const struct check checks[] = {{"cross-memory attach", check_attach},
                               {"locked memory", check_locked_memory},
                               {"shared memory", check_shared_memory},
                               {"descriptors", check_descriptors},
                               {0}};

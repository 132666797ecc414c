#include "launcher.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tryst/util.h"

static bool has_pmi(void)
{
    return getenv("PMI_FD") || getenv("PMI_PORT");
}

/* Under srun, mpiexec's ranks have the variables of both. */
bool tryst_launcher_is_pmix(void)
{
    static enum { UNKNOWN, NO, YES } answer;
    if (answer == UNKNOWN)
        answer = getenv("PMIX_RANK") && !has_pmi() ? YES : NO;
    return answer == YES;
}

bool tryst_launcher_ignores_deaths(void)
{
    return getenv("SLURM_STEP_ID") && !getenv("MPI_LOCALNRANKS"); /* mpiexec sets that */
}

bool tryst_launcher_check(void)
{
    if (tryst_launcher_is_pmix())
        return tryst_fail("the launcher speaks PMIx, and this build lacks libpmix. Use srun "
                          "--mpi=pmi2, or configure Tryst with --with-pmix");
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    return has_pmi() || !tasks || strtol(tasks, nullptr, 10) <= 1 ||
           tryst_fail("srun started %s tasks with no process manager, so each would compute alone. "
                      "Use srun --mpi=pmix or srun --mpi=pmi2. To run this task as a job of its "
                      "own, unset SLURM_STEP_NUM_TASKS",
                      tasks);
}

pid_t tryst_launcher_pid(void)
{
    const char *descriptor = getenv("PMI_FD");
    struct ucred maker = {};
    socklen_t size = sizeof maker;
    if (descriptor)
        getsockopt((int) strtol(descriptor, nullptr, 10), SOL_SOCKET, SO_PEERCRED, &maker, &size);
    return maker.pid > 0 ? maker.pid : getppid();
}

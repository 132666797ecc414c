#include "fabrics.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tryst_config.h"
#include "util/environment.h"
#include "util/thread.h"

/* Short of descriptors, the libraries fail in ways that name no cause, or abort. */
enum { DESCRIPTORS_NEEDED = 32 };

constexpr size_t LOCKED_MEMORY_NEEDED = 64 * TRYST_MIB;

static const struct {
    const char *name, *option;
    struct tryst_fabric *(*open)(const struct tryst_job *job, struct tryst_survey *survey);
} libraries[] = {
#ifdef TRYST_UCX_LIBRARY
    [TRYST_UCX].open = tryst_ucx_open,
#endif
#ifdef TRYST_OFI_LIBRARY
    [TRYST_OFI].open = tryst_ofi_open,
#endif
    [TRYST_UCX].name = "ucx",          [TRYST_UCX].option = "--with-ucx",
    [TRYST_OFI].name = "ofi",          [TRYST_OFI].option = "--with-libfabric",
};

const char *tryst_fabric_name(enum tryst_library library)
{
    return libraries[library].name;
}

static bool has_descriptors(void)
{
    struct rlimit limit;
    unsigned unused = 0;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t fd = limit.rlim_cur; fd > 0 && unused < DESCRIPTORS_NEEDED; fd--)
        unused += fcntl((int) (fd - 1), F_GETFD) < 0;
    return unused == DESCRIPTORS_NEEDED ||
           tryst_fail("only %u descriptors are free. Raise `ulimit -n`", unused);
}

/* A mapping without access takes no memory, but meets the same limit and privilege as a device. */
bool tryst_fabric_may_lock_enough(void)
{
    void *trial = mmap(nullptr, LOCKED_MEMORY_NEEDED, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return trial != MAP_FAILED ? !munmap(trial, LOCKED_MEMORY_NEEDED)
                               : errno != EAGAIN && errno != EPERM;
}

struct tryst_fabric *tryst_fabric_open(enum tryst_library library, const struct tryst_job *job,
                                       struct tryst_survey *survey)
{
    *survey = (struct tryst_survey){};
    if (!libraries[library].open) {
        tryst_fail("this build lacks it. Configure Tryst with %s", libraries[library].option);
        return nullptr;
    }
    /* UCX would open the device all the same, and then try for ever to get its buffers. */
    struct tryst_job here = *job;
    here.sockets_only |= !tryst_fabric_may_lock_enough();
    sigset_t mask = tryst_block_signals(); /* for the threads that the library starts */
    struct tryst_fabric *fabric =
        has_descriptors() ? libraries[library].open(&here, survey) : nullptr;
    tryst_restore_signals(&mask);
    tryst_environment_restore();
    return fabric;
}

enum tryst_preference tryst_fabric_preference(enum tryst_library library,
                                              const struct tryst_fabric *fabric)
{
    static const enum tryst_preference preferences[][TRYST_ANY_LIBRARY] = {
        [TRYST_GRADE_SOFTWARE] = {TRYST_UCX_SOCKETS, TRYST_OFI_SOCKETS},
        [TRYST_GRADE_GENERIC] = {TRYST_UCX_GENERIC, TRYST_OFI_GENERIC},
        [TRYST_GRADE_NATIVE] = {TRYST_UCX_NATIVE, TRYST_OFI_NATIVE}};
    if (!fabric)
        return TRYST_UNUSABLE;
    if (fabric->grade == TRYST_GRADE_NATIVE && fabric->is_ethernet)
        return TRYST_UCX_ETHERNET;
    return fabric->roundabout ? TRYST_ROUNDABOUT : preferences[fabric->grade][library];
}

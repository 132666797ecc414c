#include "thread.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tryst/util.h"

sigset_t tryst_block_signals(void)
{
    /* These come from a thread's own instructions, and kill the process if they are blocked. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < TRYST_COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

void tryst_restore_signals(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, nullptr);
}

int tryst_thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    sigset_t mask = tryst_block_signals();
    int error = pthread_create(thread, nullptr, run, context);
    tryst_restore_signals(&mask);
    return error;
}

void tryst_thread_prefer_short_slices(void)
{
    struct { /* sched_attr, which glibc declares only from 2.41 on */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = 100 * TRYST_MICROSECOND; /* the least that Linux grants */
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

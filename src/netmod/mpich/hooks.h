/* The calls that Tryst takes over from MPICH: see maint/patches/hooks, window_hooks.h and
 * collective_hooks.h. MPICH includes this before it defines its own types. */
#ifndef TRYST_HOOKS_H
#define TRYST_HOOKS_H

#include "../../progress/lock.h"
#include "mpi.h"

struct MPIR_Comm;
struct MPIR_Datatype;
struct MPIR_Request;

typedef int tryst_send_call(const void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                            struct MPIR_Comm *comm, int attributes, struct MPIR_Request **request);

#pragma GCC visibility push(hidden) /* or each use goes through a table of addresses */

/* All are zero under the tcp netmod, and outside MPI. */
extern struct tryst_hooks {
    /* Calls take tryst_global_lock: the program has threads, or Tryst has its progress thread. */
    bool locks;
    /* Polls once; or, given a count of completions, until that is out of date, and updates it. */
    int (*progress)(int *completions_seen);
    /* A request has completed while `tryst_asleep` is set. May run in a signal handler. */
    void (*wake)(void);

    /* In the place of MPID_Send and its kin. */
    tryst_send_call *send, *isend, *ssend, *issend, *rsend, *irsend;
    int (*recv)(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                struct MPIR_Comm *comm, int attributes, MPI_Status *status,
                struct MPIR_Request **request);
    int (*irecv)(void *data, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                 struct MPIR_Comm *comm, int attributes, struct MPIR_Request **request);
    int (*imrecv)(void *data, MPI_Aint count, MPI_Datatype type, struct MPIR_Request *message,
                  struct MPIR_Request **request);

    /* These move up to `size` bytes of the items' data, from the offset on, and return how many. */
    MPI_Aint (*pack)(const void *items, MPI_Aint count, MPI_Datatype type, MPI_Aint offset,
                     void *to, MPI_Aint size);
    MPI_Aint (*unpack)(void *items, MPI_Aint count, MPI_Datatype type, MPI_Aint offset,
                       const void *from, MPI_Aint size);
    void (*forget_type)(struct MPIR_Datatype *type);

    /* Returns whether Tryst will do it later. */
    bool (*postpone_type_free)(struct MPIR_Datatype *type);
} tryst_hooks;

extern volatile bool tryst_asleep;
/* MPICH sets it when it activates a progress hook, or finds one active. */
extern volatile bool tryst_progress_hooks_due;
/* While this count is not zero, a progress hook may run a function of the program's. */
extern int tryst_program_callbacks;
extern struct tryst_lock tryst_global_lock;

#pragma GCC visibility pop

static inline bool tryst_is_running(void)
{
    return tryst_hooks.progress;
}

#define TRYST_HOOK_OR(hook, otherwise, ...)                                                        \
    (tryst_hooks.hook ? tryst_hooks.hook(__VA_ARGS__) : otherwise(__VA_ARGS__))

/* No lock is held while the netmod starts or ends, so the two kinds are never mixed. */
#define TRYST_LOCK_OR(operation, otherwise)                                                        \
    do {                                                                                           \
        if (tryst_hooks.locks)                                                                     \
            tryst_lock_##operation(&tryst_global_lock);                                            \
        else                                                                                       \
            otherwise; /* NOLINT(bugprone-macro-parentheses): it is a statement */                 \
    } while (0)

#endif

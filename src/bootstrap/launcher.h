/* What started this process, and PMIx through libpmix. MPICH itself speaks PMI-1 and PMI-2.
 * Those that return a bool return false with tryst_error(). */
#ifndef TRYST_LAUNCHER_H
#define TRYST_LAUNCHER_H

#include <sys/types.h>

/* As the environment was at the first call. */
bool tryst_launcher_is_pmix(void);
/* Whether the job would go on without a rank that has died, and leave the others waiting. */
bool tryst_launcher_ignores_deaths(void);
/* For a start through PMI. Fails if this is one of several tasks that would not find each other. */
bool tryst_launcher_check(void);
/* The process that started this node's ranks, whatever scripts lie between. */
pid_t tryst_launcher_pid(void);

struct tryst_pmix_job {
    const char *name;
    int rank, size, application, universe;
};

/* It may come again, for a later session. */
bool tryst_pmix_init(struct tryst_pmix_job *job);
void tryst_pmix_exit(void);
void tryst_pmix_abort(int status, const char *message);
bool tryst_pmix_put(const char *key, const char *value);
bool tryst_pmix_get(int rank, const char *key, char *value, int room);
/* Knows PMI's name for the placement of the ranks, and no other. */
bool tryst_pmix_get_attribute(const char *key, char *value, int room);
bool tryst_pmix_barrier(void);

#endif

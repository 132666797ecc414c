/* Under a PMIx server, leads MPICH's calls for PMI-1 to src/bootstrap/pmix.c. It is part of
 * mpir_pmi.c, whose variables it names: see maint/patches/hooks/pmix.patch. */
#ifndef TRYST_PMI_HOOKS_H
#define TRYST_PMI_HOOKS_H

#include "../../../tryst_config.h"
#include "../../bootstrap/launcher.h"
#include "pmi.h"

#ifdef TRYST_PMIX_LIBRARY
static struct tryst_pmix_job tryst_pmix_job;

static int tryst_start_pmix(int *has_parent, int *rank, int *size, int *appnum)
{
    if (!tryst_pmix_init(&tryst_pmix_job))
        return tryst_pmi_outcome(false);
    *has_parent = 0;
    *rank = tryst_pmix_job.rank;
    *size = tryst_pmix_job.size;
    *appnum = tryst_pmix_job.application;
    pmi_kvs_name = MPL_strdup(tryst_pmix_job.name);
    pmi_max_key_size = 256;
    pmi_max_val_size = 1024;
    return MPI_SUCCESS;
}

#define TRYST_PMIX_OR(pmix, pmi) (tryst_launcher_is_pmix() ? (pmix) : (pmi))
#else
#define TRYST_PMIX_OR(pmix, pmi) (pmi)
#endif

#define TRYST_PMIX_CALL_OR(pmix, pmi) TRYST_PMIX_OR(tryst_pmi_outcome(pmix), pmi)
#define TRYST_PMI_ONLY(pmi) TRYST_PMIX_OR(tryst_pmix_refuse(), pmi)

#define pmi1_init(...)                                                                             \
    TRYST_PMIX_OR(tryst_start_pmix(__VA_ARGS__),                                                   \
                  tryst_launcher_check() ? pmi1_init(__VA_ARGS__) : tryst_pmi_outcome(false))
#define pmi1_exit() TRYST_PMIX_OR(tryst_pmix_exit(), pmi1_exit())
#define pmi1_abort(...) TRYST_PMIX_OR(tryst_pmix_abort(__VA_ARGS__), pmi1_abort(__VA_ARGS__))
#define pmi1_put(...) TRYST_PMIX_CALL_OR(tryst_pmix_put(__VA_ARGS__), pmi1_put(__VA_ARGS__))
#define pmi1_get(...) TRYST_PMIX_CALL_OR(tryst_pmix_get(__VA_ARGS__), pmi1_get(__VA_ARGS__))
#define pmi1_optimized_put(key, value, is_local) pmi1_put(key, value)
#define pmi1_optimized_get(rank, key, value, room, is_local) pmi1_get(rank, key, value, room)
#define pmi1_get_jobattr(key, value)                                                               \
    TRYST_PMIX_OR(tryst_pmix_get_attribute(key, value, pmi_max_val_size),                          \
                  pmi1_get_jobattr(key, value))
#define pmi1_barrier() TRYST_PMIX_CALL_OR(tryst_pmix_barrier(), pmi1_barrier())
#define pmi1_barrier_local() pmi1_barrier()
#define pmi1_optional_bcast_barrier(domain)                                                        \
    TRYST_PMIX_CALL_OR(tryst_pmix_barrier(), pmi1_optional_bcast_barrier(domain))
#define pmi1_get_universe_size(size)                                                               \
    TRYST_PMIX_OR((*(size) = tryst_pmix_job.universe, MPI_SUCCESS), pmi1_get_universe_size(size))
#define pmi1_barrier_group(...) TRYST_PMIX_OR(MPI_ERR_OTHER, pmi1_barrier_group(__VA_ARGS__))
#define pmi1_spawn(...) TRYST_PMI_ONLY(pmi1_spawn(__VA_ARGS__))
#define pmi1_publish(...) TRYST_PMI_ONLY(pmi1_publish(__VA_ARGS__))
#define pmi1_lookup(...) TRYST_PMI_ONLY(pmi1_lookup(__VA_ARGS__))
#define pmi1_unpublish(...) TRYST_PMI_ONLY(pmi1_unpublish(__VA_ARGS__))

#endif

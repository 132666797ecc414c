#include "pvars.h"

#include "mpich.h"
#include "tryst/counters.h"

static void register_counter(const char *name, unsigned long long *counter, const char *description)
{
    /* With MPI Sessions, init comes again while the variables stay. */
    name2index_hash_t *known;
    HASH_FIND_STR(pvar_hashs[MPI_T_PVAR_CLASS_COUNTER - MPIR_T_PVAR_CLASS_FIRST], name, known);
    if (!known)
        MPIR_T_PVAR_REGISTER_impl(MPI_T_PVAR_CLASS_COUNTER, MPI_UNSIGNED_LONG_LONG, name, counter,
                                  1, MPI_T_ENUM_NULL, MPI_T_VERBOSITY_USER_DETAIL,
                                  MPI_T_BIND_NO_OBJECT,
                                  MPIR_T_PVAR_FLAG_READONLY | MPIR_T_PVAR_FLAG_CONTINUOUS, nullptr,
                                  nullptr, "TRYST", description);
}

void tryst_pvars_register(void)
{
#define REGISTER(name, description)                                                                \
    register_counter("tryst_" #name, &tryst_counters.name, description);
    TRYST_COUNTERS(REGISTER)
}

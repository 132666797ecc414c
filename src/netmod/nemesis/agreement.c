/* Checks, before any netmod starts, that the ranks will take the same steps. Otherwise some would
 * wait for the others in a barrier that those never enter. */
#include "module.h"

int MPID_nem_check_agreement(void)
{
    static const char *const subjects[] = {"their version of Tryst",
                                           "MPIR_CVAR_NEMESIS_NETMOD",
                                           "MPIR_CVAR_NOLOCAL or MPIR_CVAR_NUM_CLIQUES",
                                           "MPIR_CVAR_ENABLE_FT",
                                           "MPIR_CVAR_NO_COLLECTIVE_FINALIZE",
                                           "MPIR_CVAR_TRYST_REPORT"};
    int mpi_errno = MPID_nem_choose_netmod();
    if (mpi_errno)
        return mpi_errno;
    if (!tryst_settings_read())
        return tryst_mpi_error(MPI_ERR_OTHER);

    const int own[TRYST_COUNT_OF(subjects)] = {TRYST_WIRE_VERSION,
                                               MPID_nem_netmod_id,
                                               MPIR_Process.num_nodes,
                                               MPIR_CVAR_ENABLE_FT,
                                               MPIR_CVAR_NO_COLLECTIVE_FINALIZE,
                                               tryst_options.report};
    int first[TRYST_COUNT_OF(own)];
    memcpy(first, own, sizeof own);
    if (MPIR_Process.size > 1)
        mpi_errno = MPIR_pmi_bcast(first, sizeof first, MPIR_PMI_DOMAIN_ALL);
    for (size_t i = 0; !mpi_errno && i < TRYST_COUNT_OF(own); i++)
        if (first[i] != own[i]) {
            tryst_fail("rank %d and rank 0 differ in %s. Give all ranks the same",
                       MPIR_Process.rank, subjects[i]);
            mpi_errno = tryst_mpi_error(MPI_ERR_OTHER);
        }
    return mpi_errno;
}

/* Checks, before any netmod starts, that the ranks will take the same steps. Otherwise some would
 * wait for the others in a barrier that those never enter. */
#include "netmod/mpich/errors.h"
#include "netmod/mpich/pmi.h"
#include "netmod/mpich/settings.h"

/* Leaves the name as nemesis knows it. */
static bool read_netmod(void)
{
    char *name = (char *) MPIR_CVAR_NEMESIS_NETMOD, known[128] = "";
    for (int i = 0; i <= MPID_nem_num_netmods; i++) {
        const char *word = i < MPID_nem_num_netmods ? MPID_nem_netmod_strings[i] : "";
        if (tryst_is_word(name, word)) {
            if (strlen(name) > strlen(word))
                memcpy(name, word, strlen(word) + 1);
            return true;
        }
        if (*word)
            tryst_append(known, sizeof known, "%s%s",
                         i == 0                         ? ""
                         : i + 1 < MPID_nem_num_netmods ? ", "
                                                        : " or ",
                         word);
    }
    return tryst_fail("MPIR_CVAR_NEMESIS_NETMOD is \"%s\". Use %s", name, known);
}

int tryst_before_netmod(void)
{
    static const char *const subjects[] = {
        "their version of Tryst or of MPICH",         "MPIR_CVAR_NEMESIS_NETMOD",
        "MPIR_CVAR_NOLOCAL or MPIR_CVAR_NUM_CLIQUES", "MPIR_CVAR_ENABLE_FT",
        "MPIR_CVAR_NO_COLLECTIVE_FINALIZE",           "MPIR_CVAR_TRYST_REPORT"};
    tryst_pmi_begin();
    if (!read_netmod() || !tryst_settings_read() || !tryst_publish_node())
        return tryst_mpi_error(MPI_ERR_OTHER);
    int mpi_errno = MPID_nem_choose_netmod();
    if (mpi_errno)
        return mpi_errno;

    const int own[TRYST_COUNT_OF(subjects)] = {
        (int) TRYST_LAYOUT_VERSION,       MPID_nem_netmod_id,
        MPIR_Process.num_nodes,           MPIR_CVAR_ENABLE_FT,
        MPIR_CVAR_NO_COLLECTIVE_FINALIZE, tryst_settings()->report};
    int first[TRYST_COUNT_OF(own)];
    memcpy(first, own, sizeof own);
    /* MPIR_pmi_bcast loses count in a later session, if some node has only one rank. */
    struct tryst_exchange exchange = tryst_pmi_exchange();
    if (MPIR_Process.size > 1)
        mpi_errno =
            tryst_pmi_outcome(tryst_exchange_share(&exchange, "settings", first, sizeof first));
    for (size_t i = 0; !mpi_errno && i < TRYST_COUNT_OF(own); i++)
        if (first[i] != own[i]) {
            tryst_fail("rank %d and rank 0 differ in %s. Give all ranks the same",
                       MPIR_Process.rank, subjects[i]);
            mpi_errno = tryst_mpi_error(MPI_ERR_OTHER);
        }
    return mpi_errno;
}

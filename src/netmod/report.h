/* MPIR_CVAR_TRYST_REPORT: what the job will use, and at its end what it did. */
#ifndef TRYST_NETMOD_REPORT_H
#define TRYST_NETMOD_REPORT_H

#include "progress/poller.h"
#include "tryst/lmt.h"

void tryst_report_start(const struct tryst_poller *poller, const struct tryst_lmt *lmt);
/* For the sum of all ranks, all must call it. */
void tryst_report_end(bool of_all_ranks);

#endif

/* Bytes between the ranks of one job before any link exists, through PMI's store of short texts. */
#ifndef TRYST_NETMOD_PMI_H
#define TRYST_NETMOD_PMI_H

#include "../../bootstrap/exchange.h" /* MPICH includes this too */

void tryst_pmi_begin(void);
bool tryst_pmi_put(const char *topic, const void *bytes, size_t size);
/* *size is the room at first, and then the size. */
bool tryst_pmi_get(int rank, const char *topic, void *bytes, size_t *size);
struct tryst_exchange tryst_pmi_exchange(void);

/* These return MPI's error codes. */
int tryst_pmi_outcome(bool succeeded);
int tryst_pmix_refuse(void);

#endif

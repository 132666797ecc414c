/* Keeps one of ch3's windows locked while replies to MPI_Get are still to be read from it. */
#ifndef TRYST_NETMOD_GET_REPLIES_H
#define TRYST_NETMOD_GET_REPLIES_H

#include "netmod/mpich/mpich.h"

void tryst_get_reply_begin(MPI_Win window);
void tryst_get_reply_end(MPI_Win handle);
/* For tryst_hooks. */
bool tryst_get_replies_postpone_unlock(MPIR_Win *window);

#endif

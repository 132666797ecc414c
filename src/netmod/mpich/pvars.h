/* The counters as MPI_T performance variables, whichever others MPICH was built with. */
#ifndef TRYST_NETMOD_PVARS_H
#define TRYST_NETMOD_PVARS_H

void tryst_pvars_register(void);

#endif

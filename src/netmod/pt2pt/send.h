/* MPI's sends, in every mode. For tryst_hooks. */
#ifndef TRYST_NETMOD_SEND_H
#define TRYST_NETMOD_SEND_H

#include "netmod/mpich/mpich.h"

tryst_send_call tryst_send, tryst_isend, tryst_ssend, tryst_issend, tryst_rsend, tryst_irsend;

#endif

/* Hands each record that arrives to arrival.c, to the engine or to ch3's packet handlers.
 *
 * It calls those itself, one whole record at a time. So headers travel at their true size, a cookie
 * is never split, and a rendezvous can go on in the middle of another packet's payload. */
#ifndef TRYST_NETMOD_RECORDS_H
#define TRYST_NETMOD_RECORDS_H

#include "tryst/transport.h"

void tryst_records_init(void);
bool tryst_records_take(struct tryst_link *link, const struct tryst_record *record);

#endif

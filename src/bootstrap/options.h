/* Tryst's own settings, read from text as people type it. src/netmod/mpich/settings.c declares
 * them. */
#ifndef TRYST_OPTIONS_H
#define TRYST_OPTIONS_H

#include "tryst/lmt.h"

#define TRYST_OPTION_PREFIX "MPIR_CVAR_TRYST_"

struct tryst_options {
    enum tryst_protocol_id protocol;
    bool background, report, unattached;
    uint64_t stuck_after, timeout; /* nanoseconds; 0 for never */
};

/* Takes the value of one variable, by its whole name. An empty one means the default. False, with a
 * tryst_error() that lists the valid values, if it is bad. */
bool tryst_options_set(struct tryst_options *options, const char *name, const char *value);
/* Prints a line for each variable in the environment that looks like ours and is not. */
void tryst_options_warn_of_misspellings(void);

#endif

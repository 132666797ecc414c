/* The progress loop, in place of nemesis's, and the sleep at the bottom of it. */
#ifndef TRYST_NETMOD_LOOP_H
#define TRYST_NETMOD_LOOP_H

#include "stuck.h"

void tryst_progress_start(struct tryst_peers *peers);
void tryst_progress_stop(void);

/* Makes progress until the goal is reached, or there is an error to return. */
int tryst_progress_until(struct tryst_goal goal);
/* Its two halves, for a wait with several goals: MPIR_CVAR_TRYST_STUCK times the whole of it. */
int tryst_progress_toward(struct tryst_goal goal);
void tryst_progress_note_wait_ended(void);
/* Returns when the request is complete, or before a sleep, or after some thousand polls: it does
 * not hear of deaths from the launcher, as MPICH's waits do. An error is left for the next call. */
void tryst_progress_briefly(const MPIR_Request *request);
/* One poll, outside any wait. Returns whether anything happened. */
bool tryst_progress_poll(void);
/* The same on the progress thread, with MPICH's hooks too unless they may call the program. */
bool tryst_progress_poll_for_program(void);
/* Whether some thread is in here without the lock: it waits, or runs a callback. */
bool tryst_progress_has_waiter(void);
/* It may leave out a network that has been silent. */
void tryst_progress_poll_quickly(void);
/* Whether others want this core. */
bool tryst_progress_is_crowded(void);

/* For tryst_hooks. */
int tryst_progress(int *completions_seen);
void tryst_progress_wake(void);
bool tryst_progress_postpone_type_free(MPIR_Datatype *type);

#endif

/* Threads that take none of the program's signals. */
#ifndef TRYST_THREAD_H
#define TRYST_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Returns the mask to restore. A thread inherits the mask of the one that starts it. */
sigset_t tryst_block_signals(void);
void tryst_restore_signals(const sigset_t *mask);
/* Returns 0 or an errno. */
int tryst_thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
/* From Linux 6.12 on, only such a thread takes the core at once from one that computes. */
void tryst_thread_prefer_short_slices(void);

#endif

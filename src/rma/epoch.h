/* The synchronisation of a window. Each call is the MPI call of its name. */
#ifndef TRYST_RMA_EPOCH_H
#define TRYST_RMA_EPOCH_H

#include <stdatomic.h>

#include "window.h"

/* active.c */
int tryst_window_fence(struct tryst_window *window, bool closes, bool opens);
int tryst_window_post(struct tryst_window *window, const int *ranks, size_t count,
                      bool is_unchecked);
int tryst_window_start(struct tryst_window *window, const int *ranks, size_t count,
                       bool is_unchecked);
int tryst_window_complete(struct tryst_window *window);
/* MPI_Win_wait, or MPI_Win_test if there is a flag to set. */
int tryst_window_end_exposure(struct tryst_window *window, bool *has_ended);
/* The collective part of MPI_Win_free. */
int tryst_window_close(struct tryst_window *window);

/* passive.c */
int tryst_window_lock(struct tryst_window *window, unsigned rank, bool is_exclusive,
                      bool is_unchecked);
int tryst_window_unlock(struct tryst_window *window, unsigned rank);
int tryst_window_lock_all(struct tryst_window *window, bool is_unchecked);
int tryst_window_unlock_all(struct tryst_window *window);
int tryst_window_flush(struct tryst_window *window, unsigned rank, bool is_local);
int tryst_window_flush_all(struct tryst_window *window, bool is_local);

/* For a call that has not had to wait. */
static inline int tryst_window_poll_at_times(struct tryst_window *window)
{
    if (++window->calls < window->calls_per_poll)
        return 0;
    window->calls = 0;
    return window->set->callbacks->poll();
}

/* MPI_Win_sync, and all that a flush has to do for a member that is mapped. */
static inline int tryst_window_sync(struct tryst_window *window)
{
    atomic_thread_fence(memory_order_seq_cst);
    return tryst_window_poll_at_times(window);
}

#endif

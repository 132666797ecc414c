/* The two locks of a rank's part of a window. Its neighbours take them in shared memory, and the
 * rank itself takes them for origins elsewhere. Nothing here waits. */
#ifndef TRYST_RMA_LOCKS_H
#define TRYST_RMA_LOCKS_H

#include <stdatomic.h>

#include "tryst/shm_layout.h"

static inline uint32_t tryst_epoch_lock_share(bool is_exclusive)
{
    return is_exclusive ? TRYST_LOCK_EXCLUSIVE : 1;
}

/* MPI_Win_lock's. A shared lock passes a waiting exclusive one, whose turn may depend on it. */
static inline bool tryst_epoch_lock_try(struct tryst_window_control *control, bool is_exclusive,
                                        uint32_t seen)
{
    for (;;) {
        bool is_blocked = seen & (is_exclusive ? ~TRYST_LOCK_CONTENDED : TRYST_LOCK_EXCLUSIVE);
        uint32_t next =
            is_blocked ? seen | TRYST_LOCK_CONTENDED : seen + tryst_epoch_lock_share(is_exclusive);
        if (next == seen || atomic_compare_exchange_strong(&control->epoch_lock, &seen, next))
            return !is_blocked;
    }
}

/* For one that waits: it leaves the line alone while the lock is taken. */
static inline bool tryst_epoch_lock_retry(struct tryst_window_control *control, bool is_exclusive)
{
    return tryst_epoch_lock_try(control, is_exclusive, atomic_load(&control->epoch_lock));
}

/* Returns whether it is free now, and somebody waits for it. */
static inline bool tryst_epoch_lock_release(struct tryst_window_control *control, bool is_exclusive)
{
    uint32_t share = tryst_epoch_lock_share(is_exclusive);
    uint32_t left = atomic_fetch_sub(&control->epoch_lock, share) - share;
    if (left != TRYST_LOCK_CONTENDED)
        return false;
    atomic_compare_exchange_strong(&control->epoch_lock, &left, 0);
    return true;
}

/* Every accumulate holds this for one piece. That makes each element atomic, whatever its size and
 * alignment, and lets long ones use vectors. False if its holder is slow to let go. */
static inline bool tryst_accumulate_lock_try(struct tryst_window_control *control)
{
    enum { LOOKS = 4096 };
    unsigned looks = 0;
    while (atomic_exchange_explicit(&control->accumulating, true, memory_order_acquire))
        do
            if (++looks > LOOKS)
                return false;
        while (atomic_load_explicit(&control->accumulating, memory_order_relaxed));
    return true;
}

static inline void tryst_accumulate_lock_release(struct tryst_window_control *control)
{
    atomic_store_explicit(&control->accumulating, false, memory_order_release);
}

#endif

/* A mutex that is biased to a thread which keeps taking it alone. That thread then takes it with
 * plain loads and one store. Any other ends the bias, and supplies the fence that the first has
 * spared with membarrier(2). test/model/lock.pml checks this protocol.
 *
 * Its holder may take it again, as an error handler that calls MPI does. */
#ifndef TRYST_LOCK_H
#define TRYST_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

/* Each thread has its own, since it may store here after it has lost the bias. */
struct tryst_bias {
    uintptr_t thread;
    _Atomic int holds;
    struct tryst_bias *next;
};

struct tryst_lock {
    struct tryst_bias *_Atomic bias;      /* NULL if there is none */
    struct tryst_bias *_Atomic last_bias; /* its thread may still hold the lock by it */
    _Atomic uintptr_t mutex_holder;       /* 0 until any bias has ended */
    _Atomic unsigned waiting;
    pthread_mutex_t mutex;
    /* Under the mutex: */
    unsigned holds;
    uintptr_t last_holder;
    unsigned streak;
    bool may_bias;
    struct tryst_bias *biases;
    void (*on_return)(void *context); /* see tryst_lock_give_back */
    void *return_context;
};

void tryst_lock_init(struct tryst_lock *lock);
void tryst_lock_destroy(struct tryst_lock *lock);
void tryst_lock_acquire_slowly(struct tryst_lock *lock);
void tryst_lock_release_mutex(struct tryst_lock *lock);
void tryst_lock_hand_over(struct tryst_bias *bias);

bool tryst_lock_is_own(const struct tryst_lock *lock);
/* By any thread. The answer may be out of date. */
bool tryst_lock_is_held(const struct tryst_lock *lock);

/* For the progress thread, which never waits for the lock and never earns the bias. */
bool tryst_lock_try_borrow(struct tryst_lock *lock);
/* The next thread to acquire the lock then makes this call, once, and with the lock held. */
void tryst_lock_give_back(struct tryst_lock *lock, void (*on_return)(void *context), void *context);

/* Around a wait. The number is how often this thread held it, and may be 0. */
unsigned tryst_lock_suspend(struct tryst_lock *lock);
void tryst_lock_resume(struct tryst_lock *lock, unsigned holds);
/* Lets go of the lock and of the core for a moment. */
void tryst_lock_yield(struct tryst_lock *lock);

/* Never 0. Every MPI call asks, and glibc's pthread_self is no inline function. */
static inline uintptr_t tryst_this_thread(void)
{
#ifdef __x86_64__
    uintptr_t control_block;
    __asm__("mov %%fs:0, %0" : "=r"(control_block));
    return control_block;
#else
    return (uintptr_t) pthread_self();
#endif
}

/* Returns whether the bias still stands. Only its own thread may call. */
static inline bool tryst_bias_add_hold(const struct tryst_lock *lock, struct tryst_bias *bias,
                                       int change)
{
    int holds = atomic_load_explicit(&bias->holds, memory_order_relaxed);
    atomic_store_explicit(&bias->holds, holds + change, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return __builtin_expect(atomic_load_explicit(&lock->bias, memory_order_acquire) == bias, true);
}

static inline void tryst_lock_leave_bias(const struct tryst_lock *lock, struct tryst_bias *bias)
{
    if (!tryst_bias_add_hold(lock, bias, -1))
        tryst_lock_hand_over(bias);
}

static inline void tryst_lock_acquire(struct tryst_lock *lock)
{
    struct tryst_bias *bias = atomic_load_explicit(&lock->bias, memory_order_acquire);
    if (__builtin_expect(bias && bias->thread == tryst_this_thread(), true)) {
        if (tryst_bias_add_hold(lock, bias, 1))
            return;
        tryst_lock_leave_bias(lock, bias);
    }
    tryst_lock_acquire_slowly(lock);
}

static inline void tryst_lock_release(struct tryst_lock *lock)
{
    if (__builtin_expect(atomic_load_explicit(&lock->mutex_holder, memory_order_relaxed) != 0,
                         false))
        tryst_lock_release_mutex(lock);
    else
        tryst_lock_leave_bias(lock, atomic_load_explicit(&lock->last_bias, memory_order_relaxed));
}

static inline bool tryst_lock_is_wanted(const struct tryst_lock *lock)
{
    return atomic_load_explicit(&lock->waiting, memory_order_relaxed);
}

/* For a holder that waits in a loop. */
static inline void tryst_lock_share(struct tryst_lock *lock)
{
    if (atomic_load_explicit(&lock->mutex_holder, memory_order_relaxed) ||
        tryst_lock_is_wanted(lock))
        tryst_lock_yield(lock);
}

#endif

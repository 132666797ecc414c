#include "lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tryst/counters.h"
#include "tryst/util.h"

enum {
    /* Ending a bias interrupts other cores, which costs about what it saves in so many turns. */
    STREAK_FOR_BIAS = 1024,
    TRIES_BEFORE_SLEEP = 256
};

void tryst_lock_init(struct tryst_lock *lock)
{
    *lock = (struct tryst_lock){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .may_bias = !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0)};
}

void tryst_lock_destroy(struct tryst_lock *lock)
{
    for (struct tryst_bias *bias = lock->biases, *next; bias; bias = next) {
        next = bias->next;
        free(bias);
    }
    *lock = (struct tryst_lock){.biases = nullptr};
}

void tryst_lock_hand_over(struct tryst_bias *bias)
{
    tryst_futex_wake(&bias->holds);
}

static bool is_own_by_bias(const struct tryst_lock *lock)
{
    const struct tryst_bias *bias = lock->last_bias;
    return bias && bias->thread == tryst_this_thread() && bias->holds;
}

bool tryst_lock_is_own(const struct tryst_lock *lock)
{
    return lock->mutex_holder == tryst_this_thread() || is_own_by_bias(lock);
}

bool tryst_lock_is_held(const struct tryst_lock *lock)
{
    const struct tryst_bias *bias = lock->last_bias;
    return lock->mutex_holder || (bias && bias->holds);
}

/* Afterwards its thread is seen to hold the lock, or will not get it. */
static void revoke_bias(struct tryst_lock *lock)
{
    atomic_store(&lock->bias, nullptr);
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static void end_bias(struct tryst_lock *lock, struct tryst_bias *bias)
{
    atomic_fetch_add(&lock->waiting, 1);
    revoke_bias(lock);
    for (int holds; (holds = atomic_load(&bias->holds));)
        tryst_futex_wait(&bias->holds, holds);
    atomic_fetch_sub(&lock->waiting, 1);
}

static void trade_mutex_for_bias(struct tryst_lock *lock)
{
    struct tryst_bias *bias = lock->biases;
    while (bias && bias->thread != tryst_this_thread())
        bias = bias->next;
    if (!bias) {
        bias = tryst_alloc(sizeof *bias);
        *bias = (struct tryst_bias){.thread = tryst_this_thread(), .next = lock->biases};
        lock->biases = bias;
    }
    tryst_counters.lock_biases++;
    bias->holds = 1;
    lock->last_bias = bias;
    lock->bias = bias;
    tryst_lock_release_mutex(lock);
}

static void wait_for_mutex(struct tryst_lock *lock)
{
    unsigned tries = 0;
    atomic_fetch_add(&lock->waiting, 1);
    while (++tries < TRIES_BEFORE_SLEEP && pthread_mutex_trylock(&lock->mutex))
        continue;
    if (tries == TRIES_BEFORE_SLEEP)
        pthread_mutex_lock(&lock->mutex);
    atomic_fetch_sub(&lock->waiting, 1);
}

static void hold_by_mutex(struct tryst_lock *lock)
{
    lock->holds = 1;
    atomic_store_explicit(&lock->mutex_holder, tryst_this_thread(), memory_order_relaxed);
}

static void acquire_mutex(struct tryst_lock *lock)
{
    if (pthread_mutex_trylock(&lock->mutex))
        wait_for_mutex(lock);
    struct tryst_bias *bias = atomic_load_explicit(&lock->bias, memory_order_relaxed);
    if (bias)
        end_bias(lock, bias);
    hold_by_mutex(lock);
    if (!lock->last_holder) /* most programs have no second thread */
        lock->streak = STREAK_FOR_BIAS;
    else
        lock->streak = lock->last_holder == tryst_this_thread() ? lock->streak + 1 : 0;
    lock->last_holder = tryst_this_thread();
    void (*on_return)(void *) = lock->on_return;
    lock->on_return = nullptr;
    if (on_return)
        on_return(lock->return_context);
    if (lock->streak >= STREAK_FOR_BIAS && lock->may_bias)
        trade_mutex_for_bias(lock);
}

void tryst_lock_acquire_slowly(struct tryst_lock *lock)
{
    if (is_own_by_bias(lock))
        tryst_bias_add_hold(lock, lock->last_bias, 1);
    else if (lock->mutex_holder == tryst_this_thread())
        lock->holds++;
    else
        acquire_mutex(lock);
}

void tryst_lock_release_mutex(struct tryst_lock *lock)
{
    if (--lock->holds)
        return;
    atomic_store_explicit(&lock->mutex_holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&lock->mutex);
}

/* The streak stands, so the bias's thread gets it back at once. */
bool tryst_lock_try_borrow(struct tryst_lock *lock)
{
    if (tryst_lock_is_held(lock) || pthread_mutex_trylock(&lock->mutex))
        return false;
    struct tryst_bias *bias = atomic_load_explicit(&lock->bias, memory_order_relaxed);
    if (bias)
        revoke_bias(lock);
    if (bias && bias->holds) {
        lock->bias = bias;
        pthread_mutex_unlock(&lock->mutex);
        return false;
    }
    hold_by_mutex(lock);
    return true;
}

void tryst_lock_give_back(struct tryst_lock *lock, void (*on_return)(void *context), void *context)
{
    lock->on_return = on_return;
    lock->return_context = context;
    tryst_lock_release(lock);
}

unsigned tryst_lock_suspend(struct tryst_lock *lock)
{
    unsigned holds = 0;
    for (; tryst_lock_is_own(lock); holds++)
        tryst_lock_release(lock);
    return holds;
}

void tryst_lock_resume(struct tryst_lock *lock, unsigned holds)
{
    for (; holds; holds--)
        tryst_lock_acquire(lock);
}

void tryst_lock_yield(struct tryst_lock *lock)
{
    unsigned holds = tryst_lock_suspend(lock);
    sched_yield();
    tryst_lock_resume(lock, holds);
}

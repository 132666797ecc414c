/* The progress thread: when it takes over from the program, and how it hands back.
 *
 * While the program uses MPI, the thread sleeps on timers alone, so that no message wakes it. Now
 * and then it looks whether the program still polls. If not, it borrows the global lock for a turn,
 * and from then on sleeps on the transports too. The program's next call finds the lock's bias
 * gone, and on that slow way sets the timer again: the calls in between pay nothing for all this.
 * test/model/lock.pml checks the hand-over. */
#ifndef TRYST_BACKGROUND_H
#define TRYST_BACKGROUND_H

#include "lock.h"
#include "tryst/util.h"

enum { TRYST_WATCHED_MAX = 2 };

/* What a turn has found. */
struct tryst_background_turn {
    enum {
        TRYST_NOTHING_PENDING, /* until the program's next call */
        TRYST_PROGRAM_WAITS,   /* it is inside MPI after all, or is coming */
        TRYST_WORK_PENDING
    } outcome;
    /* For pending work: the next turn is due when one of these is readable, or after this time. */
    int watched[TRYST_WATCHED_MAX];
    uint64_t longest_sleep;
    bool has_served; /* it did something that a peer may have been waiting for */
};

struct tryst_background_setup {
    struct tryst_lock *lock;
    pthread_mutex_t *gate;         /* the program holds this where it does without the lock */
    const _Atomic unsigned *polls; /* it changes when anyone polls */
    unsigned ranks_per_core;
    /* These two run with the lock held: on the progress thread, and on the program's at its return.
     */
    struct tryst_background_turn (*take_turn)(void);
    void (*hand_back)(void);
};

/* Zero while there is no thread. */
struct tryst_background {
    struct tryst_background_setup setup;
    pthread_t thread;
    pid_t process;
    int timer, send_timer;
    _Atomic enum {
        TRYST_SEND_TIMER_EXPIRED,
        TRYST_SEND_TIMER_IDLE, /* it may be set, but no send waits for it */
        TRYST_SEND_TIMER_NEEDED
    } send_timer_state;
    _Atomic bool stopping, has_taken_over;
    /* Under the lock: */
    uint64_t earliest_look, sends_due;
    uint64_t worthwhile_at; /* if the program stays away until then, no pause follows */
};

/* False, with tryst_error(), if the system refuses. */
bool tryst_background_start(struct tryst_background *background,
                            const struct tryst_background_setup *setup);
/* Waits for the end of a turn at most. It does nothing a second time, or in a forked child. */
void tryst_background_stop(struct tryst_background *background);

/* The calls below are the program's, with the lock or the gate held. */

void tryst_background_note_return(void *background);

/* A send waits for the next poll. If none has come by that time, the thread takes a turn. */
void tryst_background_hold_send(struct tryst_background *background, uint64_t due);

static inline void tryst_background_note_poll(struct tryst_background *background)
{
    if (background->send_timer_state == TRYST_SEND_TIMER_NEEDED)
        atomic_store_explicit(&background->send_timer_state, TRYST_SEND_TIMER_IDLE,
                              memory_order_relaxed);
}

#endif

/* What both kinds of synchronisation do: have operations confirmed, and wait for them. */
#ifndef TRYST_RMA_COMPLETION_H
#define TRYST_RMA_COMPLETION_H

#include "message.h"

/* Says why, with the remedy, and returns the code. */
int tryst_window_refuse(const struct tryst_window *window, const char *reason);
/* Fails unless the window may begin an access epoch. That ends an unused one of a fence. */
int tryst_window_begin_epoch(struct tryst_window *window);

/* Sends a message without data. It is pending until it has left, and, if so asked, has a reply. */
int tryst_member_signal(struct tryst_member *member, enum tryst_rma_verb verb, uint32_t detail,
                        bool awaits_reply);
/* These send a flush where writes are unconfirmed. */
int tryst_member_request_flush(struct tryst_member *member);
int tryst_window_request_flushes(struct tryst_window *window);
/* Waits for what is pending now, with one member or, given NULL, with all. Later operations of
 * other threads do not count. */
int tryst_window_await_pending(struct tryst_window *window, struct tryst_member *member);
/* A device's operations are in no order with messages. */
int tryst_window_await_device(struct tryst_window *window, struct tryst_member *member);

/* Returns this error, or else one that an operation has met since the last synchronisation. */
static inline int tryst_window_outcome(struct tryst_window *window, int error)
{
    error = error ? error : window->error;
    window->error = 0;
    return error;
}

#endif

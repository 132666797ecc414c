/* The origin's side of an operation: picks its way, and takes the replies. */
#ifndef TRYST_RMA_ORIGIN_H
#define TRYST_RMA_ORIGIN_H

#include "access.h"

/* Its size is not 0. Given a place for a request, it makes one unless the call is complete. */
int tryst_window_issue(struct tryst_window *window, const struct tryst_rma_call *call,
                       void **request);

/* Asks for a lock that is due. */
void tryst_origin_request_lock(struct tryst_member *member);
/* The writes so far need no flush, or one is under way. */
void tryst_origin_confirm(struct tryst_member *member);
/* The same for a flush of unconfirmed writes. Returns whether it needs a message. */
bool tryst_origin_begin_flush(struct tryst_member *member);
/* False if it is malformed. */
bool tryst_origin_take_reply(struct tryst_member *member, const struct tryst_wire_rma *head,
                             const char *data, size_t size);

#endif

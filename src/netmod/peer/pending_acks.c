#include "pending_acks.h"

#include "netmod/mpich/errors.h"

void tryst_ack_expect(struct tryst_acks *acks, struct tryst_peer *peer, MPIR_Request *request)
{
    struct tryst_request *state = tryst_request_of(request);
    state->peer = peer;
    if (state->acks_due++ == 0)
        LIST_INSERT_HEAD(acks, state, awaiting);
}

MPIR_Request *tryst_ack_take(const struct tryst_peer *peer, MPI_Request handle)
{
    MPIR_Request *request = tryst_request_named(handle);
    struct tryst_request *state = request ? tryst_request_of(request) : nullptr;
    if (!state || !state->acks_due || state->peer != peer)
        return nullptr;
    if (--state->acks_due == 0)
        LIST_REMOVE(state, awaiting);
    return request;
}

void tryst_acks_fail(struct tryst_acks *acks, int error)
{
    while (!LIST_EMPTY(acks)) {
        MPIR_Request *request = tryst_request_with(LIST_FIRST(acks));
        tryst_ack_take(LIST_FIRST(acks)->peer, request->handle);
        if (tryst_is_running())
            tryst_request_fail(request, error);
    }
}

/* Sends that wait for a packet from the peer: the acknowledgement of a synchronous one, or the
 * reply to a cancel. ch3 keeps no list of them, so they would wait for ever for a peer that has
 * died. */
#include "module.h"

void tryst_answer_expect(struct tryst_peer *peer, MPI_Request handle)
{
    struct tryst_request *state = tryst_request_of(tryst_request_named(handle));
    state->peer = peer;
    if (state->answers_due++ == 0)
        LIST_INSERT_HEAD(&peer->awaiting_answers, state, awaiting);
}

MPIR_Request *tryst_answer_take(struct tryst_peer *peer, MPI_Request handle)
{
    MPIR_Request *request = tryst_request_named(handle);
    struct tryst_request *state = request ? tryst_request_of(request) : NULL;
    if (!state || !state->answers_due || state->peer != peer)
        return NULL;
    if (--state->answers_due == 0)
        LIST_REMOVE(state, awaiting);
    return request;
}

void tryst_answers_fail(struct tryst_peer *peer)
{
    while (!LIST_EMPTY(&peer->awaiting_answers)) {
        MPIR_Request *request =
            TRYST_CONTAINER(LIST_FIRST(&peer->awaiting_answers), MPIR_Request, ch.netmod_area);
        tryst_answer_take(peer, request->handle);
        request->status.MPI_ERROR = peer->error;
        if (tryst.running)
            tryst_defer_error(MPID_Request_complete(request));
    }
}

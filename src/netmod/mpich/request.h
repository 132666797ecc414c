/* Tryst's part of MPICH's requests. */
#ifndef TRYST_NETMOD_REQUEST_H
#define TRYST_NETMOD_REQUEST_H

#include "errors.h"
#include "pt2pt/match.h"
#include "pt2pt/stream.h"

/* Lives in a request's netmod area. Between uses, `transfer` is NULL, no ack is due, and it is not
 * posted. */
struct tryst_request {
    bool is_posted;
    bool has_buffer; /* in an eager message that is still arriving */
    uint8_t acks_due;
    uint16_t sample; /* in an offered message that waits for its payload */
    union {
        struct tryst_send send;         /* a rendezvous uses the body alone */
        struct tryst_match_entry entry; /* until it is matched */
    };
    struct tryst_peer *peer;
    struct tryst_transfer *transfer;
    void (*transfer_ended)(MPIR_Request *request, bool succeeded);
    union {
        void *carried;   /* in a carrier: whose data it moves */
        uint32_t ticket; /* in an offered message */
    };
    LIST_ENTRY(tryst_request) awaiting; /* an ack, or its payload */
};

static inline struct tryst_request *tryst_request_of(MPIR_Request *request)
{
    static_assert(sizeof(struct tryst_request) <= MPIDI_NEM_REQ_NETMOD_AREA_LEN, "it must fit");
    return (void *) &request->ch.netmod_area;
}

static inline MPIR_Request *tryst_request_with(struct tryst_request *state)
{
    return TRYST_CONTAINER(state, MPIR_Request, ch.netmod_area);
}

/* Sends and receives that tryst_request_release has kept. They have left most of ch3's thousand
 * bytes as they were made, so reusing one takes a few stores. */
extern struct tryst_spare_requests {
    MPIR_Request *first;
    unsigned count;
} tryst_spare_requests;

enum { TRYST_SPARE_REQUESTS_MAX = 8192 };

/* The link is in the line that every use touches. */
static inline MPIR_Request *tryst_next_spare(const MPIR_Request *request)
{
    return (void *) request->comm;
}

MPIR_Request *tryst_request_allocate(MPIR_Request_kind_t kind);
void tryst_request_free(MPIR_Request *request);
/* Gives them back to MPICH. */
void tryst_spare_requests_free(void);

/* With one reference for its user, and one until it completes. */
static inline MPIR_Request *tryst_request_create(MPIR_Request_kind_t kind)
{
    MPIR_Request *request = tryst_spare_requests.first;
    if (unlikely(!request))
        return tryst_request_allocate(kind);
    tryst_spare_requests.first = tryst_next_spare(request);
    tryst_spare_requests.count--;
    MPIR_Object_set_ref(request, 2);
    MPIR_cc_set(&request->cc, 1);
    request->kind = kind;
    request->comm = nullptr;
    request->dev.state = 0;
    MPII_REQUEST_CLEAR_DBG(request);
    return request;
}

static inline bool tryst_requests_are_exhausted(void)
{
    return unlikely(!tryst_spare_requests.first) && TRYST_TOO_MANY_REQUESTS();
}

static inline void tryst_request_hide_from_debuggers(MPIR_Request *request)
{
    if (request->kind == MPIR_REQUEST_KIND__SEND) { // NOLINT(bugprone-branch-clone): mostly empty
        MPII_SENDQ_FORGET(request);
    } else {
        MPII_RECVQ_FORGET(request);
    }
}

/* In the place of MPIR_Request_free, for the user's send or receive that has succeeded. */
static inline void tryst_request_release(MPIR_Request *request)
{
    MPIR_Comm *comm = request->comm;
    if (unlikely(!comm || MPIR_Object_get_ref(comm) == 1 || MPIR_Object_get_ref(request) != 1 ||
                 request->dev.datatype_ptr || request->dev.cancel_pending ||
                 MPIDI_Request_get_msg_type(request) == MPIDI_REQUEST_SELF_MSG ||
                 MPIR_STATUS_GET_CANCEL_BIT(request->status) ||
                 tryst_spare_requests.count == TRYST_SPARE_REQUESTS_MAX)) {
        tryst_request_free(request);
        return;
    }
    TRYST_ASSERT(!request->dev.ext_hdr_ptr && !request->dev.partner_request);
    tryst_request_hide_from_debuggers(request);
    MPIR_Object_set_ref(comm, MPIR_Object_get_ref(comm) - 1);
    MPIR_Object_set_ref(request, 0);
    request->comm = (void *) tryst_spare_requests.first;
    tryst_spare_requests.first = request;
    tryst_spare_requests.count++;
    if (MPIR_ThreadInfo.isThreaded) /* MPI_Comm_disconnect waits for the communicator's requests */
        MPIDI_CH3_Progress_signal_completion();
}

/* For a request of a collective. MPICH's own are not made for reuse. */
static inline bool tryst_is_own_collective(const MPIR_Request *request)
{
    return MPIDI_Request_get_type(request) == MPIDI_REQUEST_TYPE_SEND ||
           HANDLE_IS_BUILTIN(request->handle);
}

static inline void tryst_request_set_buffer(MPIR_Request *request, const void *data, MPI_Aint count,
                                            MPI_Datatype type)
{
    request->dev.user_buf = (void *) data;
    request->dev.user_count = count;
    request->dev.datatype = type;
}

static inline void tryst_request_set_comm(MPIR_Request *request, MPIR_Comm *comm)
{
    request->comm = comm;
    MPIR_Comm_add_ref(comm);
}

/* The user may free it before the request completes. */
static inline void tryst_request_hold_type(MPIR_Request *request)
{
    if (HANDLE_IS_BUILTIN(request->dev.datatype))
        return;
    MPIR_Datatype_get_ptr(request->dev.datatype, request->dev.datatype_ptr);
    MPIR_Datatype_ptr_add_ref(request->dev.datatype_ptr);
}

/* For one that waits for nothing else. Whoever gives a request a callback lets go of it. */
static inline void tryst_request_complete(MPIR_Request *request)
{
    if (unlikely(MPIR_Object_get_ref(request) != 2)) {
        tryst_defer_error(MPID_Request_complete(request));
        return;
    }
    MPIR_cc_set(&request->cc, 0);
    MPIR_Object_set_ref(request, 1);
    MPIDI_CH3_Progress_signal_completion();
}

static inline void tryst_request_fail(MPIR_Request *request, int error)
{
    request->status.MPI_ERROR = error;
    tryst_defer_error(MPID_Request_complete(request));
}

/* NULL if a handle from the wire names no request. */
static inline MPIR_Request *tryst_request_named(MPI_Request handle)
{
    MPIR_Request *request = nullptr;
    unsigned block = (handle & TRYST_REQUEST_BLOCK_MASK) >> REQUEST_BLOCK_SHIFT;
    bool exists = HANDLE_GET_KIND(handle) == HANDLE_KIND_DIRECT
                      ? HANDLE_INDEX(handle) < MPIR_REQUEST_PREALLOC
                      : HANDLE_GET_KIND(handle) == HANDLE_KIND_INDIRECT &&
                            !(handle & TRYST_REQUEST_POOL_BITS) &&
                            block < (unsigned) MPIR_Request_mem[0].indirect_size &&
                            (handle & REQUEST_OBJECT_MASK) < REQUEST_NUM_INDICES;
    if (exists)
        MPIR_Request_get_ptr(handle, request);
    return request && request->handle == handle && MPIR_Object_get_ref(request) > 0 ? request
                                                                                    : nullptr;
}

#endif

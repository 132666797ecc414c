/* The layer between nemesis and the rest of Tryst. Only this folder includes MPICH's headers.
 * MPICH's global mutex covers all of it. */
#ifndef TRYST_MODULE_H
#define TRYST_MODULE_H

#include "mpich.h"

#include "netmod/directory.h"
#include "netmod/fabrics.h"
#include "netmod/options.h"
#include "netmod/shm/shm.h"
#include "netmod/stream.h"
#include "tryst/counters.h"
#include "tryst/lmt.h"
#include "tryst_config.h"

/* A process that this one talks to: made on first use, or at once if it shares the node. */
struct tryst_peer {
    struct tryst_stream stream;
    MPIDI_VC_t *vc; /* NULL once MPICH has destroyed it */
    struct tryst_lmt_peer *lmt;
    size_t fetch_min;    /* payloads of this size travel by rendezvous even outside MPI's own */
    unsigned local_rank; /* if it shares the node */
    bool foreign;        /* of another job */
    bool connecting;     /* MPI_Comm_connect waits for it */
    bool answered_close;
    enum { TRYST_PEER_OPEN, TRYST_PEER_CLOSING, TRYST_PEER_FAILED } state;
    int error;
    LIST_HEAD(, tryst_request) awaiting_answers;
    LIST_ENTRY(tryst_peer) siblings, ending;
};

/* Lives in a request's netmod area. */
struct tryst_request {
    struct tryst_send send; /* a rendezvous uses the body alone */
    struct tryst_peer *peer;
    struct tryst_transfer *transfer;
    MPIR_Request *served; /* in the carrier of an eager get: whose payload it carries */
    LIST_ENTRY(tryst_request) awaiting;
    uint8_t answers_due;
    bool is_carrier, holds_window;
};

extern struct tryst_module {
    bool running, finalizing, rank_has_died;
    int error; /* for the next progress call to return */
    struct tryst_streams streams;
    struct tryst_shm *shm;
    struct tryst_network *network;
    struct tryst_fabric *fabric;
    unsigned eager_polls; /* the network is polled this many more times without pause */
    struct tryst_lmt *lmt;
    struct tryst_doorbell bell;
    struct tryst_directory directory;
    LIST_HEAD(, tryst_peer) peers, ending_peers;
} tryst;

static inline struct tryst_request *tryst_request_of(MPIR_Request *request)
{
    _Static_assert(sizeof(struct tryst_request) <= MPIDI_NEM_REQ_NETMOD_AREA_LEN, "it must fit");
    return (void *) &request->ch.netmod_area;
}

/* NULL if a handle from the wire names no request. */
static inline MPIR_Request *tryst_request_named(MPI_Request handle)
{
    MPIR_Request *request = NULL;
    unsigned block = (handle & REQUEST_BLOCK_MASK) >> REQUEST_BLOCK_SHIFT;
    bool exists = HANDLE_GET_KIND(handle) == HANDLE_KIND_DIRECT
                      ? HANDLE_INDEX(handle) < MPIR_REQUEST_PREALLOC
                      : HANDLE_GET_KIND(handle) == HANDLE_KIND_INDIRECT &&
                            !(handle & REQUEST_POOL_MASK) &&
                            block < (unsigned) MPIR_Request_mem[0].indirect_size &&
                            (handle & REQUEST_OBJECT_MASK) < REQUEST_NUM_INDICES;
    if (exists)
        MPIR_Request_get_ptr(handle, request);
    return request && request->handle == handle && MPIR_Object_get_ref(request) > 0 ? request
                                                                                    : NULL;
}

static inline void tryst_count_eager(intptr_t size)
{
    tryst_counters.eager_messages++;
    tryst_counters.eager_bytes += (size_t) size;
}

static inline struct tryst_peer **tryst_peer_slot(MPIDI_VC_t *vc)
{
    return (void *) &vc->ch.netmod_area;
}

/* A barrier would wait for the dead. */
static inline bool tryst_finalize_is_collective(void)
{
    return MPIR_Process.size > 1 && !MPIR_CVAR_NO_COLLECTIVE_FINALIZE && !MPIR_CVAR_ENABLE_FT &&
           !tryst.rank_has_died;
}

/* errors.c */
/* An MPI error code that carries tryst_error(). */
int tryst_mpi_error(int error_class);
/* For errors in callbacks, which have nobody to return them to. */
static inline void tryst_defer_error(int mpi_errno)
{
    if (mpi_errno && !tryst.error)
        tryst.error = mpi_errno;
}

/* settings.c */
extern struct tryst_options tryst_options;
bool tryst_settings_read(void);
/* The largest message that is sent eagerly. */
size_t tryst_settings_eager_max(bool local);
/* Sets how large a message may be and still be sent eagerly. */
void tryst_settings_apply_limits(MPIDI_VC_t *vc, bool local);
size_t tryst_settings_fetch_min(bool local);

/* agreement.c; nemesis calls it */
int MPID_nem_check_agreement(void);

/* report.c */
void tryst_report_start(void);
/* After a barrier, rank 0 can add up what all ranks submitted before it. */
void tryst_report_submit(void);
void tryst_report_end(bool of_all_ranks);

/* stuck.c */
/* This much more time has been spent inside MPI. */
void tryst_stuck_note(uint64_t elapsed, bool any_completed);

/* pvars.c */
void tryst_pvars_register(void);

/* exchange.c */
void tryst_exchange_begin(void);
bool tryst_exchange_put(const char *topic, const void *bytes, size_t size);
bool tryst_exchange_barrier(void);
/* *size is the room at first, and then the size. */
bool tryst_exchange_get(int rank, const char *topic, void *bytes, size_t *size);

/* libraries.c */
void tryst_libraries_allow(enum tryst_library allowed);
/* For a job on several nodes: all ranks open the same library and publish their addresses.
 * *none_works tells of a failure that all ranks saw alike. */
bool tryst_libraries_agree(bool *none_works);
/* Opens this library, or the best, unless one is open. */
bool tryst_libraries_open(enum tryst_library wanted);
enum tryst_library tryst_libraries_current(void);
void tryst_libraries_close(void);

/* peers.c */
struct tryst_peer *tryst_peer_create(MPIDI_VC_t *vc, struct tryst_link *link);
/* tryst_error() says why. */
void tryst_peer_fail(struct tryst_peer *peer);
void tryst_peer_link_broke(struct tryst_link *link);
void tryst_peer_close(struct tryst_peer *peer);
bool tryst_peers_end(void);
void tryst_peers_free(void);
int tryst_vc_init(MPIDI_VC_t *vc);
int tryst_vc_destroy(MPIDI_VC_t *vc);
int tryst_vc_terminate(MPIDI_VC_t *vc);

/* contact.c */
extern const struct tryst_network_host tryst_network_host;
extern const struct tryst_directory_host tryst_directory_host;
/* Makes the peer of a VC that has none. NULL with tryst_error(). */
struct tryst_peer *tryst_contact(MPIDI_VC_t *vc);
/* Of a process of another job. */
bool tryst_card_of(MPIDI_VC_t *vc, struct tryst_card *card);
int tryst_connect_to_root(const char *port_name, MPIDI_VC_t *vc);
int tryst_get_business_card(int rank, char **card, int *room);

static inline struct tryst_peer *tryst_peer_of(MPIDI_VC_t *vc)
{
    struct tryst_peer *peer = *tryst_peer_slot(vc);
    return peer ? peer : tryst_contact(vc);
}

/* absentees.c */
/* For a rank that has been waiting for a while. */
void tryst_absentees_look(void);
void tryst_absentees_forget(void);

/* send.c */
void tryst_send_install(MPIDI_VC_t *vc);
/* Sends in order, and copies what it cannot send now. */
void tryst_send_copy(struct tryst_peer *peer, enum tryst_record_kind kind, const void *header,
                     size_t header_size, const void *data, size_t size);
/* Completes the request, which it makes if there is none, when all that was written has left. */
void tryst_send_follow(struct tryst_peer *peer, MPIR_Request **request);
/* The payload of a request that had to wait has gone, or has failed to. */
void tryst_send_done(struct tryst_send *send, bool sent);

/* answers.c */
void tryst_answer_expect(struct tryst_peer *peer, MPI_Request handle);
/* NULL unless that request waits for an answer from this peer. */
MPIR_Request *tryst_answer_take(struct tryst_peer *peer, MPI_Request handle);
void tryst_answers_fail(struct tryst_peer *peer);

/* windows.c */
void tryst_window_hold(MPI_Win window);
void tryst_window_let_go(MPI_Win window);

/* receive.c */
void tryst_receive_init(void);
bool tryst_receive_record(struct tryst_link *link, const struct tryst_record *record);

/* rendezvous.c */
extern const struct tryst_lmt_host tryst_lmt_host;
void tryst_rendezvous_install(MPIDI_VC_t *vc);
/* Starts a transfer for the request's body, and sends its RTS. */
void tryst_rendezvous_send(struct tryst_peer *peer, MPIR_Request *request,
                           enum tryst_record_kind kind, MPID_nem_pkt_lmt_rts_t *rts);
bool tryst_rendezvous_receive(struct tryst_peer *peer, MPIR_Request *request, size_t size,
                              const void *cookie, size_t cookie_size);
/* Takes a CTS, COOKIE or DONE. False if it is malformed, or names no transfer with this peer. */
bool tryst_rendezvous_take_step(struct tryst_peer *peer, const MPIDI_CH3_nem_pkt_t *packet,
                                const struct tryst_record *record);
/* Does nothing unless the request is a rendezvous with this peer. */
void tryst_rendezvous_cancel(struct tryst_peer *peer, MPIR_Request *request);

/* eager_get.c */
void tryst_eager_get_send(struct tryst_peer *peer, MPIR_Request *request);
/* With no request to serve, the data is declined and the sender released. */
bool tryst_eager_get_receive(struct tryst_peer *peer, MPIR_Request *served,
                             const MPID_nem_pkt_lmt_rts_t *rts, const void *cookie);
void tryst_eager_get_finish(MPIR_Request *carrier, bool succeeded);

/* datatype.c */
/* The bytes from `first` on, or `size` of them if that is less. */
struct tryst_buffer tryst_datatype_open(const void *base, MPI_Aint count, MPI_Datatype handle,
                                        size_t first, size_t size);
void tryst_datatype_close(struct tryst_buffer *buffer);

static inline struct tryst_buffer tryst_request_data(const MPIR_Request *request, size_t first,
                                                     size_t size)
{
    return tryst_datatype_open(request->dev.user_buf, request->dev.user_count,
                               request->dev.datatype, first, size);
}

/* collectives.c */
void tryst_collectives_enable(bool enabled);

/* meeting.c */
/* The ranks that a collective by the boards waits for, if one does. */
void tryst_meeting_print_absent(FILE *out);

/* shortcuts.c */
void tryst_shortcuts_enable(bool enabled);
/* Takes the record if it is a whole message for the first posted receive. */
bool tryst_shortcut_receive(const struct tryst_record *record);

/* chores.c */
/* `achievements` changes whenever a wait ends. Returns whether anything happened. */
bool tryst_chores_do(bool at_once, unsigned achievements);

/* progress.c */
void tryst_progress_start(void);
void tryst_progress_stop(void);
/* Makes progress until the condition holds, or there is an error to return. Whatever makes it hold
 * from outside a poll must wake this rank. */
int tryst_progress_until(bool (*condition)(void *context), void *context);
void tryst_progress_wake(void);
/* One poll, outside any wait. Returns whether anything happened. */
bool tryst_progress_in_passing(void);
/* Whether others want this core. */
bool tryst_progress_is_crowded(void);

/* Work was left for progress to do: a thread asleep in there must hear of it. */
static inline void tryst_progress_is_due(void)
{
    if (MPID_nem_netmod_asleep)
        tryst_progress_wake();
}

/* An answer may follow. */
static inline void tryst_network_is_in_use(void)
{
    tryst.eager_polls = 256;
}

static inline void tryst_note_traffic(const struct tryst_peer *peer)
{
    if (!peer->stream.link->transport->shared_memory) {
        tryst_network_is_in_use();
        tryst_progress_is_due();
    }
}

#endif

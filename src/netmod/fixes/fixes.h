/* What maint/patches/fixes calls, under every netmod. An int is an MPI error code unless it says
 * otherwise. MPICH includes this before it defines its own types. */
#ifndef TRYST_FIXES_H
#define TRYST_FIXES_H

#include <stdint.h>

#include "mpi.h"

struct MPIR_Comm;
struct MPIR_Group;
struct MPIR_Info;
struct MPIR_Request;
struct MPIR_Win;

/* In each communicator; zero at first. */
struct tryst_comm_state {
    struct tryst_coll_group *collectives; /* from its first one on */
    unsigned children;
    int windows; /* Tryst's own, each of which holds a reference */
    /* Its members, as last looked at. The count is MPIDI_Failed_vc_count + 1. */
    int failures_seen;
    bool lost_member, lost_senders;
};

/* agreement.c */
int tryst_before_netmod(void);

/* request_limit.c */
#define TRYST_REQUESTS_MAX 5000000
#define TRYST_TOO_MANY_REQUESTS()                                                                  \
    (MPIR_Request_mem[0].num_allocated > TRYST_REQUESTS_MAX &&                                     \
     MPIR_Request_mem[0].num_allocated - MPIR_Request_mem[0].num_avail >= TRYST_REQUESTS_MAX)
#define TRYST_RETURN_IF_TOO_MANY_REQUESTS(also)                                                    \
    if (unlikely(TRYST_TOO_MANY_REQUESTS()) && (also))                                             \
    return tryst_refuse_request()
/* A message came past the limit. It is kept, and the next progress call fails. */
extern bool tryst_too_many_unexpected;
int tryst_refuse_request(void);
[[noreturn]] void tryst_out_of_requests(void);

/* unreceived.c */
extern bool tryst_any_revoked;
/* Collective over the group, or else local: the bits to add to a new context id. */
int tryst_context_generation(struct MPIR_Comm *parent, struct MPIR_Group *group, int tag,
                             int *bits);
void tryst_drop_unreceived(struct MPIR_Comm *comm);
void tryst_empty_receive_queues(void);

/* partitioned.c, beside MPID_Psend_init and its kin */
void tryst_partitioned_start(struct MPIR_Request *request);
void tryst_partitioned_free(struct MPIR_Request *request);

/* ch3_windows.c, and netmod/mpich/window_memory.c */
void tryst_window_memory_install(void);
void *tryst_alloc_mem(MPI_Aint size, struct MPIR_Info *info);

/* nodes.c */
bool tryst_publish_node(void);
/* Collective: gives the VCs of the remote group their node ids. */
int tryst_learn_remote_nodes(struct MPIR_Comm *intercomm);
/* Collective: a number that all members on this node share, and no others. */
int tryst_node_color(struct MPIR_Comm *comm, int *color);
/* The node id of another job's process, by its lpid; -1 if unknown. */
int tryst_node_of_foreign(uint64_t lpid);
/* How many node ids there are. */
int tryst_known_nodes(void);

/* signature.c */
/* The whole elements in that many bytes. Leaves the bytes that are over. */
MPI_Count tryst_elements_in(MPI_Datatype type, MPI_Count *bytes);
MPI_Count tryst_bytes_of_elements(MPI_Datatype type, MPI_Count elements);

/* external32.c */
MPI_Aint tryst_external32_size(MPI_Datatype type);
/* Packs or unpacks the items, and advances the position in the stream. */
int tryst_external32_convert(void *items, MPI_Aint count, MPI_Datatype type, void *stream,
                             MPI_Aint *position, int packing);

/* dead_senders.c */
/* Fails if that rank, or for MPI_ANY_SOURCE one that might send, has died. */
int tryst_check_source(struct MPIR_Comm *comm, int source);
bool tryst_has_lost_member(struct MPIR_Comm *comm);
/* For one that has: polls until a request completes or this is true, and fails if neither comes. */
int tryst_wait_among_survivors(bool (*is_over)(void *context), void *context);
/* Waits for any completion, but not for ever if a member of the window has died. */
int tryst_window_wait(struct MPIR_Win *window);
/* For a rank that has been waiting for a while. */
void tryst_check_posted_receives(void);

#endif

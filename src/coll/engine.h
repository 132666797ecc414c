/* Runs collectives. An algorithm (algorithms.h) writes a call's plan (plan.h), and the engine takes
 * it through its steps as records arrive. So one plan serves a blocking, a nonblocking or a
 * persistent call. See docs/protocols.md. */
#ifndef TRYST_COLL_ENGINE_H
#define TRYST_COLL_ENGINE_H

#include <stdio.h>

#include "cells.h"
#include "datatype/reduction.h"
#include "hierarchy.h"
#include "memory.h"
#include "pt2pt/match.h"
#include "tryst/transport.h"

struct tryst_coll_call;
struct tryst_step;

enum tryst_coll_error {
    TRYST_COLL_SUCCESS,
    TRYST_COLL_DISAGREEMENT, /* on the call, or on a size */
    TRYST_COLL_GIVEN_UP,     /* a member has ended it without its part, for any of these causes */
    TRYST_COLL_DEAD_MEMBER,
    TRYST_COLL_REVOKED,
    TRYST_COLL_INTERRUPTED /* by the caller */
};

/* Another process. */
struct tryst_coll_peer {
    struct tryst_link *link;
    struct tryst_coll_buffer *buffer; /* its own, if it shares the node */
    size_t eager_max;
    bool is_distant; /* it does not share this rank's last cache */
};

/* The members of a communicator. */
struct tryst_coll_group {
    struct tryst_match_entry entry; /* by its context */
    struct tryst_coll_engine *engine;
    void *owner;
    unsigned size, rank;
    uint32_t calls[2]; /* made so far: [whether persistent] */
    bool is_revoked;
    bool spans_jobs; /* for the owner */
    struct tryst_hierarchy *hierarchies[TRYST_ORDERS];
};

struct tryst_coll_callbacks {
    /* NULL if it has died. */
    struct tryst_coll_peer *(*reach)(const struct tryst_coll_group *group, unsigned member);
    struct tryst_place (*locate)(const void *group, unsigned member);
    /* After records to a peer on another node. */
    void (*note_traffic)(struct tryst_coll_peer *peer);
    /* These two run a rendezvous, and end with tryst_coll_transfer_ended. The first sends the
     * header with the sender's number and the cookie. With no step, the second declines the data.
     */
    void (*send)(struct tryst_coll_peer *peer, struct tryst_step *step, struct tryst_buffer buffer,
                 struct tryst_wire_coll header);
    bool (*receive)(struct tryst_coll_peer *peer, struct tryst_step *step,
                    struct tryst_buffer buffer, uint32_t sender, const void *cookie,
                    size_t cookie_size);
    /* A call has ended, after tryst_coll_start had returned false. */
    void (*ended)(struct tryst_coll_call *call);
};

struct tryst_coll_engine {
    const struct tryst_coll_callbacks *callbacks;
    TAILQ_HEAD(, tryst_coll_call) ready; /* calls that may be able to go on */
    size_t ready_count, active_count;
    bool is_check_due;
    struct tryst_match_queue groups, calls;
    struct tryst_match_queue receives, early; /* steps that wait for records, and the reverse */
    size_t early_bytes;
    /* While a plan is written: how often it has named each member. */
    struct tryst_edge_count {
        uint64_t plan;
        uint32_t sends, receives;
    } *edge_counts;
    size_t edge_counts_size;
    uint64_t plans;
    struct tryst_coll_memory memory;
    struct tryst_cells cells;
};

struct tryst_coll_call {
    struct tryst_coll_engine *engine;
    struct tryst_coll_group *group;
    /* For a reduction, the caller sets these before the plan is written. */
    struct tryst_reduction reduction;
    bool commutes;
    bool calls_program; /* such a function is never run from a poll, nor by the progress thread */
    /* The plan: */
    bool is_persistent, ends_round;
    uint32_t signature; /* the same in all members */
    struct tryst_step *steps;
    struct tryst_edge *targets;
    uint32_t step_count, step_room, target_count, target_room;
    struct tryst_scratch *scratch;
    size_t scratch_size;
    /* Its run: */
    enum tryst_coll_error error; /* a persistent call keeps it */
    bool is_active, is_ready, is_advancing, is_registered, has_given_notice;
    bool used_cells, went_past_cache;
    uint32_t first_unfinished, round_end;
    unsigned cells_per_send; /* in this round; 0 until one is needed */
    unsigned transfers, checks;
    uint64_t starts;
    TAILQ_ENTRY(tryst_coll_call) readiness;
    struct tryst_match_entry entry; /* by its context and number */
};

void tryst_coll_open(struct tryst_coll_engine *engine, const struct tryst_coll_callbacks *callbacks,
                     struct tryst_coll_buffer *own_buffer);
/* After all groups and peers have been removed. */
void tryst_coll_close(struct tryst_coll_engine *engine);
void tryst_coll_remove_peer(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer);

struct tryst_coll_group *tryst_coll_add_group(struct tryst_coll_engine *engine, void *owner,
                                              uint32_t context, unsigned size, unsigned rank);
void tryst_coll_remove_group(struct tryst_coll_group *group);
/* Its calls fail, now and later. */
void tryst_coll_revoke(struct tryst_coll_group *group);

/* All members make their calls in one order; persistent ones may then start in any. */
void tryst_coll_call_init(struct tryst_coll_call *call, struct tryst_coll_group *group,
                          bool is_persistent);
void tryst_coll_call_free(struct tryst_coll_call *call);
/* Returns whether it has ended already. One that is not persistent may start again after a
 * success, as the next call of its group. */
bool tryst_coll_start(struct tryst_coll_call *call);
/* It ends when nothing uses its buffers any more. */
void tryst_coll_fail(struct tryst_coll_call *call, enum tryst_coll_error error);

/* Returns whether the record was sound. */
bool tryst_coll_take(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer,
                     const struct tryst_record *record);
void tryst_coll_transfer_ended(struct tryst_step *step, bool succeeded);
/* Outside any poll. Returns whether anything happened. */
bool tryst_coll_progress(struct tryst_coll_engine *engine, bool may_call_program);
/* A line for each member that some call waits for. */
void tryst_coll_describe(const struct tryst_coll_engine *engine, FILE *out, size_t lines_max);

static inline bool tryst_coll_has_work(const struct tryst_coll_engine *engine)
{
    return engine->ready_count || engine->is_check_due;
}

/* A few times a second: calls that wait will ask after their members. */
static inline void tryst_coll_tick(struct tryst_coll_engine *engine)
{
    engine->is_check_due = engine->active_count;
}

#endif

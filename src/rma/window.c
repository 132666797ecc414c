/* The life of windows and their members, and the sorting of the records that arrive. */
#include "window.h"

#include <stdlib.h>

#include "direct.h"
#include "message.h"
#include "origin.h"
#include "target.h"

/* A program may spin on calls that never wait. Members that send messages need answers sooner. */
enum { CALLS_PER_POLL = 128, CALLS_PER_POLL_IF_SERVED = 8 };

void tryst_windows_open(struct tryst_windows *set, const struct tryst_rma_callbacks *callbacks,
                        bool may_go_direct)
{
    *set = (struct tryst_windows){.callbacks = callbacks, .may_go_direct = may_go_direct};
    TAILQ_INIT(&set->active);
    STAILQ_INIT(&set->spare_messages);
    TAILQ_INIT(&set->orphans);
}

void tryst_windows_withdraw(struct tryst_windows *set)
{
    for (size_t number = 0; number < set->capacity; number++)
        if (set->by_number[number])
            tryst_window_destroy(set->by_number[number]);
}

void tryst_windows_close(struct tryst_windows *set)
{
    tryst_messages_free(set);
    free(set->by_number);
}

/* The lowest, so that ranks which make the same windows give them the same numbers. */
static uint32_t take_number(struct tryst_windows *set)
{
    while (set->first_free < set->capacity && set->by_number[set->first_free])
        set->first_free++;
    if (set->first_free == set->capacity) {
        size_t capacity = 2 * set->capacity + 1, width = sizeof(struct tryst_window *);
        struct tryst_window **grown = tryst_alloc_zeroed(capacity * width);
        tryst_copy_small(grown, set->by_number, set->capacity * width);
        free(set->by_number);
        set->by_number = grown;
        set->capacity = capacity;
    }
    return (uint32_t) set->first_free++;
}

struct tryst_window *tryst_window_create(struct tryst_windows *set, void *owner, unsigned ranks,
                                         unsigned rank, bool is_dynamic)
{
    struct tryst_window *window = tryst_alloc(sizeof *window);
    *window =
        (struct tryst_window){.members = tryst_alloc_zeroed(ranks * sizeof(struct tryst_member *)),
                              .ranks = ranks,
                              .rank = rank,
                              .is_dynamic = is_dynamic,
                              .set = set,
                              .owner = owner,
                              .number = take_number(set)};
    TAILQ_INIT(&window->pending);
    TAILQ_INIT(&window->lock_queue);
    STAILQ_INIT(&window->early);
    return set->by_number[window->number] = window;
}

void tryst_window_set_entries(struct tryst_window *window, struct tryst_window_entry *entries)
{
    window->entries = entries;
    window->has_equal_entries =
        !memcmp(entries, entries + 1, (window->ranks - 1) * sizeof *entries);
    if (window->has_equal_entries) {
        window->entries = memcpy(tryst_alloc(sizeof *entries), entries, sizeof *entries);
        free(entries);
    }
}

struct tryst_member *tryst_window_add_member(struct tryst_window *window, unsigned rank)
{
    struct tryst_member *member = tryst_alloc(sizeof *member);
    *member = (struct tryst_member){
        .window = window, .entry = tryst_window_entry_of(window, rank), .rank = rank};
    STAILQ_INIT(&member->requests);
    STAILQ_INIT(&member->unanswered);
    STAILQ_INIT(&member->replies);
    STAILQ_INIT(&member->leaving);
    STAILQ_INIT(&member->deferred);
    TAILQ_INIT(&member->pending);
    LIST_INSERT_HEAD(&window->known, member, of_window);
    return window->members[rank] = member;
}

void tryst_window_add_neighbour(struct tryst_window *window, unsigned rank,
                                struct tryst_window_control *control, bool is_mapped, char *base)
{
    struct tryst_member *member = tryst_window_add_member(window, rank);
    if (!control)
        control = window->private_control =
            memset(tryst_alloc_pages(sizeof *control), 0, sizeof *control);
    member->control = control;
    member->is_mapped = is_mapped;
    member->base = base;
    window->is_served |= !is_mapped;
    window->neighbours++;
}

static bool take(struct tryst_member *member, const struct tryst_wire_rma *head, const char *data,
                 size_t size)
{
    struct tryst_window *window = member->window;
    switch (head->verb) {
    case TRYST_RMA_REPLY:
        return tryst_origin_take_reply(member, head, data, size);
    case TRYST_RMA_POST:
        member->posts++;
        return true;
    case TRYST_RMA_BARRIER:
        window->arrivals[head->detail % TRYST_BARRIER_ROUNDS]++;
        return true;
    default:
        return tryst_target_take(member, head, data, size);
    }
}

void tryst_window_open(struct tryst_window *window)
{
    window->is_open = true;
    window->is_served |= window->neighbours < window->ranks;
    window->set->served += window->is_served;
    window->calls_per_poll = window->is_served ? CALLS_PER_POLL_IF_SERVED : CALLS_PER_POLL;
    for (struct tryst_deferred_record *record; (record = STAILQ_FIRST(&window->early));) {
        struct tryst_member *member = tryst_window_member(window, record->head.source);
        STAILQ_REMOVE_HEAD(&window->early, next);
        if (!tryst_member_reach(member) && !take(member, &record->head, record->data, record->size))
            tryst_member_reject(member);
        free(record);
    }
}

bool tryst_windows_take(struct tryst_windows *set, struct tryst_rma_peer *peer,
                        const struct tryst_record *record)
{
    struct tryst_wire_rma head;
    if (record->header_size != sizeof head)
        return false;
    memcpy(&head, record->header, sizeof head);
    struct tryst_window *window =
        head.window < set->capacity ? set->by_number[head.window] : nullptr;
    if (!window || head.source >= window->ranks || head.source == window->rank)
        return false;
    tryst_direct_note_record(peer);
    if (!window->is_open) {
        struct tryst_deferred_record *copy =
            tryst_record_copy(&head, record->data, record->data_size);
        STAILQ_INSERT_TAIL(&window->early, copy, next);
        return true;
    }
    struct tryst_member *member = tryst_window_member(window, head.source);
    return tryst_member_reach(member) ||
           (member->peer == peer && take(member, &head, record->data, record->data_size));
}

bool tryst_windows_serve(struct tryst_windows *set)
{
    set->worked = false;
    for (struct tryst_member *member = TAILQ_FIRST(&set->active), *next; member; member = next) {
        tryst_messages_write_replies(member); /* an unlock may wait for just that */
        tryst_target_resume(member);
        bool has_more = tryst_messages_advance(member) || !STAILQ_EMPTY(&member->deferred);
        next = TAILQ_NEXT(member, activity);
        tryst_member_set_active(member, has_more);
    }
    return set->worked;
}

void tryst_member_fail(struct tryst_member *member, int error)
{
    member->error = error;
    tryst_target_forget(member);
    tryst_messages_drop(member);
    if (member->peer)
        LIST_REMOVE(member, of_peer);
    member->peer = nullptr;
}

void tryst_rma_remove_peer(struct tryst_rma_peer *peer, int error)
{
    for (struct tryst_member *member; (member = LIST_FIRST(&peer->members));) {
        if (!error)
            tryst_fail("rank %u of the window has gone", member->rank);
        tryst_member_fail(member,
                          error ? error : tryst_window_error(member->window, TRYST_RMA_FAILED));
    }
}

void tryst_window_destroy(struct tryst_window *window)
{
    struct tryst_windows *set = window->set;
    TRYST_ASSERT(!window->messages);
    for (struct tryst_member *member = LIST_FIRST(&window->known), *next; member; member = next) {
        next = LIST_NEXT(member, of_window);
        tryst_member_fail(member, 0);
        free((void *) member->region.key);
        free(member);
    }
    for (struct tryst_deferred_record *record; (record = STAILQ_FIRST(&window->early));) {
        STAILQ_REMOVE_HEAD(&window->early, next);
        free(record);
    }
    tryst_direct_withdraw(window);
    tryst_attached_free(&window->attached);
    set->served -= window->is_open && window->is_served;
    set->by_number[window->number] = nullptr;
    set->first_free = tryst_min(set->first_free, window->number);
    free(window->private_control);
    free(window->started);
    free(window->entries);
    free(window->members);
    free(window);
}

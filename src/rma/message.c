#include "message.h"

#include <stdlib.h>

#include "tryst/counters.h"
#include "tryst/lmt.h"

enum { SPARE_MESSAGES_MAX = 256 };

/* What a target may have to keep until it grants a lock. */
constexpr size_t EARLY_BYTES_MAX = 64 * TRYST_KIB;
/* What it may have to keep of the old values that fetches have asked for. */
constexpr size_t FETCHING_BYTES_MAX = TRYST_MIB;
/* Per turn, so that what the peer sends meanwhile is taken in as well. */
constexpr size_t TURN_BYTES = 512 * TRYST_KIB;

int tryst_member_find_peer(struct tryst_member *member)
{
    const struct tryst_window *window = member->window;
    if (member->error)
        return member->error;
    member->peer = window->set->callbacks->reach(window, member->rank);
    if (!member->peer)
        return member->error = tryst_window_error(window, TRYST_RMA_FAILED);
    LIST_INSERT_HEAD(&member->peer->members, member, of_peer);
    return 0;
}

void tryst_member_set_active(struct tryst_member *member, bool is_active)
{
    struct tryst_windows *set = member->window->set;
    if (is_active && !member->is_active)
        TAILQ_INSERT_TAIL(&set->active, member, activity);
    else if (!is_active && member->is_active)
        TAILQ_REMOVE(&set->active, member, activity);
    member->is_active = is_active;
}

void tryst_member_reject(struct tryst_member *member)
{
    tryst_fatal("rank %u of a window sent a malformed packet. Give all ranks the same build.",
                member->rank);
}

struct tryst_rma_message *tryst_message_create(struct tryst_member *member,
                                               enum tryst_rma_verb verb)
{
    struct tryst_window *window = member->window;
    struct tryst_windows *set = window->set;
    struct tryst_rma_message *message = STAILQ_FIRST(&set->spare_messages);
    if (message) {
        STAILQ_REMOVE_HEAD(&set->spare_messages, next);
        set->spare_count--;
    } else {
        message = tryst_alloc(sizeof *message);
    }
    /* In parts: for the whole, compilers pick a string instruction that is slow to start. */
    message->member = member;
    message->head = (struct tryst_wire_rma){
        .verb = verb, .window = member->entry.number, .source = window->rank};
    message->payload = message->result = tryst_data_contiguous(nullptr, 0);
    memset(&message->unit, 0,
           offsetof(struct tryst_rma_message, number) - offsetof(struct tryst_rma_message, unit));
    window->messages++;
    return message;
}

char *tryst_message_make_room(struct tryst_rma_message *message, size_t size)
{
    char *room = message->few_bytes;
    if (size > sizeof message->few_bytes)
        room = message->bytes = tryst_alloc(size);
    message->payload = tryst_data_contiguous(room, size);
    return room;
}

void tryst_message_make_pending(struct tryst_rma_message *message, unsigned holds)
{
    struct tryst_member *member = message->member;
    struct tryst_window *window = member->window;
    message->awaited = (uint8_t) holds;
    message->number = ++window->last_message;
    TAILQ_INSERT_TAIL(&member->pending, message, of_member);
    TAILQ_INSERT_TAIL(&window->pending, message, of_window);
    window->pending_count++;
}

void tryst_message_conclude(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    struct tryst_window *window = member->window;
    const struct tryst_rma_callbacks *callbacks = window->set->callbacks;
    message->awaited = 0;
    TAILQ_REMOVE(&member->pending, message, of_member);
    TAILQ_REMOVE(&window->pending, message, of_window);
    window->pending_count--;
    if (message->holds_types && message->payload.type)
        callbacks->release_type(message->payload.type);
    if (message->holds_types && message->result.type)
        callbacks->release_type(message->result.type);
    if (message->request)
        callbacks->complete_request(message->request, message->error);
    else
        tryst_keep_first(&window->error, message->error);
    message->result = tryst_data_contiguous(nullptr, 0);
    message->holds_types = false;
    message->request = nullptr;
}

static void recycle(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    struct tryst_windows *set = member->window->set;
    member->window->messages--;
    member->accesses -= message->is_access;
    if (message->bytes)
        free(message->bytes);
    if (message->map)
        tryst_typemap_free(message->map);
    if (set->spare_count == SPARE_MESSAGES_MAX) {
        free(message);
        return;
    }
    STAILQ_INSERT_HEAD(&set->spare_messages, message, next);
    set->spare_count++;
}

bool tryst_message_release(struct tryst_rma_message *message, unsigned holds)
{
    message->holds &= (uint8_t) ~holds;
    bool is_pending = message->holds & message->awaited;
    if (message->awaited && !is_pending)
        tryst_message_conclude(message);
    if (!message->holds)
        recycle(message);
    return is_pending;
}

void tryst_message_offer(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    char cookie[TRYST_COOKIE_MAX];
    size_t size;
    message->result = message->payload;
    message->head.flags |= TRYST_RMA_RENDEZVOUS;
    message->head.detail = member->window->set->callbacks->send(
        member->peer, message, tryst_data_buffer(&message->result), cookie, &size);
    memcpy(tryst_message_make_room(message, size), cookie, size);
    message->unit = 0;
    message->holds |= TRYST_HOLD_RENDEZVOUS;
}

bool tryst_message_accept(struct tryst_rma_message *message, const struct tryst_wire_rma *head,
                          const char *cookie, size_t size)
{
    struct tryst_member *member = message->member;
    message->result.size = tryst_min(message->result.size, head->size);
    if (!member->window->set->callbacks->receive(
            member->peer, message, tryst_data_buffer(&message->result), head->detail, cookie, size))
        return false;
    tryst_counters.eager_gets += message->result.size > 0;
    message->holds |= TRYST_HOLD_RENDEZVOUS;
    return true;
}

void tryst_rma_transfer_ended(struct tryst_rma_message *message, bool succeeded)
{
    if (!succeeded)
        message->error = message->member->error;
    tryst_message_release(message, TRYST_HOLD_RENDEZVOUS);
}

static bool is_request(const struct tryst_rma_message *message)
{
    return message->head.verb < TRYST_RMA_REPLY;
}

static bool must_wait(const struct tryst_rma_message *message)
{
    const struct tryst_member *member = message->member;
    return is_request(message) && (member->posts < 0 || member->early_bytes >= EARLY_BYTES_MAX ||
                                   (message->head.verb == TRYST_RMA_FETCH &&
                                    member->fetching_bytes >= FETCHING_BYTES_MAX));
}

/* Returns how much of the payload goes with it. Past the payload, a fetch only reads. */
static size_t cut_piece(const struct tryst_rma_message *message, struct tryst_wire_rma *head)
{
    size_t sent = message->sent, with_data = message->payload.size;
    size_t left = (sent < with_data ? with_data : head->size) - sent;
    if (left > TRYST_RECORD_MIN) {
        size_t most = tryst_link_piece_size(message->member->peer->link, head->size);
        left = tryst_min(left, most - most % message->unit);
    }
    if (sent + left < head->size)
        head->flags &= (uint8_t) ~TRYST_RMA_CONFIRM;
    head->offset += sent;
    head->size = left;
    if (sent < with_data)
        return left;
    head->effect = TRYST_NO_OP;
    return 0;
}

static void fill(struct tryst_rma_message *message, char *room, size_t size)
{
    struct tryst_link *link = message->member->peer->link;
    if (size <= TRYST_KIB) {
        tryst_data_pack(&message->payload, message->sent, room, size);
        return;
    }
    struct tryst_buffer buffer = tryst_data_buffer(&message->payload);
    tryst_link_fill(link, room, &buffer, message->sent, size);
    message->must_leave |= !buffer.layout && tryst_link_borrows(link, size);
}

/* Returns whether all of it is written. */
static bool write_records(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    struct tryst_link *link = member->peer->link;
    for (size_t first = message->sent; message->sent - first < TURN_BYTES && !must_wait(message);) {
        struct tryst_wire_rma head = message->head;
        size_t size = message->unit ? cut_piece(message, &head) : message->payload.size;
        char *room = link->transport->claim(link, sizeof head, size);
        if (!room)
            break;
        if (size)
            fill(message, room, size);
        link->transport->publish(link, TRYST_RECORD_WINDOW, &head, sizeof head, size);
        member->window->set->worked = true;
        if (member->grants_awaited && is_request(message))
            member->early_bytes += sizeof head + size;
        if (head.verb == TRYST_RMA_FETCH)
            member->fetching_bytes += head.size;
        message->sent += head.size;
        if (message->sent == message->head.size)
            return true;
    }
    return false;
}

static bool finish_writing(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    const struct tryst_link *link = member->peer->link;
    if (message->must_leave && link->departed != link->published) {
        message->departure = link->published;
        message->holds |= TRYST_HOLD_LEAVING;
        STAILQ_INSERT_TAIL(&member->leaving, message, next);
        tryst_member_set_active(member, true);
    }
    return tryst_message_release(message, TRYST_HOLD_QUEUED);
}

static struct tryst_rma_queue *queue_of(const struct tryst_rma_message *message)
{
    return is_request(message) ? &message->member->requests : &message->member->replies;
}

void tryst_message_queue(struct tryst_rma_message *message)
{
    struct tryst_rma_queue *queue = queue_of(message);
    message->holds |= TRYST_HOLD_QUEUED;
    STAILQ_INSERT_TAIL(queue, message, next);
    tryst_member_set_active(message->member, true);
}

bool tryst_message_submit(struct tryst_rma_message *message, bool may_wait)
{
    struct tryst_member *member = message->member;
    struct tryst_link *link = member->peer->link;
    bool is_written = STAILQ_EMPTY(queue_of(message)) && write_records(message);
    if (link->transport->flush && may_wait)
        tryst_member_set_active(member, true);
    else
        tryst_link_flush(link);
    if (message->holds & TRYST_HOLD_UNANSWERED) {
        STAILQ_INSERT_TAIL(&member->unanswered, message, next_unanswered);
        member->window->unanswered_count++;
    }
    if (is_written)
        return finish_writing(message);
    tryst_message_queue(message);
    return message->awaited;
}

static void write_queue(struct tryst_rma_queue *queue)
{
    for (struct tryst_rma_message *message;
         (message = STAILQ_FIRST(queue)) && write_records(message);) {
        STAILQ_REMOVE_HEAD(queue, next);
        finish_writing(message);
    }
}

void tryst_messages_write_replies(struct tryst_member *member)
{
    write_queue(&member->replies);
}

bool tryst_messages_advance(struct tryst_member *member)
{
    struct tryst_link *link = member->peer->link;
    write_queue(&member->replies);
    write_queue(&member->requests);
    tryst_link_flush(link);
    for (struct tryst_rma_message *message;
         (message = STAILQ_FIRST(&member->leaving)) && message->departure <= link->departed;) {
        STAILQ_REMOVE_HEAD(&member->leaving, next);
        tryst_message_release(message, TRYST_HOLD_LEAVING);
        member->window->set->worked = true;
    }
    return !STAILQ_EMPTY(&member->replies) || !STAILQ_EMPTY(&member->requests) ||
           !STAILQ_EMPTY(&member->leaving);
}

static void drop(struct tryst_rma_message *message, unsigned holds)
{
    message->error = message->member->error;
    tryst_message_release(message, holds);
}

static void orphan_device_operations(struct tryst_member *member)
{
    struct tryst_window *window = member->window;
    for (struct tryst_rma_message *message = TAILQ_FIRST(&member->pending), *next; message;
         message = next) {
        next = TAILQ_NEXT(message, of_member);
        if (!(message->holds & TRYST_HOLD_DEVICE))
            continue;
        message->error = member->error;
        tryst_message_conclude(message);
        message->member = nullptr;
        window->messages--;
        TAILQ_INSERT_TAIL(&window->set->orphans, message, of_window);
    }
    window->operations -= member->operations;
    member->operations = 0;
}

void tryst_messages_drop(struct tryst_member *member)
{
    struct tryst_rma_message *message;
    STAILQ_CONCAT(&member->leaving, &member->replies);
    STAILQ_CONCAT(&member->leaving, &member->requests);
    while ((message = STAILQ_FIRST(&member->leaving))) {
        STAILQ_REMOVE_HEAD(&member->leaving, next);
        drop(message, TRYST_HOLD_QUEUED | TRYST_HOLD_LEAVING);
    }
    while ((message = STAILQ_FIRST(&member->unanswered))) {
        STAILQ_REMOVE_HEAD(&member->unanswered, next_unanswered);
        member->window->unanswered_count--;
        drop(message, TRYST_HOLD_UNANSWERED);
    }
    member->confirming_write = nullptr;
    orphan_device_operations(member);
    tryst_member_set_active(member, false);
}

void tryst_messages_free(struct tryst_windows *set)
{
    struct tryst_rma_message *message, *next;
    for (message = STAILQ_FIRST(&set->spare_messages); message; message = next) {
        next = STAILQ_NEXT(message, next);
        free(message);
    }
    for (message = TAILQ_FIRST(&set->orphans); message; message = next) {
        next = TAILQ_NEXT(message, of_window);
        free(message);
    }
}

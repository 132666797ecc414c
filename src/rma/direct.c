/* A neighbour that polls answers sooner than a system call returns, and one that computes does not.
 * So requests go as messages until one is late: it has waited about as long as cross-memory attach
 * would have taken. Attach then serves until that request is answered, and for as long again. */
#include "direct.h"

#include <stdlib.h>

#include "message.h"
#include "tryst/counters.h"
#include "tryst/memcheck.h"

enum { POLLS_PER_LOOK = 32 };

constexpr uint64_t CREDIT_MAX = TRYST_MILLISECOND;
/* Until one has been timed. */
constexpr uint64_t FIRST_CALL_COST = TRYST_MICROSECOND;
/* From this size on, a call's time is that of its bytes. */
constexpr size_t LONG_CALL = 16 * TRYST_KIB;

static struct tryst_memory *memory_of(const struct tryst_member *member)
{
    return member->peer->link->transport->memory;
}

static bool may_go_direct(const struct tryst_member *member)
{
    const struct tryst_link *link = member->peer->link;
    return member->window->set->may_go_direct && !member->window->is_dynamic &&
           !link->rma_refused && !link->halted;
}

static bool is_admitted(const struct tryst_member *member)
{
    return !member->grants_awaited && member->posts >= 0;
}

static bool is_plain(const struct tryst_rma_message *message)
{
    return (message->head.verb == TRYST_RMA_PUT || message->head.verb == TRYST_RMA_GET) &&
           !message->head.flags && !message->payload.items.map && !message->result.items.map;
}

static bool can_attach(const struct tryst_member *member)
{
    return memory_of(member)->style == TRYST_RMA_BY_CALLER && member->control &&
           may_go_direct(member) && is_admitted(member);
}

static enum tryst_status start(struct tryst_rma_message *message, uint64_t address, size_t offset,
                               size_t size, void (*done)(struct tryst_rma *rma, bool succeeded))
{
    struct tryst_member *member = message->member;
    struct tryst_memory *memory = memory_of(member);
    bool is_put = message->head.verb == TRYST_RMA_PUT;
    message->rma = (struct tryst_rma){
        .access = is_put ? TRYST_WRITE : TRYST_READ,
        .confirm = true,
        .local = (is_put ? message->payload : message->result).items.base + offset,
        .remote = address + message->head.displacement + offset,
        .size = size,
        .key = member->region.key,
        .key_size = member->region.key_size,
        .done = done};
    return memory->start(memory, member->peer->link, &message->rma);
}

static void count(const struct tryst_rma_message *message)
{
    tryst_counters.direct_operations++;
    if (message->head.verb == TRYST_RMA_PUT) {
        tryst_counters.rma_write_bytes += message->head.size;
    } else {
        tryst_counters.rma_read_bytes += message->head.size;
        tryst_note_written_by_peer(message->result.items.base, message->head.size);
    }
}

static void learn_cost(struct tryst_rma_peer *peer, uint64_t time, size_t size)
{
    peer->attach_credit -= tryst_min(peer->attach_credit, time);
    if (size >= LONG_CALL)
        peer->byte_cost = (float) time / (float) size;
    else
        peer->call_cost = peer->call_cost ? tryst_min(peer->call_cost, time) : time;
}

static bool attach(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    size_t size = message->head.size, most = memory_of(member)->rma_max;
    uint64_t began = tryst_now();
    for (size_t done = 0; done < size; done += most)
        if (start(message, member->control->base, done, tryst_min(most, size - done), nullptr) !=
            TRYST_DONE)
            return false;
    learn_cost(member->peer, tryst_now() - began, size);
    count(message);
    return true;
}

void tryst_direct_note_late_record(struct tryst_rma_peer *peer)
{
    peer->attach_credit = tryst_min(tryst_now() - peer->late_since, CREDIT_MAX);
    peer->late_since = 0;
}

static uint64_t attach_time(const struct tryst_rma_peer *peer, size_t size)
{
    return (peer->call_cost ? peer->call_cost : FIRST_CALL_COST) +
           (uint64_t) (peer->byte_cost * (float) size);
}

/* A write's reply follows its data. A get's only has to begin, but both cores then move its data,
 * which is worth a short wait. */
static uint64_t patience_for(const struct tryst_rma_message *oldest)
{
    const struct tryst_member *member = oldest->member;
    size_t read = oldest->head.verb == TRYST_RMA_GET ? oldest->head.size : 0;
    return attach_time(member->peer, 2 * member->unconfirmed_bytes + read / 4);
}

/* The target still answers. A rendezvous for that would keep its MPI_Win_wait until this rank
 * polls.
 */
static bool may_take_over(const struct tryst_rma_message *message)
{
    const struct tryst_member *member = message->member;
    return message->awaited && message->head.verb == TRYST_RMA_GET && is_plain(message) &&
           (member->window->access != TRYST_START_EPOCH ||
            message->head.size < member->peer->rendezvous_min);
}

void tryst_direct_watch(struct tryst_silence *silence, const struct tryst_rma_message *oldest)
{
    struct tryst_member *member = oldest->member;
    struct tryst_rma_peer *peer = member->peer;
    if (++silence->polls % POLLS_PER_LOOK || STAILQ_EMPTY(&member->unanswered) ||
        (oldest->holds & TRYST_HOLD_RENDEZVOUS && oldest->head.verb == TRYST_RMA_GET) ||
        !can_attach(member))
        return;
    uint64_t now = tryst_now();
    if (silence->member != member || silence->records != peer->records) {
        *silence = (struct tryst_silence){0, peer->records, now, member};
        return;
    }
    if (now - silence->since < patience_for(oldest))
        return;
    peer->late_since = peer->late_since ? peer->late_since : silence->since;
    silence->since = now;
    struct tryst_rma_message *message;
    STAILQ_FOREACH (message, &member->unanswered, next_unanswered)
        if (may_take_over(message) && attach(message))
            tryst_message_conclude(message);
}

static void operation_ended(struct tryst_rma *rma, bool succeeded)
{
    struct tryst_rma_message *message = TRYST_CONTAINER(rma, struct tryst_rma_message, rma);
    struct tryst_member *member = message->member;
    if (!member)
        return;
    member->operations--;
    member->peer->operations--;
    member->window->operations--;
    if (succeeded) {
        count(message);
    } else {
        tryst_fail("the network could not reach rank %u of a window. Check the network, and "
                   "whether that rank has died",
                   member->rank);
        message->error = tryst_window_error(member->window, TRYST_RMA_FAILED);
    }
    tryst_message_release(message, TRYST_HOLD_DEVICE);
}

static void ask_for_region(struct tryst_member *member)
{
    struct tryst_rma_message *message = tryst_message_create(member, TRYST_RMA_REGION);
    member->region_state = TRYST_REGION_ASKED;
    message->holds = TRYST_HOLD_UNANSWERED;
    tryst_message_submit(message, true);
}

static bool start_on_device(struct tryst_rma_message *message)
{
    struct tryst_member *member = message->member;
    if (member->region_state == TRYST_REGION_UNKNOWN)
        ask_for_region(member);
    if (member->region_state != TRYST_REGION_KNOWN || !is_admitted(member) ||
        message->head.size > memory_of(member)->rma_max)
        return false;
    enum tryst_status status =
        start(message, member->region.address, 0, message->head.size, operation_ended);
    if (status == TRYST_DONE)
        count(message);
    if (status != TRYST_STARTED)
        return status == TRYST_DONE;
    member->window->set->callbacks->note_traffic(member->peer);
    message->holds = TRYST_HOLD_DEVICE;
    member->operations++;
    member->peer->operations++;
    member->window->operations++;
    return true;
}

bool tryst_direct_start(struct tryst_rma_message *message)
{
    const struct tryst_member *member = message->member;
    if (memory_of(member)->style == TRYST_RMA_OFFLOADED)
        return is_plain(message) && may_go_direct(member) && start_on_device(message);
    const struct tryst_rma_peer *peer = member->peer;
    return (peer->late_since || peer->attach_credit >= attach_time(peer, message->head.size)) &&
           is_plain(message) && can_attach(member) && attach(message);
}

/* Without a key, the origin goes on with messages. */
void tryst_direct_describe(struct tryst_rma_message *reply)
{
    struct tryst_window *window = reply->member->window;
    const struct tryst_member *self = tryst_window_self(window);
    struct tryst_memory *memory = memory_of(reply->member);
    if (!window->registry && memory->style == TRYST_RMA_OFFLOADED &&
        memory->expose(memory, self->base, self->entry.size, TRYST_READ | TRYST_WRITE,
                       &window->region)) {
        window->registry = memory;
        tryst_counters.regions_exposed++;
    }
    if (window->registry && window->region.key_size <= TRYST_RECORD_MIN) {
        reply->head.displacement = window->region.address;
        reply->payload = tryst_data_contiguous(window->region.key, window->region.key_size);
    }
}

void tryst_direct_learn(struct tryst_member *member, const struct tryst_wire_rma *head,
                        const char *key, size_t size)
{
    if (!size)
        return;
    member->region = (struct tryst_region){.address = head->displacement,
                                           .key = memcpy(tryst_alloc(size), key, size),
                                           .key_size = size};
    member->region_state = TRYST_REGION_KNOWN;
}

void tryst_direct_withdraw(struct tryst_window *window)
{
    if (!window->registry)
        return;
    window->registry->withdraw(window->registry, &window->region);
    tryst_counters.regions_withdrawn++;
}

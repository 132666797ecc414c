/* A send. Within a node its pieces go through cells. Short ones, and those between nodes, go in the
 * records themselves, and what is above the eager limit goes by rendezvous. A send that finds all
 * cells held by others takes those ways too, so no call waits for another. */
#include "step.h"
#include "tryst/counters.h"

/* Smaller pieces are a few cache lines, which all methods move at once. */
constexpr size_t CHOICE_MIN = TRYST_KIB;
constexpr size_t PIECE_MIN = 16 * TRYST_KIB;

enum {
    CELLS_PER_ROUND = 60,
    CELLS_PER_SEND_MIN = 2,
    CELLS_PER_SEND_MAX = 16 /* more fall out of the cores' own caches */
};

static struct tryst_edge target_of(const struct tryst_step *step, unsigned index)
{
    return step->call->targets[step->send.first_target + index];
}

static inline struct tryst_coll_peer *reach(const struct tryst_step *step, unsigned index)
{
    const struct tryst_coll_call *call = step->call;
    return call->engine->callbacks->reach(call->group, target_of(step, index).member);
}

static inline struct tryst_envelope envelope_for(const struct tryst_step *step, unsigned index)
{
    return tryst_coll_envelope(
        step->call, (struct tryst_edge){step->call->group->rank, target_of(step, index).lane});
}

static struct tryst_wire_coll header_for(const struct tryst_step *step, unsigned index,
                                         enum tryst_coll_verb verb)
{
    return (struct tryst_wire_coll){.envelope = envelope_for(step, index),
                                    .signature = step->call->signature,
                                    .size = step->data.size,
                                    .offset = step->state.moved,
                                    .verb = verb};
}

void tryst_pass_flush(struct tryst_coll_engine *engine, struct tryst_pass *pass)
{
    tryst_link_flush(pass->unflushed->link);
    engine->callbacks->note_traffic(pass->unflushed);
    pass->unflushed = nullptr;
}

static bool write_piece(struct tryst_step *step, struct tryst_coll_peer *peer,
                        struct tryst_pass *pass)
{
    struct tryst_cells *cells = &step->call->engine->cells;
    struct tryst_link *link = peer->link;
    size_t size = step->send.piece_size;
    int cell = step->send.cell;
    struct tryst_wire_coll header = header_for(step, step->state.next_target, TRYST_COLL_DATA);
    size_t header_size =
        size == step->data.size && cell == TRYST_NO_CELL ? TRYST_SHORT_COLL_HEADER : sizeof header;
    if (cell != TRYST_NO_CELL) {
        header.cell = (uint8_t) cell;
        header.reader = step->state.next_target;
        header.is_timed = !header.reader && cells->uses[cell].timed_for;
        header.detail = (uint32_t) size;
        header.verb =
            cells->uses[cell].method == TRYST_STORE_IN_RECORD ? TRYST_COLL_SAMPLE : TRYST_COLL_CELL;
        size = header.verb == TRYST_COLL_CELL ? 0 : size;
    }
    if (pass->unflushed && pass->unflushed != peer)
        tryst_pass_flush(step->call->engine, pass);
    void *room = link->transport->claim(link, header_size, size);
    if (!room)
        return false;
    if (header.verb == TRYST_COLL_SAMPLE) {
        tryst_cells_store(cells, cell, room, &step->data, step->state.moved);
    } else if (size) {
        struct tryst_buffer buffer = tryst_data_buffer(&step->data);
        tryst_link_fill(link, room, &buffer, step->state.moved, size);
    }
    link->transport->publish(link, TRYST_RECORD_COLLECTIVE, &header, header_size, size);
    if (!link->transport->shared_memory) {
        pass->unflushed = peer;
        step->send.leaving = link->published;
    }
    return true;
}

static void begin_rendezvous(struct tryst_step *step)
{
    struct tryst_coll_call *call = step->call;
    step->state.is_by_rendezvous = true;
    for (unsigned index = 0; index < step->send.target_count; index++) {
        struct tryst_coll_peer *peer = reach(step, index);
        if (!peer) {
            tryst_coll_fail(call, TRYST_COLL_DEAD_MEMBER);
            return;
        }
        step->state.transfers++;
        call->transfers++;
        call->engine->callbacks->send(peer, step, tryst_data_rest(&step->data, step->state.moved),
                                      header_for(step, index, TRYST_COLL_RENDEZVOUS));
    }
}

static unsigned cells_per_send(struct tryst_coll_call *call)
{
    if (call->cells_per_send)
        return call->cells_per_send;
    size_t sends = 0;
    for (uint32_t index = call->first_unfinished; index < call->round_end; index++)
        sends += call->steps[index].kind == TRYST_STEP_SEND;
    size_t share = CELLS_PER_ROUND / tryst_max(sends, 1);
    return call->cells_per_send =
               (unsigned) tryst_min(tryst_max(share, CELLS_PER_SEND_MIN), CELLS_PER_SEND_MAX);
}

static void use_cell(struct tryst_step *step, const struct tryst_coll_peer *peer)
{
    struct tryst_coll_call *call = step->call;
    struct tryst_cells *cells = &call->engine->cells;
    size_t size = step->send.piece_size;
    /* With many readers, their rings would fall out of the cache. */
    bool fits_record = cells_per_send(call) == CELLS_PER_SEND_MAX && step->send.target_count == 1 &&
                       size == step->data.size && size <= peer->link->record_max;
    int cell = step->send.cell =
        tryst_cells_choose(cells, step->send.cell, &cells->choices[peer->is_distant], size,
                           step->send.target_count, fits_record);
    if (cell == TRYST_NO_CELL || cells->uses[cell].method == TRYST_STORE_IN_RECORD)
        return;
    tryst_cells_store(cells, cell, cells->buffer->cells[cell].data, &step->data, step->state.moved);
    call->used_cells = true;
    call->went_past_cache |= cells->uses[cell].method == TRYST_STORE_PAST_CACHE;
}

/* Several pieces let a reader start while the writer goes on. */
static size_t cell_piece_size(size_t size)
{
    return tryst_min(TRYST_COLL_CELL_SIZE,
                     tryst_max(PIECE_MIN, tryst_round_up(size / 4, TRYST_KIB)));
}

enum readiness { PREPARED, WAITING, BLOCKED, BY_RENDEZVOUS };

/* `peer` is the first target. */
static enum readiness prepare_piece(struct tryst_step *step, struct tryst_coll_peer *peer)
{
    struct tryst_coll_call *call = step->call;
    size_t size = step->data.size, moved = step->state.moved, allowed = tryst_step_allowance(step);
    if (peer->buffer) {
        step->send.piece_size = tryst_min(size - moved, cells_per_send(call) < CELLS_PER_SEND_MAX
                                                            ? TRYST_COLL_CELL_SIZE
                                                            : cell_piece_size(size));
        if (moved + step->send.piece_size > allowed)
            return WAITING;
        step->send.cell =
            tryst_cells_take(&call->engine->cells, step, &step->send.cells, cells_per_send(call));
        if (step->send.cell != TRYST_NO_CELL) {
            use_cell(step, peer);
            return PREPARED;
        }
        if (step->send.cells)
            return BLOCKED;
    }
    if (size - moved > peer->eager_max)
        return allowed == SIZE_MAX ? BY_RENDEZVOUS : WAITING;
    step->send.piece_size =
        tryst_min(size - moved, tryst_link_piece_size(peer->link, size) & ~(TRYST_LINE - 1));
    return moved + step->send.piece_size > allowed ? WAITING : PREPARED;
}

/* Returns whether there is one to write. */
static inline bool begin_piece(struct tryst_step *step, struct tryst_coll_peer *peer,
                               struct tryst_pass *pass)
{
    enum readiness readiness;
    if (!step->state.has_begun)
        step->send.cells = step->send.leaving = 0;
    step->send.cell = TRYST_NO_CELL;
    step->send.piece_size = step->data.size;
    if (step->data.size <= CHOICE_MIN)
        readiness = tryst_step_allowance(step) == SIZE_MAX ? PREPARED : WAITING;
    else
        readiness = prepare_piece(step, peer);
    pass->is_blocked |= readiness == BLOCKED;
    if (readiness == WAITING || readiness == BLOCKED)
        return false;
    if (!step->state.has_begun && !peer->link->transport->shared_memory) {
        tryst_counters.collective_messages++;
        tryst_counters.collective_bytes += step->data.size;
    }
    pass->has_moved = step->state.has_begun = true;
    step->state.is_staged = readiness == PREPARED;
    if (readiness == BY_RENDEZVOUS)
        begin_rendezvous(step);
    return readiness == PREPARED;
}

static inline void send_pieces(struct tryst_step *step, struct tryst_pass *pass)
{
    struct tryst_step_state *state = &step->state;
    while (state->is_staged || tryst_step_has_more(step)) {
        struct tryst_coll_peer *peer = reach(step, state->next_target);
        if (!peer) {
            tryst_coll_fail(step->call, TRYST_COLL_DEAD_MEMBER);
            return;
        }
        if (!state->is_staged && !begin_piece(step, peer, pass))
            return;
        if (!write_piece(step, peer, pass)) {
            pass->is_blocked = true;
            return;
        }
        pass->has_moved = true;
        if (++state->next_target < step->send.target_count)
            continue;
        state->next_target = 0;
        state->is_staged = false;
        state->moved += step->send.piece_size;
        if (!step->send.leaving)
            state->done = state->moved;
    }
}

bool tryst_step_is_leaving(const struct tryst_step *step)
{
    if (!step->state.has_begun || !step->send.leaving)
        return false;
    const struct tryst_coll_peer *peer = reach(step, 0);
    return peer && peer->link->departed < step->send.leaving;
}

void tryst_step_stop_sending(struct tryst_step *step)
{
    if (step->state.is_staged && step->send.cell != TRYST_NO_CELL)
        for (unsigned reader = step->state.next_target; reader < step->send.target_count; reader++)
            tryst_cell_release(&step->call->engine->cells.buffer->cells[step->send.cell], reader);
    step->state.is_staged = false;
}

/* Records for one peer share a frame, and so a system call. */
static bool is_followed_alike(const struct tryst_step *step)
{
    const struct tryst_step *next = step + 1;
    return next < &step->call->steps[step->call->round_end] && next->kind == TRYST_STEP_SEND &&
           target_of(next, 0).member == target_of(step, 0).member;
}

[[gnu::noinline]] static void send_anything(struct tryst_step *step, struct tryst_pass *pass)
{
    struct tryst_step_state *state = &step->state;
    send_pieces(step, pass);
    if (pass->unflushed && !is_followed_alike(step))
        tryst_pass_flush(step->call->engine, pass);
    if (state->is_staged || tryst_step_has_more(step) || state->transfers)
        return;
    if (tryst_step_is_leaving(step))
        pass->is_blocked = true;
    else
        state->is_finished = tryst_step_allowance(step) == SIZE_MAX;
}

/* The commonest case, in the fewest steps. What it leaves, send_anything takes up at that target.
 */
static inline bool send_short_in_node(struct tryst_step *step)
{
    const struct tryst_coll_call *call = step->call;
    for (unsigned index = step->state.next_target; index < step->send.target_count; index++) {
        const struct tryst_coll_peer *peer = reach(step, index);
        struct tryst_envelope envelope = envelope_for(step, index);
        uint64_t header[] = {tryst_word_with((uint32_t) envelope.tag, (uint32_t) envelope.source),
                             tryst_word_with(envelope.context, call->signature)};
        static_assert(sizeof header == TRYST_SHORT_COLL_HEADER, "it starts a tryst_wire_coll");
        if (!peer || !peer->buffer ||
            !peer->link->transport->write(peer->link, TRYST_RECORD_COLLECTIVE, header,
                                          sizeof header, step->data.items.base, step->data.size)) {
            step->state.next_target = (uint8_t) index;
            return false;
        }
    }
    return true;
}

void tryst_step_send(struct tryst_step *step, struct tryst_pass *pass)
{
    if (step->data.size <= CHOICE_MIN && !step->data.items.map && !step->state.has_begun &&
        tryst_step_allowance(step) == SIZE_MAX && send_short_in_node(step))
        step->state.is_finished = true;
    else
        send_anything(step, pass);
}

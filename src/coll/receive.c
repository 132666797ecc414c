/* A receive, and the records that come before it can take them. Data is combined straight from the
 * record or the cell where it can be; otherwise it is staged. */
#include "step.h"

struct piece {
    struct tryst_wire_coll header;
    struct tryst_coll_peer *peer; /* NULL once it has been removed */
    struct tryst_coll_cell *cell;
    const char *data; /* or the cookie of a rendezvous */
    size_t size;
    uint64_t work; /* on a timed one, so far */
};

struct early_piece {
    struct tryst_match_entry entry;
    struct piece piece;
    alignas(max_align_t) char bytes[];
};

static inline void combine(const struct tryst_step *step, const char *incoming, size_t offset,
                           size_t size)
{
    const struct tryst_reduction *reduction = &step->call->reduction;
    const char *own = step->operand + offset;
    bool is_left = step->side == TRYST_ON_THE_LEFT;
    reduction->combine(reduction, is_left ? incoming : own, is_left ? own : incoming,
                       step->data.items.base + offset, size);
}

/* Pieces end at cache lines. */
static inline bool takes_pieces(const struct tryst_step *step)
{
    const struct tryst_coll_call *call = step->call;
    size_t unit = call->reduction.element_size;
    return step->side == TRYST_ALONE ||
           (!call->calls_program && unit <= TRYST_LINE && !(unit & (unit - 1)));
}

static void take_stage(struct tryst_step *step, size_t size)
{
    step->stage = tryst_coll_memory_take(&step->call->engine->memory, size);
    step->stage_size = size;
}

static void begin_staging(struct tryst_step *step)
{
    bool result_is_free = step->operand != step->data.items.base && step->side != TRYST_ALONE &&
                          tryst_step_allowance(step) == SIZE_MAX;
    if (!result_is_free)
        take_stage(step, step->data.size);
    step->incoming = result_is_free ? step->data.items.base : step->stage;
    step->state.is_staged = true;
}

/* A rendezvous cuts its data anywhere, so the start of an element may have to wait in the stage. */
static void combine_arriving(struct tryst_buffer *buffer, size_t offset, const void *from,
                             size_t size)
{
    const struct tryst_step *step = buffer->state;
    const char *bytes = from;
    size_t unit = step->call->reduction.element_size;
    for (size_t at = buffer->first + offset, end = at + size, part; at < end;
         at += part, bytes += part) {
        if (at % unit == 0 && end - at >= unit) {
            part = (end - at) / unit * unit;
            combine(step, bytes, at, part);
            continue;
        }
        part = tryst_min(unit - at % unit, end - at);
        memcpy(step->stage + at % unit, bytes, part);
        if ((at + part) % unit == 0)
            combine(step, step->stage, at + part - unit, unit);
    }
}

/* Over sockets the processor copies the data anyway, so it is combined while it is in the cache. */
static struct tryst_buffer destination_of(struct tryst_step *step,
                                          const struct tryst_coll_peer *peer)
{
    static const struct tryst_layout combining = {.unpack = combine_arriving};
    size_t moved = step->state.moved, rest = step->data.size - moved;
    bool is_free = !step->state.is_staged && tryst_step_allowance(step) == SIZE_MAX;
    if (is_free && step->side == TRYST_ALONE)
        return tryst_data_rest(&step->data, moved);
    if (is_free && takes_pieces(step) && peer && peer->link->transport->costly_flush) {
        take_stage(step, TRYST_LINE);
        return (struct tryst_buffer){
            .layout = &combining, .size = rest, .state = step, .first = moved, .block_size = 1};
    }
    if (!step->state.is_staged)
        begin_staging(step);
    return tryst_buffer_contiguous(step->incoming + moved, rest);
}

static void begin_rendezvous(struct tryst_step *step, const struct piece *piece)
{
    struct tryst_coll_call *call = step->call;
    struct tryst_buffer buffer = destination_of(step, piece->peer);
    step->state.is_by_rendezvous = true;
    if (piece->peer &&
        call->engine->callbacks->receive(piece->peer, step, buffer, piece->header.detail,
                                         piece->data, piece->size)) {
        step->state.transfers++;
        call->transfers++;
    } else {
        tryst_coll_fail(call, TRYST_COLL_DEAD_MEMBER);
    }
}

static void release_cell(const struct piece *piece)
{
    tryst_cell_release(piece->cell, piece->header.reader);
    if (piece->peer)
        piece->peer->link->transport->wake(piece->peer->link);
}

static void decline(struct tryst_coll_engine *engine, const struct piece *piece)
{
    if (piece->cell)
        release_cell(piece);
    else if (piece->header.verb == TRYST_COLL_RENDEZVOUS && piece->peer)
        engine->callbacks->receive(piece->peer, nullptr, tryst_buffer_contiguous(nullptr, 0),
                                   piece->header.detail, piece->data, piece->size);
}

static inline void use(struct tryst_step *step, const struct piece *piece)
{
    struct tryst_step_state *state = &step->state;
    if (state->is_staged)
        memcpy((char *) step->incoming + state->moved, piece->data, piece->size);
    else if (step->side != TRYST_ALONE)
        combine(step, piece->data, state->moved, piece->size);
    else if (step->data.items.map)
        tryst_data_unpack(&step->data, state->moved, piece->data, piece->size);
    else
        tryst_copy_small(step->data.items.base + state->moved, piece->data, piece->size);
    state->moved += piece->size;
    if (!state->is_staged)
        state->done = state->moved;
}

[[gnu::noinline]] static void use_cell(struct tryst_step *step, const struct piece *piece)
{
    if (piece->size == TRYST_COLL_CELL_SIZE || piece->size < step->data.size)
        tryst_cells_populate(&step->call->engine->cells);
    uint64_t start = piece->header.is_timed ? tryst_now() : 0;
    tryst_prefetch_for_writing(piece->cell);
    use(step, piece);
    if (piece->header.is_timed)
        piece->cell->work = piece->work + tryst_now() - start;
    release_cell(piece);
}

static inline bool fits(const struct tryst_step *step, const struct piece *piece)
{
    const struct tryst_wire_coll *header = &piece->header;
    return header->signature == step->call->signature && header->size == step->data.size &&
           header->offset == step->state.moved;
}

/* Returns whether it is done with the piece. */
[[gnu::always_inline]] static inline bool take(struct tryst_step *step, const struct piece *piece)
{
    struct tryst_coll_call *call = step->call;
    if (piece->header.verb == TRYST_COLL_OVER) {
        if (piece->header.offset == call->starts)
            tryst_coll_fail(call, TRYST_COLL_GIVEN_UP);
        return true;
    }
    if (!fits(step, piece) || call->error) {
        decline(call->engine, piece);
        tryst_coll_fail(call, TRYST_COLL_DISAGREEMENT);
        return true;
    }
    if (piece->header.verb == TRYST_COLL_RENDEZVOUS) {
        begin_rendezvous(step, piece);
    } else {
        if (!step->state.is_staged && !takes_pieces(step))
            begin_staging(step);
        if (!step->state.is_staged && step->state.moved + piece->size > tryst_step_allowance(step))
            return false;
        if (piece->cell)
            use_cell(step, piece);
        else
            use(step, piece);
    }
    step->state.has_begun = true;
    if (!tryst_step_has_more(step))
        tryst_step_unpost(step);
    return true;
}

static size_t size_of_early(const struct piece *piece)
{
    return sizeof(struct early_piece) + (piece->header.verb == TRYST_COLL_CELL ? 0 : piece->size);
}

static void keep_early(struct tryst_coll_engine *engine, const struct piece *piece)
{
    struct early_piece *early = tryst_coll_memory_take(&engine->memory, size_of_early(piece));
    engine->early_bytes += size_of_early(piece);
    early->piece = *piece;
    if (piece->header.verb != TRYST_COLL_CELL) {
        uint64_t start = piece->header.is_timed ? tryst_now() : 0;
        tryst_copy_small(early->bytes, piece->data, piece->size);
        if (piece->header.is_timed)
            early->piece.work = tryst_now() - start;
        early->piece.data = early->bytes;
    }
    tryst_match_add(&engine->early, &early->entry, piece->header.envelope);
}

static struct early_piece *find_early(struct tryst_coll_engine *engine,
                                      struct tryst_envelope pattern)
{
    static_assert(offsetof(struct early_piece, entry) == 0, "NULL stays NULL");
    return (struct early_piece *) tryst_match_find_message(&engine->early, pattern);
}

static void free_early(struct tryst_coll_engine *engine, struct early_piece *early)
{
    tryst_match_remove(&engine->early, &early->entry);
    engine->early_bytes -= size_of_early(&early->piece);
    tryst_coll_memory_give(&engine->memory, early, size_of_early(&early->piece));
}

bool tryst_coll_drop_early(struct tryst_coll_engine *engine, struct tryst_envelope pattern)
{
    bool had_data = false;
    for (struct early_piece *early; (early = find_early(engine, pattern));) {
        had_data |= early->piece.header.verb != TRYST_COLL_OVER;
        decline(engine, &early->piece);
        free_early(engine, early);
    }
    return had_data;
}

void tryst_coll_disown_early(struct tryst_coll_engine *engine, const struct tryst_coll_peer *peer)
{
    struct tryst_match_entry *entry;
    TAILQ_FOREACH (entry, &engine->early.entries, order)
        if (((struct early_piece *) entry)->piece.peer == peer)
            ((struct early_piece *) entry)->piece.peer = nullptr;
}

static bool read_long_header(struct piece *piece, const struct tryst_record *record)
{
    struct tryst_wire_coll *header = &piece->header;
    if (record->header_size != sizeof *header)
        return false;
    memcpy(header, record->header, sizeof *header);
    if (header->verb == TRYST_COLL_SAMPLE || header->verb == TRYST_COLL_CELL) {
        if (!piece->peer->buffer || header->cell >= TRYST_COLL_CELLS ||
            header->reader >= TRYST_COLL_READERS_MAX || header->detail > TRYST_COLL_CELL_SIZE)
            return false;
        piece->cell = &piece->peer->buffer->cells[header->cell];
    }
    if (header->verb == TRYST_COLL_CELL) {
        piece->data = piece->cell->data;
        piece->size = header->detail;
    }
    return header->verb > TRYST_COLL_CELL
               ? header->verb <= TRYST_COLL_OVER
               : header->offset <= header->size && piece->size <= header->size - header->offset;
}

[[gnu::noinline]] static bool take_anything(struct tryst_coll_engine *engine,
                                            struct tryst_coll_peer *peer,
                                            const struct tryst_record *record)
{
    struct piece piece = {.header.size = record->data_size,
                          .peer = peer,
                          .data = record->data,
                          .size = record->data_size};
    if (record->header_size == TRYST_SHORT_COLL_HEADER)
        memcpy(&piece.header, record->header, TRYST_SHORT_COLL_HEADER);
    else if (!read_long_header(&piece, record))
        return false;
    if ((piece.header.envelope.tag | piece.header.envelope.source) < 0)
        return false;
    if (piece.header.verb == TRYST_COLL_QUERY) {
        tryst_coll_answer(engine, peer, piece.header);
        return true;
    }
    struct tryst_match_entry *entry =
        tryst_match_find_receive(&engine->receives, piece.header.envelope);
    if (entry) {
        struct tryst_step *step = TRYST_CONTAINER(entry, struct tryst_step, entry);
        tryst_coll_make_ready(step->call);
        if (step->state.is_up_to_date && take(step, &piece))
            return true;
        step->state.is_up_to_date = false;
    } else if (tryst_coll_is_over(engine, &piece.header)) {
        decline(engine, &piece);
        return true;
    }
    keep_early(engine, &piece);
    return true;
}

/* The commonest case, in the fewest steps: all the data, for the step that has waited longest. */
bool tryst_coll_take(struct tryst_coll_engine *engine, struct tryst_coll_peer *peer,
                     const struct tryst_record *record)
{
    struct tryst_match_entry *entry = TAILQ_FIRST(&engine->receives.entries);
    if (!entry || record->header_size != TRYST_SHORT_COLL_HEADER ||
        memcmp(record->header, &entry->envelope, sizeof entry->envelope) != 0)
        return take_anything(engine, peer, record);
    struct tryst_step *step = TRYST_CONTAINER(entry, struct tryst_step, entry);
    struct tryst_coll_call *call = step->call;
    if (memcmp((const char *) record->header + offsetof(struct tryst_wire_coll, signature),
               &call->signature, sizeof call->signature) != 0 ||
        record->data_size != step->data.size || step->data.items.map || step->state.has_begun ||
        !step->state.is_up_to_date || (step->side != TRYST_ALONE && call->calls_program) ||
        tryst_step_allowance(step) != SIZE_MAX)
        return take_anything(engine, peer, record);
    if (step->side == TRYST_ALONE)
        tryst_copy_small(step->data.items.base, record->data, record->data_size);
    else
        combine(step, record->data, 0, record->data_size);
    step->state.is_finished = true;
    tryst_step_unpost(step);
    tryst_coll_make_ready(call);
    return true;
}

void tryst_step_combine(struct tryst_step *step, struct tryst_pass *pass)
{
    const struct tryst_coll_call *call = step->call;
    struct tryst_step_state *state = &step->state;
    size_t allowed = tryst_step_allowance(step), done = state->done;
    size_t size = tryst_min(step->kind == TRYST_STEP_COMBINE ? step->data.size : state->moved,
                            tryst_max(allowed, done)) -
                  done;
    if (step->side != TRYST_ALONE)
        size -= size % call->reduction.element_size;
    if (size && step->side == TRYST_ALONE) {
        tryst_data_unpack(&step->data, done, step->incoming + done, size);
    } else if (size && call->calls_program && !pass->may_call_program) {
        pass->is_blocked = true;
        return;
    } else if (size) {
        combine(step, step->incoming + done, done, size);
    }
    pass->has_moved |= size > 0;
    state->done = done + size;
    state->is_finished = state->done == step->data.size && allowed == SIZE_MAX;
}

[[gnu::noinline]] static void take_early(struct tryst_step *step, struct tryst_pass *pass)
{
    struct tryst_coll_call *call = step->call;
    struct tryst_envelope envelope = tryst_coll_envelope(call, step->source);
    for (struct early_piece *early;
         tryst_step_has_more(step) && (early = find_early(call->engine, envelope));) {
        if (!take(step, &early->piece))
            return;
        free_early(call->engine, early);
        pass->has_moved = true;
    }
    step->state.is_up_to_date = true;
}

void tryst_step_free_stage(struct tryst_step *step)
{
    if (step->stage)
        tryst_coll_memory_give(&step->call->engine->memory, step->stage, step->stage_size);
    step->stage = nullptr;
}

void tryst_step_receive(struct tryst_step *step, struct tryst_pass *pass)
{
    struct tryst_coll_engine *engine = step->call->engine;
    struct tryst_step_state *state = &step->state;
    if (!engine->early.count)
        state->is_up_to_date = true;
    else if (!state->is_up_to_date)
        take_early(step, pass);
    if (!state->is_posted && tryst_step_has_more(step)) {
        tryst_match_add(&engine->receives, &step->entry,
                        tryst_coll_envelope(step->call, step->source));
        state->is_posted = true;
    }
    if (state->is_staged) {
        tryst_step_combine(step, pass);
    } else {
        state->is_finished = state->has_begun && state->done == step->data.size &&
                             tryst_step_allowance(step) == SIZE_MAX;
    }
    if (state->is_finished && step->stage)
        tryst_step_free_stage(step);
}

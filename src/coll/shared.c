#include "shared.h"

#include <stdatomic.h>

#include "tryst/counters.h"

/* Stays in the nearest cache while all operands are combined into it. */
constexpr size_t REDUCTION_BLOCK = 16 * TRYST_KIB;

static struct tryst_coll_buffer *buffer_of(const struct tryst_coll *coll, unsigned member)
{
    return &coll->buffers[coll->local_ranks[member]];
}

/* Each rank numbers its own rounds by flags: a collective that is given up leaves the numbers
 * apart. */
static uint32_t *round_of(struct tryst_coll *coll, unsigned member)
{
    return coll->by_flags ? &buffer_of(coll, coll->own)->rounds_seen[coll->local_ranks[member]]
                          : &coll->rounds;
}

/* As the member left it in the last round. */
static struct tryst_coll_slot *slot_of(struct tryst_coll *coll, unsigned member)
{
    return &buffer_of(coll, member)->slots[coll->by_flags][*round_of(coll, member) % 2];
}

static struct tryst_coll_slot *next_slot(struct tryst_coll *coll)
{
    return &buffer_of(coll, coll->own)->slots[coll->by_flags][(*round_of(coll, coll->own) + 1) % 2];
}

/* 0 unless the slot bears a new flag of this context; else how many rounds it is ahead. */
static uint32_t lead_of(const struct tryst_coll *coll, struct tryst_coll_slot *slot, uint32_t seen)
{
    uint64_t flag = atomic_load_explicit(&slot->flag, memory_order_acquire);
    int32_t lead = (int32_t) ((uint32_t) (flag >> 32) - seen);
    return (uint32_t) flag == coll->context + 1 && lead > 0 ? (uint32_t) lead : 0;
}

static bool has_arrived(struct tryst_coll *coll, unsigned member)
{
    uint32_t *seen = round_of(coll, member);
    struct tryst_coll_slot *slots = buffer_of(coll, member)->slots[true];
    uint32_t lead = lead_of(coll, &slots[(*seen + 1) % 2], *seen);
    if (!lead)
        lead = lead_of(coll, &slots[*seen % 2], *seen);
    if (lead > 1) { /* it may be in the next round already */
        uint32_t other = lead_of(coll, &slots[(*seen + lead + 1) % 2], *seen);
        lead = other && other < lead ? other : lead;
    }
    *seen += lead;
    return lead;
}

bool tryst_coll_all_arrived(struct tryst_coll *coll)
{
    for (uint32_t left = coll->missing_members; left; left &= left - 1) {
        unsigned member = (unsigned) __builtin_ctz(left);
        if (has_arrived(coll, member))
            coll->missing_members &= ~(1U << member);
    }
    return !coll->missing_members;
}

static bool signatures_agree(struct tryst_coll *coll)
{
    for (unsigned member = 0; member < coll->count; member++)
        coll->disagrees |= slot_of(coll, member)->signature != coll->signature;
    return !coll->disagrees;
}

static bool end_round(struct tryst_coll *coll)
{
    struct tryst_coll_slot *slot = next_slot(coll);
    uint32_t *round = round_of(coll, coll->own);
    tryst_counters.board_collectives += !coll->counted;
    coll->counted = true;
    ++*round;
    if (!coll->by_flags)
        return coll->wait(coll);
    slot->signature = coll->signature;
    atomic_store_explicit(&slot->flag, (uint64_t) *round << 32 | (coll->context + 1),
                          memory_order_release);
    coll->missing_members = ((1U << coll->count) - 1) & ~(1U << coll->own);
    if (coll->wait(coll))
        return signatures_agree(coll);
    atomic_store_explicit(&slot->flag, 0, memory_order_relaxed);
    ++*round; /* the other slot may still be read */
    return false;
}

/* The last round may still be read when its owner begins the next collective. That is safe only if
 * the same ranks take part in it. */
static void release_slots(struct tryst_coll *coll)
{
    if (!coll->by_flags)
        coll->wait(coll);
}

bool tryst_coll_allgather_short(struct tryst_coll *coll, const void *own, size_t size,
                                const void **gathered)
{
    TRYST_ASSERT(coll->by_flags && coll->count <= TRYST_FLAGGED_MAX &&
                 size <= TRYST_SHORT_DATA_MAX);
    tryst_copy_small(next_slot(coll)->short_data, own, size);
    if (!end_round(coll))
        return false;
    for (unsigned member = 0; size && member < coll->count; member++)
        gathered[member] = slot_of(coll, member)->short_data;
    return true;
}

static void begin_long_call(struct tryst_coll *coll, enum tryst_coll_kind kind, size_t size)
{
    coll->stores = tryst_store_choice_begin(buffer_of(coll, 0), coll->own == 0, kind, size);
}

static bool end_long_round(struct tryst_coll *coll)
{
    tryst_store_choice_pause(&coll->stores);
    bool has_ended = end_round(coll);
    tryst_store_choice_resume(&coll->stores);
    return has_ended;
}

static void end_long_call(struct tryst_coll *coll)
{
    tryst_store_choice_end(&coll->stores);
    release_slots(coll);
}

/* Into this rank's buffer. */
static void store(const struct tryst_coll *coll, char *to, const char *from, size_t size)
{
    if (coll->stores.past_cache)
        tryst_copy_past_cache(to, from, size);
    else
        memcpy(to, from, size);
}

/* What a member gives each other one in a round. */
static size_t part_size(const struct tryst_coll *coll, size_t wanted, size_t unit)
{
    /* On a large node the fastboxes take most of what a rank may have. */
    size_t room = TRYST_COLL_SLOT_SIZE / (coll->count > TRYST_FLAGGED_MAX ? 2 : 1);
    size_t part =
        tryst_min(tryst_round_up(wanted, TRYST_LINE), room / coll->count & ~(TRYST_LINE - 1));
    return tryst_max(part / unit, 1) * unit;
}

static unsigned member_after(const struct tryst_coll *coll, unsigned distance)
{
    return (coll->own + distance) % coll->count;
}

struct span {
    size_t offset, size;
};

static struct span slice(size_t total, size_t part, size_t index)
{
    size_t offset = tryst_min(index * part, total);
    return (struct span){offset, tryst_min(part, total - offset)};
}

static void reduce_slice(struct tryst_coll *coll, const char *own, char *result, size_t size,
                         size_t part, size_t element_size)
{
    size_t block = REDUCTION_BLOCK / element_size * element_size;
    for (size_t at = 0; at < size; at += block) {
        size_t length = tryst_min(block, size - at);
        for (unsigned i = 1; i < coll->count; i++) {
            const char *operand =
                slot_of(coll, member_after(coll, i))->parts + coll->own * part + at;
            if (i == 1 && own != result) {
                memcpy(result + at, operand, length);
                operand = own + at;
            }
            coll->combine(coll, operand, result + at, length / element_size);
        }
        store(coll, next_slot(coll)->result + at, result + at, length);
    }
}

/* A slice is handed out in one round, and reduced and collected in the next. */
void tryst_coll_allreduce(struct tryst_coll *coll, const char *own, char *result, size_t count,
                          size_t element_size)
{
    size_t total = count * element_size, members = coll->count;
    size_t part = part_size(coll, (count + members - 1) / members * element_size, element_size);
    begin_long_call(coll, TRYST_COLL_ALLREDUCE, total);
    for (size_t round = 0; round <= (total - 1) / (part * members) + 1; round++) {
        for (unsigned i = 1; i < members; i++) {
            unsigned to = member_after(coll, i);
            struct span span = slice(total, part, round * members + to);
            store(coll, next_slot(coll)->parts + to * part, own + span.offset, span.size);
        }
        if (round > 0) {
            struct span span = slice(total, part, (round - 1) * members + coll->own);
            reduce_slice(coll, own + span.offset, result + span.offset, span.size, part,
                         element_size);
        }
        if (!end_long_round(coll))
            return;
        for (unsigned i = 1; round > 0 && i < members; i++) {
            unsigned from = member_after(coll, i);
            struct span span = slice(total, part, (round - 1) * members + from);
            memcpy(result + span.offset, slot_of(coll, from)->result, span.size);
        }
    }
    end_long_call(coll);
}

static void keep_own_part(struct tryst_buffer *out, struct tryst_buffer *in, struct span span,
                          char *scratch)
{
    if (out->layout)
        tryst_buffer_pack(out, span.offset, scratch, span.size);
    tryst_buffer_unpack(in, span.offset, out->layout ? scratch : out->base + span.offset,
                        span.size);
}

void tryst_coll_alltoall(struct tryst_coll *coll, struct tryst_buffer *out, struct tryst_buffer *in,
                         bool in_place)
{
    size_t part = part_size(coll, in->size, 1), own = coll->own;
    begin_long_call(coll, TRYST_COLL_ALLTOALL, in->size);
    for (size_t round = 0; round * part < in->size; round++) {
        struct span span = slice(in->size, part, round);
        char *parts = next_slot(coll)->parts;
        for (unsigned i = 1; i < coll->count; i++) {
            unsigned to = member_after(coll, i);
            if (coll->stores.past_cache)
                tryst_buffer_pack_in_steps(&out[to], span.offset, parts + to * part, span.size,
                                           true);
            else
                tryst_buffer_pack(&out[to], span.offset, parts + to * part, span.size);
        }
        if (!in_place)
            keep_own_part(&out[own], &in[own], span, parts + own * part);
        if (!end_long_round(coll))
            return;
        for (unsigned i = 1; i < coll->count; i++) {
            unsigned from = member_after(coll, i);
            tryst_buffer_unpack(&in[from], span.offset, slot_of(coll, from)->parts + own * part,
                                span.size);
        }
    }
    end_long_call(coll);
}

#include "board.h"

#include <stdatomic.h>

#include "tryst/counters.h"

/* Stays in the nearest cache while all operands are combined into it. */
#define REDUCTION_BLOCK (16 * TRYST_KIB)

static struct tryst_board *board_of(const struct tryst_meeting *meeting, unsigned member)
{
    return &meeting->boards[meeting->local_ranks[member]];
}

/* Each rank numbers its own signed rounds: a meeting that is given up leaves the numbers apart. */
static uint32_t *round_of(struct tryst_meeting *meeting, unsigned member)
{
    return meeting->signs
               ? &board_of(meeting, meeting->own)->rounds_seen[meeting->local_ranks[member]]
               : &meeting->rounds;
}

/* As the member left it in the last round. */
static struct tryst_face *face_of(struct tryst_meeting *meeting, unsigned member)
{
    return &board_of(meeting, member)->faces[meeting->signs][*round_of(meeting, member) % 2];
}

static struct tryst_face *next_face(struct tryst_meeting *meeting)
{
    return &board_of(meeting, meeting->own)
                ->faces[meeting->signs][(*round_of(meeting, meeting->own) + 1) % 2];
}

/* 0 unless the face bears a new signature on this topic; else how many rounds it is ahead. */
static uint32_t lead_of(const struct tryst_meeting *meeting, struct tryst_face *face, uint32_t seen)
{
    uint64_t signature = atomic_load_explicit(&face->signature, memory_order_acquire);
    int32_t lead = (int32_t) ((uint32_t) (signature >> 32) - seen);
    return (uint32_t) signature == meeting->topic + 1 && lead > 0 ? (uint32_t) lead : 0;
}

static bool has_signed(struct tryst_meeting *meeting, unsigned member)
{
    uint32_t *seen = round_of(meeting, member);
    struct tryst_face *faces = board_of(meeting, member)->faces[true];
    uint32_t lead = lead_of(meeting, &faces[(*seen + 1) % 2], *seen);
    if (!lead)
        lead = lead_of(meeting, &faces[*seen % 2], *seen);
    if (lead > 1) { /* it may be in the next round already */
        uint32_t other = lead_of(meeting, &faces[(*seen + lead + 1) % 2], *seen);
        lead = other && other < lead ? other : lead;
    }
    *seen += lead;
    return lead;
}

bool tryst_board_all_signed(struct tryst_meeting *meeting)
{
    for (uint32_t left = meeting->unsigned_members; left; left &= left - 1) {
        unsigned member = (unsigned) __builtin_ctz(left);
        if (has_signed(meeting, member))
            meeting->unsigned_members &= ~(1U << member);
    }
    return !meeting->unsigned_members;
}

static bool end_round(struct tryst_meeting *meeting)
{
    struct tryst_face *face = next_face(meeting);
    uint32_t *round = round_of(meeting, meeting->own);
    tryst_counters.board_collectives += !meeting->met;
    meeting->met = true;
    ++*round;
    if (!meeting->signs)
        return meeting->wait(meeting);
    atomic_store_explicit(&face->signature, (uint64_t) *round << 32 | (meeting->topic + 1),
                          memory_order_release);
    meeting->unsigned_members = ((1U << meeting->count) - 1) & ~(1U << meeting->own);
    if (meeting->wait(meeting))
        return true;
    atomic_store_explicit(&face->signature, 0, memory_order_relaxed);
    ++*round; /* the other face may still be read */
    return false;
}

/* The last round may still be read when its owner begins the next collective. That is safe only if
 * the same ranks meet again. */
static void adjourn(struct tryst_meeting *meeting)
{
    if (!meeting->signs)
        meeting->wait(meeting);
}

bool tryst_board_share(struct tryst_meeting *meeting, const void *own, size_t size,
                       const void **notes)
{
    tryst_copy_small(next_face(meeting)->note, own, size);
    if (!end_round(meeting))
        return false;
    for (unsigned member = 0; size && member < meeting->count; member++)
        notes[member] = face_of(meeting, member)->note;
    return true;
}

/* What a member gives each other one in a round. */
static size_t part_size(const struct tryst_meeting *meeting, size_t wanted, size_t unit)
{
    /* On a large node the fastboxes take most of what a rank may have. */
    size_t room = TRYST_FACE_SIZE / (meeting->count > TRYST_SIGNERS_MAX ? 2 : 1);
    size_t part =
        tryst_min(tryst_round_up(wanted, TRYST_LINE), room / meeting->count & ~(TRYST_LINE - 1));
    return tryst_max(part / unit, 1) * unit;
}

static unsigned member_after(const struct tryst_meeting *meeting, unsigned distance)
{
    return (meeting->own + distance) % meeting->count;
}

struct span {
    size_t offset, size;
};

static struct span slice(size_t total, size_t part, size_t index)
{
    size_t offset = tryst_min(index * part, total);
    return (struct span){offset, tryst_min(part, total - offset)};
}

static void reduce_slice(struct tryst_meeting *meeting, const char *own, char *result, size_t size,
                         size_t part, size_t element_size)
{
    size_t block = REDUCTION_BLOCK / element_size * element_size;
    for (size_t at = 0; at < size; at += block) {
        size_t length = tryst_min(block, size - at);
        for (unsigned i = 1; i < meeting->count; i++) {
            const char *operand =
                face_of(meeting, member_after(meeting, i))->parts + meeting->own * part + at;
            if (i == 1 && own != result) {
                memcpy(result + at, operand, length);
                operand = own + at;
            }
            meeting->combine(meeting, operand, result + at, length / element_size);
        }
    }
    memcpy(next_face(meeting)->result, result, size);
}

/* A slice is handed out in one round, and reduced and collected in the next. */
void tryst_board_allreduce(struct tryst_meeting *meeting, const char *own, char *result,
                           size_t count, size_t element_size)
{
    size_t total = count * element_size, members = meeting->count;
    size_t part = part_size(meeting, (count + members - 1) / members * element_size, element_size);
    for (size_t round = 0; round <= (total - 1) / (part * members) + 1; round++) {
        for (unsigned i = 1; i < members; i++) {
            unsigned to = member_after(meeting, i);
            struct span span = slice(total, part, round * members + to);
            memcpy(next_face(meeting)->parts + to * part, own + span.offset, span.size);
        }
        if (round > 0) {
            struct span span = slice(total, part, (round - 1) * members + meeting->own);
            reduce_slice(meeting, own + span.offset, result + span.offset, span.size, part,
                         element_size);
        }
        if (!end_round(meeting))
            return;
        for (unsigned i = 1; round > 0 && i < members; i++) {
            unsigned from = member_after(meeting, i);
            struct span span = slice(total, part, (round - 1) * members + from);
            memcpy(result + span.offset, face_of(meeting, from)->result, span.size);
        }
    }
    adjourn(meeting);
}

static void keep_own_part(struct tryst_buffer *out, struct tryst_buffer *in, struct span span,
                          char *scratch)
{
    if (out->layout)
        tryst_buffer_pack(out, span.offset, scratch, span.size);
    tryst_buffer_unpack(in, span.offset, out->layout ? scratch : out->base + span.offset,
                        span.size);
}

void tryst_board_alltoall(struct tryst_meeting *meeting, struct tryst_buffer *out,
                          struct tryst_buffer *in, bool in_place)
{
    size_t part = part_size(meeting, in->size, 1), own = meeting->own;
    for (size_t round = 0; round * part < in->size; round++) {
        struct span span = slice(in->size, part, round);
        char *parts = next_face(meeting)->parts;
        for (unsigned i = 1; i < meeting->count; i++) {
            unsigned to = member_after(meeting, i);
            tryst_buffer_pack(&out[to], span.offset, parts + to * part, span.size);
        }
        if (!in_place)
            keep_own_part(&out[own], &in[own], span, parts + own * part);
        if (!end_round(meeting))
            return;
        for (unsigned i = 1; i < meeting->count; i++) {
            unsigned from = member_after(meeting, i);
            tryst_buffer_unpack(&in[from], span.offset, face_of(meeting, from)->parts + own * part,
                                span.size);
        }
    }
    adjourn(meeting);
}

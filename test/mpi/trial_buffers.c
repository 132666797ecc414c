/* The buffers of trials. Each has a twin that holds what it should, gaps and margins included. */
#include "trial.h"

enum { WORD = sizeof(uint32_t), MARGIN = 32, SPOILT = 12345 };

static const struct shape shapes[SHAPE_KINDS] = {
    {PLAIN, 1, {0}, 1, 0},      {PADDED, 1, {0}, 2, 0},       {RAISED, 1, {6}, 1, 0},
    {LOWERED, 1, {-6}, 1, 0},   {BACKWARD, 1, {0}, -1, 0},    {PAIR, 2, {0, 1}, 2, 0},
    {STRIDED, 2, {1, 3}, 4, 0}, {SWAPPED, 2, {-1, -3}, 3, 0}, {COLUMN, 2, {0, 0}, 1, 0},
    {EMPTY, 0, {0}, 0, 0},
};

static void *displaced(void *base, MPI_Aint bytes)
{
    return (void *) ((uintptr_t) base + bytes); /* NOLINT(performance-no-int-to-ptr): MPI_BOTTOM */
}

uint32_t *shape_word(const struct shape *shape, void *base, size_t index)
{
    MPI_Aint item = (MPI_Aint) index / shape->width;
    return displaced(base, (item * shape->extent + shape->offsets[index % shape->width]) * WORD +
                               shape->shift);
}

static MPI_Datatype type_of(const struct shape *shape)
{
    if (shape->kind == PLAIN && !shape->shift)
        return MPI_UNSIGNED;
    MPI_Datatype words, type;
    MPI_Aint places[2] = {shape->offsets[0] * WORD + shape->shift,
                          shape->offsets[1] * WORD + shape->shift};
    if (shape->kind == EMPTY) {
        MPI_Type_contiguous(0, MPI_UNSIGNED, &type);
    } else {
        MPI_Type_create_hindexed_block(shape->width, 1, places, MPI_UNSIGNED, &words);
        MPI_Type_create_resized(words, places[shape->kind == SWAPPED], shape->extent * WORD, &type);
        MPI_Type_free(&words);
    }
    MPI_Type_commit(&type);
    return type;
}

/* One that can describe each of these messages. */
static struct shape draw_shape(const struct message *messages, int count, bool plain,
                               uint64_t *seed)
{
    if (plain)
        return shapes[PLAIN];
    size_t bits = 0;
    for (int i = 0; i < count; i++)
        bits |= messages[i].length | messages[i].first;
    if (!bits && draw(seed, 2))
        return shapes[EMPTY];
    enum shape_kind kind = draw(seed, 4) ? draw(seed, bits % 2 ? PAIR : EMPTY) : PLAIN;
    return shapes[kind];
}

static MPI_Aint items_in(const struct message *message, const struct shape *shape, uint64_t *seed)
{
    int width = shape->width;
    return (MPI_Aint) (width ? message->length / width : draw(seed, 3));
}

/* Gives blocks of one shape their places from the word `start` on, and returns their end. */
static MPI_Aint place(struct buffer *buffer, int first, int count, bool scattered, MPI_Aint start,
                      MPI_Aint *origin, uint64_t *seed)
{
    struct shape *shape = &buffer->shapes[first];
    MPI_Count *counts = buffer->division.wide.counts;
    MPI_Aint *displacements = buffer->division.wide.displacements, items = 0;
    int turn = scattered && count ? (int) draw(seed, count) : 0;
    bool gaps = scattered && draw(seed, 2);
    MPI_Aint bias = scattered && !draw(seed, 3) ? (MPI_Aint) draw(seed, 7) - 3 : 0;
    for (int i = 0; i < count; i++) {
        int block = first + (i + turn) % count;
        counts[block] =
            scattered || !i ? items_in(&buffer->messages[block], shape, seed) : counts[first];
        displacements[block] = items + bias;
        items += counts[block] + (gaps ? (MPI_Aint) draw(seed, 3) : 0);
    }
    if (shape->kind == COLUMN && !shape->offsets[1])
        shape->offsets[1] = items + 1;
    MPI_Aint span = items * labs(shape->extent);
    *origin = start + MARGIN + (shape->extent < 0 ? span : 0);
    for (int block = first; block < first + count; block++)
        buffer->starts[block] = displacements[block] * shape->extent * WORD;
    return start + span + labs(shape->offsets[1]) + MARGIN + MARGIN;
}

/* Returns the word that the buffer argument points to. */
static MPI_Aint lay_out(struct buffer *buffer, enum spacing spacing, bool plain, uint64_t *seed)
{
    MPI_Aint origin = 0, end = 0;
    if (spacing != TYPED) {
        end = place(buffer, 0, buffer->blocks, spacing == VARYING, 0, &origin, seed);
        for (int block = 1; block < buffer->blocks; block++)
            buffer->shapes[block] = buffer->shapes[0];
    }
    for (int block = 0; spacing == TYPED && block < buffer->blocks; block++) {
        MPI_Aint own_origin;
        buffer->shapes[block] = draw_shape(&buffer->messages[block], 1, plain, seed);
        end = place(buffer, block, 1, false, end, &own_origin, seed);
        buffer->starts[block] = buffer->division.wide.displacements[block] = own_origin * WORD;
    }
    buffer->words = end + 1;
    return origin;
}

static void spoil(struct division *division)
{
    for (int i = 0; i < MAX_BLOCKS; i++) {
        division->types[i] = MPI_DATATYPE_NULL;
        division->wide.counts[i] = division->narrow.counts[i] = SPOILT;
        division->wide.displacements[i] = division->narrow.displacements[i] = SPOILT;
    }
}

void buffer_open(struct buffer *buffer, enum spacing spacing, bool plain, const struct buffer *like,
                 uint64_t seed)
{
    struct division *division = &buffer->division;
    spoil(division);
    if (!buffer->significant)
        return;
    buffer->shapes[0] =
        like ? like->shapes[0] : draw_shape(buffer->messages, buffer->blocks, plain, &seed);
    bool from_bottom = !like && !plain && !draw(&seed, 5);
    MPI_Aint origin = lay_out(buffer, spacing, plain, &seed);
    buffer->memory = calloc(buffer->words, WORD);
    buffer->expected = malloc(buffer->words * WORD);
    CHECK(buffer->memory && buffer->expected);

    MPI_Aint shift = like ? like->shapes[0].shift : 0;
    if (from_bottom)
        MPI_Get_address(buffer->memory + origin, &shift);
    buffer->base = displaced(buffer->memory + origin, -shift);
    for (int block = 0; block < buffer->blocks || block == 0; block++) {
        buffer->shapes[block].shift = shift;
        if (block == 0 || spacing == TYPED)
            division->types[block] = type_of(&buffer->shapes[block]);
        division->narrow.counts[block] = (int) division->wide.counts[block];
        division->narrow.displacements[block] = (int) division->wide.displacements[block];
    }
}

static size_t position(const struct buffer *buffer, int block, size_t index)
{
    void *start = displaced(buffer->base, buffer->starts[block]);
    size_t word = shape_word(&buffer->shapes[block], start, index) - buffer->memory;
    CHECK(word < buffer->words);
    return word;
}

void buffer_reset(struct buffer *buffer)
{
    for (size_t i = 0; i < buffer->words; i++)
        buffer->memory[i] = buffer->expected[i] = 0xDEAD0000 + rank;
}

void buffer_write(struct buffer *buffer, int block, size_t index, uint32_t word)
{
    size_t at = position(buffer, block, index);
    buffer->memory[at] = buffer->expected[at] = word;
}

void buffer_expect(struct buffer *buffer, int block, size_t index, uint32_t word)
{
    buffer->expected[position(buffer, block, index)] = word;
}

void buffer_excuse(struct buffer *buffer, int block)
{
    for (size_t i = 0; i < buffer->messages[block].length; i++)
        buffer_expect(buffer, block, i, buffer->memory[position(buffer, block, i)]);
}

bool buffer_is_right(const struct buffer *buffer)
{
    for (size_t i = 0; i < buffer->words; i++)
        if (buffer->memory[i] != buffer->expected[i]) {
            fprintf(stderr, "rank %d: word %zu of %zu is %#x, not %#x\n", rank, i, buffer->words,
                    buffer->memory[i], buffer->expected[i]);
            return false;
        }
    return true;
}

void buffer_forget_division(struct buffer *buffer)
{
    MPI_Datatype *types = buffer->division.types;
    for (int i = 0; i < MAX_BLOCKS; i++)
        if (types[i] != MPI_DATATYPE_NULL && types[i] != MPI_UNSIGNED)
            MPI_Type_free(&types[i]);
    spoil(&buffer->division);
}

void buffer_close(struct buffer *buffer)
{
    buffer_forget_division(buffer);
    free(buffer->memory);
    free(buffer->expected);
}

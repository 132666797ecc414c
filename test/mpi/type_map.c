#include "type_map.h"

enum { MOST = 3 };

static void append(struct type_map *map, const struct type_map *item, MPI_Aint place, int count)
{
    struct entry *entries =
        realloc(map->entries, (map->length + count * item->length + 1) * sizeof *entries);
    CHECK(entries);
    map->entries = entries;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < item->length; j++)
            map->entries[map->length++] = (struct entry){
                place + i * item->extent + item->entries[j].place, item->entries[j].size};
}

static void note(struct type_map *map, const char *text)
{
    strncat(map->recipe, text, sizeof map->recipe - strlen(map->recipe) - 1);
} // NOLINT(clang-analyzer-unix.Malloc): it takes strncat to overwrite the whole map
#define NOTE(map, ...)                                                                             \
    do {                                                                                           \
        char text[64];                                                                             \
        snprintf(text, sizeof text, __VA_ARGS__);                                                  \
        note(map, text);                                                                           \
    } while (0)

static struct type_map predefined(uint64_t *state)
{
    static struct {
        const char *name;
        MPI_Datatype type;
        int length;
        struct entry entries[2];
    } table[] = {
        {"char", MPI_CHAR, 1, {{0, 1}}},
        {"short", MPI_SHORT, 1, {{0, 2}}},
        {"int", MPI_INT, 1, {{0, 4}}},
        {"int", MPI_INT, 1, {{0, 4}}},
        {"double", MPI_DOUBLE, 1, {{0, 8}}},
        {"short_int", MPI_SHORT_INT, 2, {{0, 2}, {4, 4}}},
        {"double_int", MPI_DOUBLE_INT, 2, {{0, 8}, {8, 4}}},
        {"2int", MPI_2INT, 2, {{0, 4}, {4, 4}}},
    };
    size_t i = draw(state, COUNT_OF(table));
    struct type_map map = {.type = table[i].type};
    append(&map, &(struct type_map){.length = table[i].length, .entries = table[i].entries}, 0, 1);
    note(&map, table[i].name);
    return map;
}

/* Seldom 0. */
static int amount(uint64_t *state)
{
    return draw(state, 12) ? 1 + (int) draw(state, MOST) : 0;
}

static void array_part(uint64_t *state, struct type_map *map, const struct type_map *item)
{
    int sizes[2], lengths[2], starts[2], kinds[2], blocks[2], grid[2];
    bool distributed = draw(state, 2), in_c_order = draw(state, 2), taken[2][5];
    for (int d = 0; d < 2; d++) {
        sizes[d] = 1 + (int) draw(state, 5);
        lengths[d] = 1 + (int) draw(state, sizes[d]);
        grid[d] = 1 + (int) draw(state, 2);
        starts[d] = (int) draw(state, distributed ? grid[d] : sizes[d] - lengths[d] + 1);
        kinds[d] = draw(state, 2) ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK;
        blocks[d] = kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 + (int) draw(state, 2)
                                                      : (sizes[d] + grid[d] - 1) / grid[d];
        for (int i = 0; i < sizes[d]; i++)
            taken[d][i] = distributed ? i / blocks[d] % grid[d] == starts[d]
                                      : i >= starts[d] && i < starts[d] + lengths[d];
    }
    int order = in_c_order ? MPI_ORDER_C : MPI_ORDER_FORTRAN, fast = in_c_order, slow = !fast;
    if (distributed)
        MPI_Type_create_darray(grid[0] * grid[1], starts[0] * grid[1] + starts[1], 2, sizes, kinds,
                               blocks, grid, order, item->type, &map->type);
    else
        MPI_Type_create_subarray(2, sizes, lengths, starts, order, item->type, &map->type);
    NOTE(map, "%s(%dx%d) ", distributed ? "darray" : "subarray", sizes[0], sizes[1]);
    for (int i = 0; i < sizes[0] * sizes[1]; i++)
        if (taken[slow][i / sizes[fast]] && taken[fast][i % sizes[fast]])
            append(map, item, i * item->extent, 1);
}

static struct type_map nested(uint64_t *state, int depth);

static void blocks_of(uint64_t *state, int depth, struct type_map *map, const struct type_map *item)
{
    enum { INDEXED, HINDEXED, BLOCK, HBLOCK, STRUCT, LARGE_STRUCT, KINDS };
    int kind = (int) draw(state, KINDS), count = amount(state), common = amount(state);
    int lengths[MOST], indices[MOST];
    MPI_Aint places[MOST], end = 0;
    MPI_Count large_lengths[MOST], large_places[MOST];
    MPI_Datatype types[MOST];
    struct type_map others[MOST] = {};
    NOTE(map, "%s(", (const char *[]){"idx", "hidx", "blk", "hblk", "struct", "struct_c"}[kind]);
    for (int i = 0; i < count; i++) {
        const struct type_map *member = item;
        if (kind >= STRUCT && draw(state, 3)) {
            others[i] = nested(state, depth - 1);
            member = &others[i];
            note(map, member->recipe);
        }
        large_lengths[i] = lengths[i] = kind == BLOCK || kind == HBLOCK ? common : amount(state);
        indices[i] = i && draw(state, 2) ? indices[i - 1] + lengths[i - 1] + (int) draw(state, 2)
                                         : (int) draw(state, 8) - 2;
        if (kind == INDEXED || kind == BLOCK)
            places[i] = indices[i] * item->extent;
        else
            places[i] = draw(state, 4) ? end + 8L * (int) draw(state, 2) : 8L * indices[i];
        large_places[i] = places[i];
        end = places[i] + lengths[i] * member->extent;
        types[i] = member->type;
        append(map, member, places[i], lengths[i]);
        NOTE(map, "%d@%ld,", lengths[i], (long) places[i]);
    }
    note(map, ") ");
    if (kind == INDEXED)
        MPI_Type_indexed(count, lengths, indices, item->type, &map->type);
    else if (kind == HINDEXED)
        MPI_Type_create_hindexed(count, lengths, places, item->type, &map->type);
    else if (kind == BLOCK)
        MPI_Type_create_indexed_block(count, common, indices, item->type, &map->type);
    else if (kind == HBLOCK)
        MPI_Type_create_hindexed_block_c(count, common, large_places, item->type, &map->type);
    else if (kind == STRUCT)
        MPI_Type_create_struct(count, lengths, places, types, &map->type);
    else
        MPI_Type_create_struct_c(count, large_lengths, large_places, types, &map->type);
    for (int i = 0; i < count; i++)
        if (others[i].recipe[0])
            type_map_free(&others[i]);
}

static void derive(uint64_t *state, int depth, struct type_map *map, const struct type_map *item)
{
    int count = amount(state), length = amount(state), step = (int) draw(state, 8) - 2;
    MPI_Aint bytes = draw(state, 2) ? step * item->extent : item->extent + 4L * step;
    if (draw(state, 10) == 0)
        bytes = length;
    switch (draw(state, 10)) {
    case 0:
        MPI_Type_contiguous(count, item->type, &map->type);
        append(map, item, 0, count);
        NOTE(map, "contig(%d) ", count);
        break;
    case 1:
        MPI_Type_vector(count, length, step, item->type, &map->type);
        for (int i = 0; i < count; i++)
            append(map, item, item->extent * step * i, length);
        NOTE(map, "vector(%d,%d,%d) ", count, length, step);
        break;
    case 2:
        MPI_Type_create_hvector_c(count, length, bytes, item->type, &map->type);
        for (int i = 0; i < count; i++)
            append(map, item, bytes * i, length);
        NOTE(map, "hvector(%d,%d,%ld) ", count, length, (long) bytes);
        break;
    case 3:
    case 4:
        MPI_Type_create_resized(item->type, 4L * (count - 1), bytes, &map->type);
        append(map, item, 0, 1);
        NOTE(map, "resized(%d,%ld) ", 4 * (count - 1), (long) bytes);
        break;
    case 5:
        if (count == 1) {
            MPI_Type_dup(item->type, &map->type);
            append(map, item, 0, 1);
            note(map, "dup ");
        } else {
            array_part(state, map, item);
        }
        break;
    default:
        blocks_of(state, depth, map, item);
    }
}

static struct type_map nested(uint64_t *state, int depth)
{
    struct type_map map = {};
    if (depth == 0 || draw(state, 8) == 0) {
        map = predefined(state);
    } else {
        struct type_map item = nested(state, depth - 1);
        derive(state, depth, &map, &item);
        note(&map, item.recipe);
        type_map_free(&item);
    }
    MPI_Aint lower;
    MPI_Type_get_extent(map.type, &lower, &map.extent);
    return map;
}

struct type_map type_map_draw(uint64_t seed, int count)
{
    uint64_t state = seed * UINT64_C(0x9E3779B97F4A7C15);
    struct type_map item = nested(&state, 1 + (int) (seed % 3)), map = item;
    map.length = 0;
    map.entries = nullptr;
    append(&map, &item, 0, count);
    free(item.entries);
    CONTEXT("seed %llu, %d of %s", (unsigned long long) seed, count, map.recipe);
    MPI_Type_commit(&map.type);
    return map;
}

void type_map_free(struct type_map *map)
{
    MPI_Count unused;
    int combiner;
    MPI_Type_get_envelope_c(map->type, &unused, &unused, &unused, &unused, &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&map->type);
    free(map->entries);
}

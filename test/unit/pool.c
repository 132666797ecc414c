/* Seeded allocations from a pool, seen through a second one as another process would. */
#include "transport/shm/pool.h"
#include "../check.h"

enum { BLOCKS = 300, STEPS = 6000 };

static struct block {
    unsigned char *own, *other;
    size_t size;
} blocks[BLOCKS];

static struct tryst_pool maker, user;

static void allocate(struct block *block, uint64_t *state)
{
    struct tryst_block_name name;
    size_t alignment = (size_t) 1 << draw(state, draw(state, 20) ? 14 : 24);
    block->size = 1 + draw(state, (size_t) 2 << draw(state, 23));
    block->own = tryst_pool_alloc(&maker, block->size, alignment, &name);
    CHECK(block->own && (block->other = tryst_pool_attach(&user, &name)));
    CHECK((uintptr_t) block->own % alignment == 0 && (uintptr_t) block->other % alignment == 0);
    for (const struct block *other = blocks; other < blocks + BLOCKS; other++)
        CHECK(other == block || !other->own || other->own >= block->own + block->size ||
              block->own >= other->own + other->size);
    CHECK(block->own[0] == 0 && block->own[block->size - 1] == 0);
    block->own[0] = block->own[block->size - 1] = pattern(1, (size_t) (block - blocks));
}

static void release(struct block *block)
{
    unsigned char mark = pattern(1, (size_t) (block - blocks));
    CHECK(block->other[0] == mark && block->other[block->size - 1] == mark);
    tryst_pool_release(&user, block->other, block->size);
    tryst_pool_release(&maker, block->own, block->size);
    block->own = nullptr;
}

int main(void)
{
    uint64_t state = 1;
    for (int step = 0; step < STEPS; step++) {
        struct block *block = &blocks[draw(&state, BLOCKS)];
        CONTEXT("step %d", step);
        if (block->own)
            release(block);
        else
            allocate(block, &state);
    }
    for (struct block *block = blocks; block < blocks + BLOCKS; block++)
        if (block->own)
            release(block);
    CHECK(LIST_FIRST(&maker.segments) == maker.idle && LIST_FIRST(&user.segments) == user.idle &&
          maker.own_size <= 2 * TRYST_MIB);

    struct tryst_block_name name;
    CHECK(!tryst_pool_alloc(&maker, (size_t) 1 << 60, 1, &name) && name.segment < 0 &&
          strstr(tryst_error(), "ulimit -v"));
    return 0;
}

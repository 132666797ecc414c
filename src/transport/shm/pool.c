#include "pool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

constexpr size_t SEGMENT_MIN = 2 * TRYST_MIB;
constexpr size_t GROWTH_MAX = 1024 * TRYST_MIB;
#define BLOCK_MAX (SIZE_MAX / 4)
/* Up to here, clearing a block costs less than giving its pages back and getting them again. */
constexpr size_t CLEARED_MAX = 64 * TRYST_KIB;

struct gap {
    struct gap *next;
    size_t begin, end;
};

struct tryst_segment {
    LIST_ENTRY(tryst_segment) siblings;
    struct tryst_block_name name;
    char *base;
    size_t blocks; /* that this process holds */
    bool own;
    struct gap *gaps; /* in its maker: the free ranges, in order */
};

static size_t page_size(void)
{
    return (size_t) sysconf(_SC_PAGESIZE);
}

static char *attach_aligned(int id, size_t size, size_t alignment)
{
    char *room = mmap(nullptr, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return nullptr;
    size_t before = -(uintptr_t) room % alignment;
    if (shmat(id, room + before, SHM_REMAP) != room + before) {
        munmap(room, size + alignment);
        return nullptr;
    }
    munmap(room, before);
    munmap(room + before + size, alignment - before);
    return room + before;
}

static struct tryst_segment *add_segment(struct tryst_pool *pool, struct tryst_block_name name)
{
    char *base = name.segment < 0 ? nullptr
                                  : attach_aligned((int) name.segment, name.segment_size,
                                                   name.segment_alignment);
    if (!base) {
        tryst_fail("cannot get %llu bytes of shared memory: %s. Raise `ulimit -v`, or "
                   "kernel.shmmax, shmall and shmmni; and give the ranks of a node one IPC "
                   "namespace",
                   (unsigned long long) name.segment_size, strerror(errno));
        return nullptr;
    }
    struct tryst_segment *segment = tryst_alloc(sizeof *segment);
    *segment = (struct tryst_segment){.name = name, .base = base};
    LIST_INSERT_HEAD(&pool->segments, segment, siblings);
    return segment;
}

/* Joins its neighbours. */
static void add_gap(struct tryst_segment *segment, size_t begin, size_t end)
{
    struct gap **link = &segment->gaps, *gap;
    if (begin == end)
        return;
    while (*link && (*link)->end < begin)
        link = &(*link)->next;
    while ((gap = *link) && gap->begin <= end) {
        begin = tryst_min(begin, gap->begin);
        end = tryst_max(end, gap->end);
        *link = gap->next;
        free(gap);
    }
    gap = tryst_alloc(sizeof *gap);
    *gap = (struct gap){*link, begin, end};
    *link = gap;
}

static struct tryst_segment *make_segment(struct tryst_pool *pool, size_t size, size_t alignment)
{
    int id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
    struct tryst_segment *segment =
        add_segment(pool, (struct tryst_block_name){id, size, alignment, 0});
    shmctl(id, IPC_RMID, nullptr); /* others can still attach, and it goes with the last of them */
    if (segment) {
        segment->own = true;
        pool->own_size += size;
        add_gap(segment, 0, size);
    }
    return segment;
}

static void *carve(struct tryst_segment *segment, size_t size, size_t alignment,
                   struct tryst_block_name *name)
{
    for (struct gap **link = &segment->gaps; *link; link = &(*link)->next) {
        struct gap gap = **link;
        size_t begin = tryst_round_up(gap.begin, alignment);
        if (begin + size > gap.end)
            continue;
        free(*link);
        *link = gap.next;
        add_gap(segment, gap.begin, begin);
        add_gap(segment, begin + size, gap.end);
        segment->blocks++;
        *name = segment->name;
        name->offset = begin;
        return segment->base + begin;
    }
    return nullptr;
}

void *tryst_pool_alloc(struct tryst_pool *pool, size_t size, size_t alignment,
                       struct tryst_block_name *name)
{
    struct tryst_segment *segment;
    void *block;
    *name = (struct tryst_block_name){.segment = -1};
    if (size > BLOCK_MAX || alignment > BLOCK_MAX) {
        tryst_fail("no machine has that much memory. Check the size");
        return nullptr;
    }
    size = tryst_round_up(size, page_size());
    LIST_FOREACH (segment, &pool->segments, siblings)
        if (segment->name.segment_alignment >= alignment &&
            (block = carve(segment, size, alignment, name)))
            return block;

    /* Pages cost nothing until they are touched, but a limit may count them. */
    size_t roomy = tryst_max(size, tryst_min(tryst_max(pool->own_size, SEGMENT_MIN), GROWTH_MAX));
    segment = make_segment(pool, roomy, tryst_max(alignment, SEGMENT_MIN));
    if (!segment)
        segment = make_segment(pool, size, tryst_max(alignment, page_size()));
    return segment ? carve(segment, size, alignment, name) : nullptr;
}

void *tryst_pool_attach(struct tryst_pool *pool, const struct tryst_block_name *name)
{
    struct tryst_segment *segment;
    LIST_FOREACH (segment, &pool->segments, siblings)
        if (segment->name.segment == name->segment)
            break;
    if (!segment && !(segment = add_segment(pool, *name)))
        return nullptr;
    segment->blocks++;
    return segment->base + name->offset;
}

static void remove_segment(struct tryst_pool *pool, struct tryst_segment *segment)
{
    if (segment->own)
        pool->own_size -= segment->name.segment_size;
    shmdt(segment->base);
    LIST_REMOVE(segment, siblings);
    free(segment->gaps); /* one is left */
    free(segment);
}

void tryst_pool_release(struct tryst_pool *pool, void *block, size_t size)
{
    struct tryst_segment *segment = LIST_FIRST(&pool->segments);
    while ((uintptr_t) block - (uintptr_t) segment->base >= segment->name.segment_size)
        segment = LIST_NEXT(segment, siblings);
    bool is_small = segment->name.segment_size <= SEGMENT_MIN;
    if (segment->own) {
        size_t begin = (size_t) ((char *) block - segment->base);
        size = tryst_round_up(size, page_size());
        /* Locked pages cannot be given back. */
        if ((is_small && size <= CLEARED_MAX) || madvise(block, size, MADV_REMOVE))
            memset(block, 0, size);
        add_gap(segment, begin, begin + size);
    }
    if (--segment->blocks || segment == pool->idle)
        return;
    if (!is_small) {
        remove_segment(pool, segment);
        return;
    }
    if (pool->idle && !pool->idle->blocks)
        remove_segment(pool, pool->idle);
    pool->idle = segment;
}

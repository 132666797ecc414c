/* A reader polls only the fastboxes of peers that sent lately, and marks those `watched`. A writer
 * that finds its fastbox unwatched knocks: it sets its bit in the reader's mailbox, and rings the
 * doorbell if the reader sleeps.
 *
 * The writer needs a full fence between publishing and looking at `watched`. The reader supplies
 * it, with membarrier(2), on the rare occasion that it stops watching. Where that call is refused,
 * writers always knock. test/model/wake.pml checks this protocol. */
#include "shm.h"

#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach.h"
#include "fastbox.h"
#include "tryst/counters.h"

enum {
    KNOCK_BITS = 64,
    RECORDS_PER_TURN = 16,
    ALWAYS_WATCHED = 8, /* polling this many costs less than a knock */
    POLLS_PER_SWEEP = 1 << 14
};

/* What one rank's incoming fastboxes may take together. */
#define BULK_PER_RANK (2 * TRYST_MIB + 512 * TRYST_KIB)

/* The start of the segment. The boards follow, then the mailboxes, then the fastboxes by reader. */
struct node {
    _Alignas(4 * TRYST_KIB) _Atomic bool threaded;
    struct tryst_board boards[];
};

struct mailbox {
    struct tryst_process process;
    struct tryst_doorbell_name doorbell;
    _Alignas(TRYST_APART) _Atomic bool asleep;
    _Atomic uint64_t knocks[];
};

struct neighbour {
    struct tryst_link link;
    struct tryst_duplex boxes;
    const _Atomic bool *watches_us;
    struct mailbox *mailbox;
    struct tryst_shm *shm;
    struct tryst_attachment attachment;
    bool polled, watched, heard;
};

struct tryst_shm {
    const struct tryst_listener *listener;
    const struct tryst_doorbell *bell;
    struct node *node;
    struct mailbox *mailbox;
    unsigned rank, ranks;
    bool has_membarrier;
    uint64_t token;
    unsigned polls;
    unsigned polled_count;
    struct neighbour **polled;
    struct neighbour neighbours[];
};

static struct tryst_fastbox_shape shape_for(unsigned ranks)
{
    uint32_t bulk = 512 * TRYST_KIB; /* a larger one falls out of the cores' own caches */
    while (bulk > 16 * TRYST_KIB && (size_t) bulk * (ranks - 1) > BULK_PER_RANK)
        bulk /= 2;
    return (struct tryst_fastbox_shape){(uint32_t) tryst_min(256, bulk / 256), bulk};
}

static size_t mailbox_size(unsigned ranks)
{
    return tryst_round_up(offsetof(struct mailbox, knocks) + tryst_round_up(ranks, KNOCK_BITS) / 8,
                          TRYST_APART);
}

static size_t mailbox_offset(unsigned ranks, unsigned rank)
{
    return tryst_round_up(sizeof(struct node) + ranks * sizeof(struct tryst_board), TRYST_APART) +
           rank * mailbox_size(ranks);
}

static size_t fastbox_offset(unsigned ranks, unsigned reader, unsigned writer)
{
    size_t index = (size_t) reader * (ranks - 1) + writer - (writer > reader);
    return mailbox_offset(ranks, ranks) + index * tryst_fastbox_size(shape_for(ranks));
}

size_t tryst_shm_segment_size(unsigned ranks)
{
    return fastbox_offset(ranks, ranks, 0);
}

static void knock(struct neighbour *neighbour)
{
    struct mailbox *mailbox = neighbour->mailbox;
    unsigned rank = neighbour->shm->rank;
    atomic_fetch_or(&mailbox->knocks[rank / KNOCK_BITS], UINT64_C(1) << rank % KNOCK_BITS);
    if (atomic_load(&mailbox->asleep) && atomic_exchange(&mailbox->asleep, false))
        tryst_doorbell_ring(neighbour->shm->bell, &mailbox->doorbell);
}

static inline void notify(struct neighbour *neighbour)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (!atomic_load_explicit(neighbour->watches_us, memory_order_relaxed))
        knock(neighbour);
}

static void *claim(struct tryst_link *link, size_t header_size, size_t data_size)
{
    return tryst_fastbox_claim(&TRYST_CONTAINER(link, struct neighbour, link)->boxes, header_size,
                               data_size);
}

static void publish(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                    size_t header_size, size_t data_size)
{
    struct neighbour *neighbour = TRYST_CONTAINER(link, struct neighbour, link);
    tryst_fastbox_publish(&neighbour->boxes, kind, header, header_size, data_size);
    notify(neighbour);
}

__attribute__((flatten)) static bool write_record(struct tryst_link *link,
                                                  enum tryst_record_kind kind, const void *header,
                                                  size_t header_size, const void *data, size_t size)
{
    void *room = claim(link, header_size, size);
    if (!room)
        return false;
    tryst_copy_small(room, data, size);
    publish(link, kind, header, header_size, size);
    return true;
}

const struct tryst_transport tryst_shm_transport = {.memory = &tryst_attach_memory,
                                                    .shared_memory = true,
                                                    .claim = claim,
                                                    .publish = publish,
                                                    .write = write_record};

static void attach_neighbour(struct tryst_shm *shm, char *segment, unsigned rank)
{
    static const _Atomic bool never;
    struct tryst_fastbox_shape shape = shape_for(shm->ranks);
    struct neighbour *neighbour = &shm->neighbours[rank];
    neighbour->shm = shm;
    neighbour->mailbox = (void *) (segment + mailbox_offset(shm->ranks, rank));
    neighbour->boxes = tryst_fastbox_attach(segment + fastbox_offset(shm->ranks, rank, shm->rank),
                                            segment + fastbox_offset(shm->ranks, shm->rank, rank),
                                            shape, shm->rank > rank);
    neighbour->watches_us = shm->has_membarrier ? &neighbour->boxes.out.box->watched : &never;
    neighbour->attachment.process = &neighbour->mailbox->process;
    neighbour->link = (struct tryst_link){.transport = &tryst_shm_transport,
                                          .endpoint = &neighbour->attachment,
                                          .record_max = tryst_fastbox_record_max(shape)};
}

struct tryst_shm *tryst_shm_open(void *segment, unsigned ranks, unsigned rank, bool threaded,
                                 const struct tryst_listener *listener,
                                 const struct tryst_doorbell *bell)
{
    size_t size = sizeof(struct tryst_shm) + ranks * sizeof(struct neighbour);
    struct tryst_shm *shm = memset(tryst_alloc_pages(size), 0, size);
    shm->listener = listener;
    shm->bell = bell;
    shm->rank = rank;
    shm->ranks = ranks;
    shm->has_membarrier = !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0);
    shm->token = tryst_random();
    shm->polled = tryst_alloc(ranks * sizeof(struct neighbour *));
    shm->mailbox = (void *) ((char *) segment + mailbox_offset(ranks, rank));
    shm->node = segment;
    if (threaded)
        shm->node->threaded = true;
    shm->mailbox->process = tryst_attach_introduce(&shm->token);
    shm->mailbox->doorbell = bell->name;
    for (unsigned other = 0; other < ranks; other++)
        if (other != rank)
            attach_neighbour(shm, segment, other);
    return shm;
}

void tryst_shm_close(struct tryst_shm *shm)
{
    free(shm->polled);
    free(shm);
}

struct tryst_link *tryst_shm_link(struct tryst_shm *shm, unsigned rank)
{
    return &shm->neighbours[rank].link;
}

struct tryst_board *tryst_shm_boards(const struct tryst_shm *shm)
{
    return shm->node->threaded ? NULL : shm->node->boards;
}

void tryst_shm_notify_all(struct tryst_shm *shm)
{
    for (unsigned other = 0; other < shm->ranks; other++)
        if (other != shm->rank)
            notify(&shm->neighbours[other]);
}

size_t tryst_shm_capacity(const struct tryst_shm *shm)
{
    return shape_for(shm->ranks).bulk;
}

static void set_watched(struct neighbour *neighbour, bool watched)
{
    neighbour->watched = watched;
    atomic_store_explicit(&neighbour->boxes.in.box->watched, watched, memory_order_relaxed);
}

/* Afterwards, each of those writers will knock, or what it wrote without knocking is visible. */
static void stop_watching(struct tryst_shm *shm, bool even_if_heard)
{
    bool any = false;
    for (unsigned i = 0; i < shm->polled_count; i++) {
        struct neighbour *neighbour = shm->polled[i];
        if (neighbour->watched && (even_if_heard || !neighbour->heard)) {
            set_watched(neighbour, false);
            any = true;
        }
    }
    if (any && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0))
        shm->has_membarrier = false;
}

static void forget_silent_neighbours(struct tryst_shm *shm)
{
    stop_watching(shm, false);
    unsigned kept = 0;
    for (unsigned i = 0; i < shm->polled_count; i++) {
        struct neighbour *neighbour = shm->polled[i];
        struct tryst_record record;
        neighbour->polled = neighbour->heard || tryst_fastbox_peek(&neighbour->boxes, &record);
        neighbour->heard = false;
        if (neighbour->polled)
            shm->polled[kept++] = neighbour;
    }
    shm->polled_count = kept;
}

static bool answer_knocks(struct tryst_shm *shm)
{
    bool any = false;
    for (unsigned word = 0; word * KNOCK_BITS < shm->ranks; word++) {
        if (!atomic_load_explicit(&shm->mailbox->knocks[word], memory_order_relaxed))
            continue;
        any = true;
        for (uint64_t bits = atomic_exchange(&shm->mailbox->knocks[word], 0); bits;
             bits &= bits - 1) {
            struct neighbour *neighbour =
                &shm->neighbours[word * KNOCK_BITS + (unsigned) __builtin_ctzll(bits)];
            if (!neighbour->polled)
                shm->polled[shm->polled_count++] = neighbour;
            neighbour->polled = neighbour->heard = true;
            if (shm->has_membarrier && !neighbour->watched)
                set_watched(neighbour, true);
        }
    }
    return any;
}

static inline bool drain(struct tryst_shm *shm, struct neighbour *neighbour)
{
    struct tryst_record record;
    unsigned count = 0;
    for (bool go_on = true;
         go_on && count < RECORDS_PER_TURN && tryst_fastbox_peek(&neighbour->boxes, &record);
         count++) {
        go_on = shm->listener->record(&neighbour->link, &record);
        if (tryst_fastbox_consume(&neighbour->boxes, &record))
            notify(neighbour);
    }
    if (!count)
        return false;
    neighbour->heard = true;
    tryst_counters.shm_packets += count;
    return true;
}

bool tryst_shm_poll(struct tryst_shm *shm)
{
    bool any = answer_knocks(shm);
    for (unsigned i = 0; i < shm->polled_count; i++)
        any |= drain(shm, shm->polled[i]);
    if (shm->polled_count > ALWAYS_WATCHED && ++shm->polls % POLLS_PER_SWEEP == 0)
        forget_silent_neighbours(shm);
    return any;
}

void tryst_shm_arm(struct tryst_shm *shm)
{
    atomic_store(&shm->mailbox->asleep, true);
    stop_watching(shm, true);
    atomic_thread_fence(memory_order_seq_cst);
}

void tryst_shm_disarm(struct tryst_shm *shm)
{
    atomic_store_explicit(&shm->mailbox->asleep, false, memory_order_relaxed);
}

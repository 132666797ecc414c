/* A reader polls only the fastboxes of peers that sent lately, and marks those `watched`. A writer
 * that finds its fastbox unwatched announces the record: it sets its bit in the reader's mailbox,
 * and rings the doorbell if the reader sleeps.
 *
 * The writer needs a full fence between publishing and looking at `watched`. The reader supplies
 * it, with membarrier(2), on the rare occasion that it stops watching. Where that call is refused,
 * and to a rank that shares its core, writers always announce. test/model/wake.pml checks this
 * protocol. */
#include "shm.h"

#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach.h"
#include "fastbox.h"
#include "tryst/counters.h"
#include "tryst/wire.h"

enum {
    ANNOUNCEMENT_BITS = 64,
    RECORDS_PER_TURN = 16,
    ALWAYS_WATCHED = 8, /* polling this many costs less than an announcement */
    POLLS_PER_SWEEP = 1 << 14
};

/* What one rank's incoming rings may take together. */
constexpr size_t BULK_PER_RANK = 2 * TRYST_MIB + 512 * TRYST_KIB;

struct neighbour {
    struct tryst_link link;
    struct tryst_duplex boxes;
    const _Atomic bool *watches_us;
    struct tryst_mailbox *mailbox;
    struct tryst_shm *shm;
    struct tryst_attachment attachment;
    bool polled, watched, heard;
};

struct tryst_shm {
    const struct tryst_listener *listener;
    const struct tryst_doorbell *bell;
    struct tryst_coll_buffer *coll_buffers;
    struct tryst_mailbox *mailbox;
    unsigned rank, ranks;
    bool never_watches;
    bool has_membarrier, owes_membarrier;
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
    struct tryst_fastbox_shape shape = {(uint32_t) tryst_min(256, bulk / 256), bulk, 0};
    /* Half as much again, unless even the smallest rings take more than their share. */
    if ((size_t) bulk * (ranks - 1) <= BULK_PER_RANK)
        shape.cells = (uint32_t) (bulk / 2 / (tryst_fastbox_record_max(shape) - TRYST_LINE));
    return shape;
}

static size_t mailbox_size(unsigned ranks)
{
    return tryst_round_up(offsetof(struct tryst_mailbox, announcements) +
                              tryst_round_up(ranks, ANNOUNCEMENT_BITS) / 8,
                          TRYST_APART);
}

static size_t mailbox_offset(unsigned ranks, unsigned rank)
{
    return ranks * sizeof(struct tryst_coll_buffer) + rank * mailbox_size(ranks);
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

[[gnu::noinline]] static void announce(struct neighbour *neighbour)
{
    struct tryst_mailbox *mailbox = neighbour->mailbox;
    unsigned rank = neighbour->shm->rank;
    atomic_fetch_or(&mailbox->announcements[rank / ANNOUNCEMENT_BITS],
                    UINT64_C(1) << rank % ANNOUNCEMENT_BITS);
    if (atomic_load(&mailbox->asleep) && atomic_exchange(&mailbox->asleep, false))
        tryst_doorbell_ring(neighbour->shm->bell, &mailbox->doorbell);
}

static inline void notify(struct neighbour *neighbour)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(!atomic_load_explicit(neighbour->watches_us, memory_order_relaxed), false))
        announce(neighbour);
}

TRYST_FASTBOX_INLINE void *claim(struct tryst_link *link, size_t header_size, size_t data_size)
{
    return tryst_fastbox_claim(&TRYST_CONTAINER(link, struct neighbour, link)->boxes, header_size,
                               data_size);
}

TRYST_FASTBOX_INLINE void publish(struct tryst_link *link, enum tryst_record_kind kind,
                                  const void *header, size_t header_size, size_t data_size)
{
    struct neighbour *neighbour = TRYST_CONTAINER(link, struct neighbour, link);
    tryst_fastbox_publish(&neighbour->boxes, kind, header, header_size, data_size);
    notify(neighbour);
}

[[gnu::always_inline]] static inline bool write_whole(struct tryst_link *link,
                                                      struct tryst_record record)
{
    return tryst_link_write_with(link, (struct tryst_transport){.claim = claim, .publish = publish},
                                 record);
}

[[gnu::noinline]] static bool write_any(struct tryst_link *link, enum tryst_record_kind kind,
                                        const void *header, size_t header_size, const void *data,
                                        size_t size)
{
    return write_whole(link, (struct tryst_record){kind, header, header_size, data, size});
}

/* The same code, once more for the sizes of a short message, which the compiler then knows. */
static bool write_record(struct tryst_link *link, enum tryst_record_kind kind, const void *header,
                         size_t header_size, const void *data, size_t size)
{
    if (header_size != TRYST_SHORT_HEADER ||
        size > sizeof((struct tryst_slot){}.body) - TRYST_SHORT_HEADER)
        return write_any(link, kind, header, header_size, data, size);
    return write_whole(link, (struct tryst_record){kind, header, TRYST_SHORT_HEADER, data, size});
}

static void wake(struct tryst_link *link)
{
    notify(TRYST_CONTAINER(link, struct neighbour, link));
}

const struct tryst_transport tryst_shm_transport = {.memory = &tryst_attach_memory,
                                                    .shared_memory = true,
                                                    .claim = claim,
                                                    .publish = publish,
                                                    .write = write_record,
                                                    .wake = wake};

static void attach_neighbour(struct tryst_shm *shm, char *segment, unsigned rank)
{
    static const _Atomic bool never;
    struct tryst_fastbox_shape shape = shape_for(shm->ranks);
    struct neighbour *neighbour = &shm->neighbours[rank];
    neighbour->shm = shm;
    neighbour->mailbox = (void *) (segment + mailbox_offset(shm->ranks, rank));
    neighbour->boxes = tryst_fastbox_attach(
        (void *) (segment + fastbox_offset(shm->ranks, rank, shm->rank)),
        (void *) (segment + fastbox_offset(shm->ranks, shm->rank, rank)), shape, shm->rank > rank);
    neighbour->watches_us = shm->has_membarrier ? &neighbour->boxes.out.box->watched : &never;
    neighbour->attachment.process = &neighbour->mailbox->process;
    neighbour->link = (struct tryst_link){.transport = &tryst_shm_transport,
                                          .endpoint = &neighbour->attachment,
                                          .record_max = tryst_fastbox_record_max(shape),
                                          .own_offers = neighbour->boxes.out.box->offers,
                                          .peer_offers = neighbour->boxes.in.box->offers};
}

struct tryst_shm *tryst_shm_open(void *segment, unsigned ranks, unsigned rank,
                                 struct tryst_domain domain, const struct tryst_listener *listener,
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
    shm->coll_buffers = segment;
    shm->mailbox->domain = domain;
    if (sched_getaffinity(0, sizeof(cpu_set_t), &shm->mailbox->cores)) /* more than a set holds */
        memset(&shm->mailbox->cores, 0xFF, sizeof(cpu_set_t));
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

struct tryst_coll_buffer *tryst_shm_coll_buffers(const struct tryst_shm *shm)
{
    return shm->coll_buffers;
}

struct tryst_domain tryst_shm_domain(const struct tryst_shm *shm, unsigned rank)
{
    return (rank == shm->rank ? shm->mailbox : shm->neighbours[rank].mailbox)->domain;
}

struct tryst_crowd tryst_shm_crowd(const struct tryst_shm *shm)
{
    cpu_set_t all = shm->mailbox->cores, common;
    unsigned ranks = 1;
    for (unsigned other = 0; other < shm->ranks; other++) {
        if (other == shm->rank)
            continue;
        const cpu_set_t *cores = &shm->neighbours[other].mailbox->cores;
        CPU_AND(&common, cores, &shm->mailbox->cores);
        if (CPU_COUNT(&common)) {
            CPU_OR(&all, &all, cores);
            ranks++;
        }
    }
    return (struct tryst_crowd){ranks, (unsigned) CPU_COUNT(&all)};
}

void tryst_shm_rely_on_announcements(struct tryst_shm *shm)
{
    shm->never_watches = true;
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

static void stop_watching(struct tryst_shm *shm, bool even_if_heard)
{
    for (unsigned i = 0; i < shm->polled_count; i++) {
        struct neighbour *neighbour = shm->polled[i];
        if (neighbour->watched && (even_if_heard || !neighbour->heard)) {
            set_watched(neighbour, false);
            shm->owes_membarrier = true;
        }
    }
}

/* Afterwards, each unwatched writer will announce, or what it wrote unannounced is visible. */
static void fence_writers(struct tryst_shm *shm)
{
    if (shm->owes_membarrier && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0))
        shm->has_membarrier = false;
    shm->owes_membarrier = false;
}

[[gnu::noinline]] static void forget_silent_neighbours(struct tryst_shm *shm)
{
    stop_watching(shm, false);
    fence_writers(shm);
    unsigned kept = 0;
    for (unsigned i = 0; i < shm->polled_count; i++) {
        struct neighbour *neighbour = shm->polled[i];
        neighbour->polled = neighbour->heard || tryst_fastbox_peek(&neighbour->boxes);
        neighbour->heard = false;
        if (neighbour->polled)
            shm->polled[kept++] = neighbour;
    }
    shm->polled_count = kept;
}

[[gnu::noinline]] static void take_announcements(struct tryst_shm *shm, unsigned word)
{
    for (uint64_t bits = atomic_exchange(&shm->mailbox->announcements[word], 0); bits;
         bits &= bits - 1) {
        struct neighbour *neighbour =
            &shm->neighbours[word * ANNOUNCEMENT_BITS + (unsigned) __builtin_ctzll(bits)];
        if (!neighbour->polled)
            shm->polled[shm->polled_count++] = neighbour;
        neighbour->polled = neighbour->heard = true;
        if (shm->has_membarrier && !shm->never_watches && !neighbour->watched)
            set_watched(neighbour, true);
    }
}

static inline void drain(struct tryst_shm *shm, struct neighbour *neighbour,
                         struct tryst_slot *slot)
{
    unsigned count = 0;
    bool go_on;
    do {
        struct tryst_record record = tryst_fastbox_record(&neighbour->boxes, slot);
        go_on = shm->listener->record(&neighbour->link, &record);
        if (tryst_fastbox_consume(&neighbour->boxes, slot))
            notify(neighbour);
    } while (++count < RECORDS_PER_TURN && go_on && (slot = tryst_fastbox_peek(&neighbour->boxes)));
    neighbour->heard = true;
    tryst_counters.shm_packets += count;
}

bool tryst_shm_poll(struct tryst_shm *shm)
{
    bool any = false;
    unsigned word = 0;
    do {
        if (atomic_load_explicit(&shm->mailbox->announcements[word], memory_order_relaxed)) {
            take_announcements(shm, word);
            any = true;
        }
    } while (++word * ANNOUNCEMENT_BITS < shm->ranks);
    for (unsigned i = 0; i < shm->polled_count; i++) {
        struct tryst_slot *slot = tryst_fastbox_peek(&shm->polled[i]->boxes);
        if (slot) {
            drain(shm, shm->polled[i], slot);
            any = true;
        } else if (shm->never_watches) {
            shm->polled[i]->polled = false;
            shm->polled[i--] = shm->polled[--shm->polled_count];
        }
    }
    if (shm->polled_count > ALWAYS_WATCHED && ++shm->polls % POLLS_PER_SWEEP == 0)
        forget_silent_neighbours(shm);
    return any;
}

void tryst_shm_arm(struct tryst_shm *shm, enum tryst_arming arming)
{
    atomic_store(&shm->mailbox->asleep, true);
    stop_watching(shm, true);
    if (arming == TRYST_ARM_AT_ONCE)
        fence_writers(shm);
    atomic_thread_fence(memory_order_seq_cst);
}

void tryst_shm_disarm(struct tryst_shm *shm)
{
    atomic_store_explicit(&shm->mailbox->asleep, false, memory_order_relaxed);
}

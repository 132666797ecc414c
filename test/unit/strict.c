#include "strict.h"

#include "../check.h"

enum { KEY_MAX = 1024, LOOK_AHEAD = 8, FRAME_MAX = 4096, GATHERED_FRAME_MAX = 65536 };

struct region {
    LIST_ENTRY(region) siblings;
    unsigned node, access;
    char *base;
    size_t size;
    uint64_t address;
    char key[KEY_MAX];
};

struct event {
    TAILQ_ENTRY(event) line;
    enum {
        FRAME,
        SENT,
        RMA,
        LANDING
    } kind; /* a landing is a put that has completed, unseen as yet */
    unsigned from, to;
    struct tryst_frame *frame;
    struct tryst_rma *rma;
    struct tryst_rma landing;
    size_t size;
    char bytes[];
};

static struct node {
    struct tryst_fabric fabric;
    unsigned number;
    TAILQ_HEAD(, event) events;
    size_t bytes_from[STRICT_NODES];
} nodes[STRICT_NODES];

static struct strict_rules rules;
static LIST_HEAD(, region) regions;
static unsigned open_regions;
static uint64_t last_key;
static size_t peak_bytes;

static bool chance(unsigned percent)
{
    return draw(&rules.seed, 100) < percent;
}

static struct event *add_event(unsigned node, struct event fields, const void *bytes)
{
    struct event *event = tryst_alloc(sizeof *event + fields.size);
    *event = fields;
    tryst_copy_small(event->bytes, bytes, fields.size);
    TAILQ_INSERT_TAIL(&nodes[node].events, event, line);
    return event;
}

static bool expose(struct tryst_memory *memory, void *base, size_t size, unsigned access,
                   struct tryst_region *exposed)
{
    CHECK(rules.style != TRYST_RMA_NONE && size > 0);
    if (chance(rules.refusal_percent))
        return false;
    struct region *region = tryst_alloc(sizeof *region);
    *region = (struct region){.node = TRYST_CONTAINER(memory, struct node, fabric.memory)->number,
                              .access = access,
                              .base = base,
                              .size = size,
                              .address = draw(&rules.seed, 1 << 30)};
    last_key++;
    for (size_t i = 0; i < rules.key_size; i++)
        region->key[i] = (char) (i < 4 ? last_key >> 8 * i : pattern(last_key, i));
    LIST_INSERT_HEAD(&regions, region, siblings);
    open_regions++;
    *exposed = (struct tryst_region){.address = region->address,
                                     .key = region->key,
                                     .key_size = rules.key_size,
                                     .handle = region};
    return true;
}

static void withdraw(struct tryst_memory *memory, struct tryst_region *exposed)
{
    (void) memory;
    struct region *region = exposed->handle;
    LIST_REMOVE(region, siblings);
    open_regions--;
    free(region);
}

static char *target_of(const struct tryst_rma *rma, unsigned node)
{
    struct region *region;
    CHECK(rma->key_size == rules.key_size && rma->size > 0 && rma->size <= rules.rma_max);
    LIST_FOREACH (region, &regions, siblings)
        if (!memcmp(region->key, rma->key, rules.key_size))
            break;
    CHECK(region && region->node == node && region->access & rma->access);
    CHECK(region->access != (TRYST_READ | TRYST_WRITE) || region->size <= sizeof(uint64_t));
    CHECK(rma->remote >= region->address &&
          rma->remote - region->address + rma->size <= region->size);
    return region->base + (rma->remote - region->address);
}

static void perform(const struct tryst_rma *rma, unsigned node, size_t size)
{
    if (rma->access == TRYST_WRITE)
        memcpy(target_of(rma, node), rma->local, size);
    else
        memcpy(rma->local, target_of(rma, node), size);
}

static enum tryst_status start(struct tryst_memory *memory, struct tryst_link *link,
                               struct tryst_rma *rma)
{
    unsigned from = TRYST_CONTAINER(memory, struct node, fabric.memory)->number,
             to = ((struct node *) link->endpoint)->number;
    target_of(rma, to);
    if (chance(rules.busy_percent))
        return TRYST_AGAIN;
    if (chance(rules.refusal_percent))
        return TRYST_REFUSED;
    if (rules.style == TRYST_RMA_BY_CALLER) {
        perform(rma, to, rma->size);
        return TRYST_DONE;
    }
    add_event(from, (struct event){.kind = RMA, .from = from, .to = to, .rma = rma}, nullptr);
    return TRYST_STARTED;
}

static void finish_rma(const struct event *event)
{
    struct tryst_rma *rma = event->rma;
    bool fails = chance(rules.refusal_percent);
    if (!fails && rma->access == TRYST_WRITE && !rma->confirm && chance(50)) {
        struct event fields = {.kind = LANDING,
                               .from = event->from,
                               .to = event->to,
                               .landing = *rma,
                               .size = rma->size + rma->key_size};
        char *bytes = tryst_alloc(fields.size);
        memcpy(mempcpy(bytes, rma->local, rma->size), rma->key, rma->key_size);
        add_event(event->to, fields, bytes);
        free(bytes);
    } else {
        perform(rma, event->to, fails ? rma->size / 2 : rma->size);
    }
    rma->done(rma, !fails);
}

/* As the frame and its loan read now. */
static const char *gathered(const struct tryst_frame *frame)
{
    static char bytes[GATHERED_FRAME_MAX];
    struct iovec pieces[TRYST_FRAME_PIECES];
    char *end = bytes;
    if (!frame->loan.iov_len)
        return frame->bytes;
    CHECK(rules.gathers);
    tryst_frame_pieces(frame, pieces);
    for (size_t i = 0; i < TRYST_FRAME_PIECES; i++)
        end = mempcpy(end, pieces[i].iov_base, pieces[i].iov_len);
    return bytes;
}

static void put_on_wire(unsigned from, struct node *to, const struct tryst_frame *frame)
{
    to->bytes_from[from] += frame->size;
    peak_bytes = tryst_max(peak_bytes, to->bytes_from[from]);
    add_event(to->number, (struct event){.kind = FRAME, .from = from, .size = frame->size},
              gathered(frame));
}

static void happen(struct node *node, struct event *event)
{
    struct tryst_fabric_listener *listener = node->fabric.listener;
    switch (event->kind) {
    case FRAME:
        node->bytes_from[event->from] -= event->size;
        listener->arrived(listener, event->bytes, event->size);
        break;
    case SENT:
        CHECK(event->size == event->frame->size &&
              !memcmp(event->bytes, gathered(event->frame), event->size));
        if (event->frame->loan.iov_len) /* a loan is read as late as can be */
            put_on_wire(node->number, &nodes[event->to], event->frame);
        listener->sent(event->frame, true);
        break;
    case RMA:
        finish_rma(event);
        break;
    case LANDING:
        event->landing.local = event->bytes;
        event->landing.key = event->bytes + event->landing.size;
        perform(&event->landing, event->to, event->landing.size);
    }
}

static bool poll_node(struct tryst_fabric *fabric)
{
    struct node *node = TRYST_CONTAINER(fabric, struct node, fabric);
    bool any = false;
    for (struct event *event; (event = TAILQ_FIRST(&node->events)) && chance(80); any = true) {
        /* Nothing overtakes a landing. The analyzer loses track of TAILQ_REMOVE. */
        // NOLINTBEGIN(clang-analyzer-unix.Malloc)
        for (size_t skip = draw(&rules.seed, LOOK_AHEAD);
             skip && event->kind != LANDING && TAILQ_NEXT(event, line); skip--)
            event = TAILQ_NEXT(event, line);
        TAILQ_REMOVE(&node->events, event, line);
        happen(node, event);
        free(event);
        // NOLINTEND(clang-analyzer-unix.Malloc)
    }
    return any;
}

static enum tryst_status send_frame(struct tryst_fabric *fabric, void *endpoint,
                                    struct tryst_frame *frame)
{
    struct node *to = endpoint;
    unsigned from = TRYST_CONTAINER(fabric, struct node, fabric)->number;
    CHECK(frame->size <= fabric->frame_max);
    if (chance(rules.busy_percent))
        return TRYST_AGAIN;
    bool at_once = chance(50);
    if (at_once || !frame->loan.iov_len)
        put_on_wire(from, to, frame);
    if (at_once)
        return TRYST_DONE;
    add_event(from,
              (struct event){.kind = SENT, .to = to->number, .frame = frame, .size = frame->size},
              gathered(frame));
    return TRYST_STARTED;
}

static void *connect_to(struct tryst_fabric *fabric, const void *address, size_t size, bool foreign)
{
    (void) fabric, (void) foreign;
    unsigned number;
    CHECK(size == sizeof number);
    memcpy(&number, address, size);
    return &nodes[number];
}

static void disconnect(struct tryst_fabric *fabric, void *endpoint)
{
    (void) fabric, (void) endpoint;
}

static void forget(struct tryst_fabric *fabric, struct tryst_frame *frame)
{
    (void) fabric, (void) frame;
}

static void stop(struct tryst_fabric *fabric)
{
    struct node *node = TRYST_CONTAINER(fabric, struct node, fabric);
    for (struct event *event = TAILQ_FIRST(&node->events), *next; event; event = next) {
        next = TAILQ_NEXT(event, line);
        free(event);
    }
    TAILQ_INIT(&node->events);
}

void strict_begin(struct strict_rules new_rules)
{
    CHECK(new_rules.key_size >= 4 && new_rules.key_size <= KEY_MAX);
    rules = new_rules;
    peak_bytes = 0;
}

struct tryst_fabric *strict_open(unsigned number)
{
    struct node *node = &nodes[number];
    *node = (struct node){.fabric = {.memory = {rules.style, rules.rma_max, rules.segment_min,
                                                expose, withdraw, start},
                                     .grade = TRYST_GRADE_SOFTWARE,
                                     .frame_max = rules.gathers ? GATHERED_FRAME_MAX : FRAME_MAX,
                                     .gathers = rules.gathers,
                                     .address = &node->number,
                                     .address_size = sizeof node->number,
                                     .connect = connect_to,
                                     .disconnect = disconnect,
                                     .send = send_frame,
                                     .forget = forget,
                                     .poll = poll_node,
                                     .stop = stop,
                                     .close = stop},
                          .number = number};
    TAILQ_INIT(&node->events);
    return &node->fabric;
}

bool strict_is_quiet(void)
{
    for (unsigned i = 0; i < STRICT_NODES; i++)
        if (!TAILQ_EMPTY(&nodes[i].events))
            return false;
    return true;
}

unsigned strict_open_regions(void)
{
    return open_regions;
}

size_t strict_peak_bytes(void)
{
    return peak_bytes;
}

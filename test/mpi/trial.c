/* Every collective, in every form, against a plain reference. A trial depends on its number and on
 * the number of ranks alone. TRYST_TEST_TRIALS of them run, from TRYST_TEST_FIRST_TRIAL on.
 * TRYST_TEST_COLLECTIVE picks those of one collective, and TRYST_TEST_VERBOSE announces each.
 * With TRYST_TEST_PLAIN, only reductions use derived types. */
#include "trial.h"

enum { EVERYONE = -1, TRIALS_OF_A_GROUP = 16, RESTARTS = 3 };

enum pattern { NOTHING, FROM_ROOT, TO_ROOT, AMONG_ALL, ALONG_EDGES, REDUCTION };

static const struct traits {
    const char *name;
    enum pattern pattern;
    bool personal; /* a sender has other words for each receiver */
    enum spacing sending, receiving;
} traits[COLLECTIVES] = {
    [BARRIER] = {"barrier", NOTHING, false, REGULAR, REGULAR},
    [BCAST] = {"bcast", FROM_ROOT, false, REGULAR, REGULAR},
    [GATHER] = {"gather", TO_ROOT, false, REGULAR, REGULAR},
    [GATHERV] = {"gatherv", TO_ROOT, false, REGULAR, VARYING},
    [SCATTER] = {"scatter", FROM_ROOT, true, REGULAR, REGULAR},
    [SCATTERV] = {"scatterv", FROM_ROOT, true, VARYING, REGULAR},
    [ALLGATHER] = {"allgather", AMONG_ALL, false, REGULAR, REGULAR},
    [ALLGATHERV] = {"allgatherv", AMONG_ALL, false, REGULAR, VARYING},
    [ALLTOALL] = {"alltoall", AMONG_ALL, true, REGULAR, REGULAR},
    [ALLTOALLV] = {"alltoallv", AMONG_ALL, true, VARYING, VARYING},
    [ALLTOALLW] = {"alltoallw", AMONG_ALL, true, TYPED, TYPED},
    [REDUCE] = {"reduce", REDUCTION, false, REGULAR, REGULAR},
    [ALLREDUCE] = {"allreduce", REDUCTION, false, REGULAR, REGULAR},
    [REDUCE_SCATTER] = {"reduce_scatter", REDUCTION, true, REGULAR, REGULAR},
    [REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", REDUCTION, true, REGULAR, REGULAR},
    [SCAN] = {"scan", REDUCTION, false, REGULAR, REGULAR},
    [EXSCAN] = {"exscan", REDUCTION, false, REGULAR, REGULAR},
    [NEIGHBOR_ALLGATHER] = {"neighbor_allgather", ALONG_EDGES, false, REGULAR, REGULAR},
    [NEIGHBOR_ALLGATHERV] = {"neighbor_allgatherv", ALONG_EDGES, false, REGULAR, VARYING},
    [NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", ALONG_EDGES, true, REGULAR, REGULAR},
    [NEIGHBOR_ALLTOALLV] = {"neighbor_alltoallv", ALONG_EDGES, true, VARYING, VARYING},
    [NEIGHBOR_ALLTOALLW] = {"neighbor_alltoallw", ALONG_EDGES, true, TYPED, TYPED},
};

enum operation { BUILTIN_SUM, USER_SUM, COMPOSITION, OPERATIONS };

struct trial {
    uint64_t seed;
    const struct group *group;
    const struct traits *traits;
    struct call call;
    enum operation operation;
    bool in_place, frees_early;
    bool is_root, meets_root;
    size_t grain, grains; /* a typical message has so many runs of so many words */
    struct buffer send, receive;
    /* In place, the words to send lie in the receive buffer, from this block on. Otherwise -1. */
    int own_block;
    struct message share; /* of the result of a reduction */
    int contributors;     /* to that share: so many of the first peers */
};

/* The one under way, for the user's operation. */
static struct trial trial;

static uint32_t word_of(const struct message *message, size_t index, int round)
{
    uint64_t stream = (uint64_t) message->from * KIB + (uint64_t) message->label;
    return hash(trial.seed + round, stream, message->first + index);
}

static uint32_t combine(uint32_t left, uint32_t right)
{
    if (trial.operation != COMPOSITION)
        return left + right;
    /* A word is the map x -> ax + b, on 16 bits. An odd `a` loses nothing. */
    uint32_t left_a = left >> 16 | 1, right_a = right >> 16 | 1;
    return left_a * right_a << 16 | ((left_a * right + left) & 0xFFFF);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void user_operation(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    const struct shape *shape = &trial.send.shapes[0];
    int size;
    MPI_Type_size(*type, &size);
    CHECK(size == shape->width * (int) sizeof(uint32_t));
    for (size_t i = 0; i < (size_t) *count * shape->width; i++) {
        uint32_t *result = shape_word(shape, in_out, i);
        *result = combine(*shape_word(shape, in, i), *result);
    }
}

static struct message message_of(int from, int label)
{
    struct message message = {from, trial.traits->personal ? label : EVERYONE, 0, trial.grains};
    if (trial.traits->sending != REGULAR || trial.traits->receiving != REGULAR) {
        /* In place, two ranks exchange equal amounts. */
        bool swap = trial.in_place && trial.traits->personal && from > label;
        uint32_t luck = hash(trial.seed, swap ? label : from, swap ? from : message.label);
        message.length = luck % 4 ? luck / 4 % (2 * trial.grains + 1) : 0;
    } else if (trial.group->kind == INTER && trial.traits->pattern == AMONG_ALL &&
               (from == rank) == trial.group->side) {
        message.length = trial.grains * (trial.seed % 3); /* the two directions may differ */
    }
    message.length *= trial.grain;
    return message;
}

static void add(struct buffer *buffer, struct message message)
{
    buffer->significant = true;
    buffer->messages[buffer->blocks++] = message;
}

static void plan_movement(int root)
{
    const struct group *group = trial.group;
    enum pattern pattern = trial.traits->pattern;
    bool to_all = pattern == AMONG_ALL || (pattern == FROM_ROOT && trial.is_root);
    bool from_all = pattern == AMONG_ALL || (pattern == TO_ROOT && trial.is_root);
    for (int i = 0; to_all && i < (trial.traits->personal ? group->peer_count : 1); i++)
        add(&trial.send, message_of(rank, group->peers[i]));
    for (int i = 0; from_all && i < group->peer_count; i++)
        add(&trial.receive, message_of(group->peers[i], rank));
    if (pattern == TO_ROOT && trial.meets_root)
        add(&trial.send, message_of(rank, group->peers[root]));
    if (pattern == FROM_ROOT && trial.meets_root &&
        !(trial.is_root && (trial.in_place || trial.call.collective == BCAST)))
        add(&trial.receive, message_of(group->peers[root], rank));
    if (trial.in_place && from_all)
        trial.own_block = trial.traits->personal ? 0 : group->me;
}

static void plan_edges(void)
{
    const struct group *group = trial.group;
    trial.send.significant = trial.receive.significant = true;
    for (int i = 0; i < (trial.traits->personal ? group->out_degree : 1); i++)
        add(&trial.send, message_of(rank, group->out[i].label));
    for (int i = 0; i < group->in_degree; i++)
        add(&trial.receive, message_of(group->in[i].from, group->in[i].label));
}

/* Where the share of this member of the local group begins, in a vector that is scattered. */
static size_t share_start(int member, size_t length)
{
    size_t size = trial.group->size, step = length / trial.grain / size;
    size_t steps = member;
    if (trial.call.collective == REDUCE_SCATTER && member > 0 && steps < size) {
        uint32_t luck = hash(trial.seed, member, trial.group->side);
        return (steps * step + (luck % 2 ? step : luck / 2 % (step + 1))) * trial.grain;
    }
    return steps * step * trial.grain;
}

static void plan_reduction(void)
{
    const struct group *group = trial.group;
    enum collective collective = trial.call.collective;
    struct message whole = {rank, EVERYONE, 0, trial.grains * trial.grain};
    if (trial.traits->personal)
        whole.length *= (size_t) group->size * (group->kind == INTER ? group->peer_count : 1);
    trial.share = whole;
    if (trial.traits->personal) {
        trial.share.first = share_start(group->me, whole.length);
        trial.share.length = share_start(group->me + 1, whole.length) - trial.share.first;
    }
    trial.contributors = collective == SCAN     ? group->me + 1
                         : collective == EXSCAN ? group->me
                                                : group->peer_count;
    add(&trial.send, whole);
    if (collective == REDUCE && !trial.is_root)
        return;
    add(&trial.receive, trial.in_place ? whole : trial.share);
    if (trial.in_place)
        trial.own_block = 0;
}

/* A reduction has one type, and one set of counts, for both buffers and all ranks. */
static void open_reduction(void)
{
    struct buffer *send = &trial.send;
    struct division *division = &send->division;
    send->messages[0].first = trial.grain; /* only so that the shape divides every share */
    if (!send->messages[0].length)
        send->messages[0].first = 0;
    buffer_open(send, REGULAR, trial.operation == BUILTIN_SUM, nullptr, trial.seed);
    send->messages[0].first = 0;
    buffer_open(&trial.receive, REGULAR, false, send, trial.seed);
    size_t length = send->messages[0].length, width = send->shapes[0].width;
    for (int i = 0; trial.traits->personal && i < trial.group->size; i++) {
        size_t words = share_start(i + 1, length) - share_start(i, length);
        division->wide.counts[i] = division->narrow.counts[i] =
            width ? (int) (words / width) : trial.group->kind != INTER;
    }
    trial.call.received = division;
    trial.call.op = MPI_SUM;
    if (trial.operation != BUILTIN_SUM)
        MPI_Op_create(user_operation, trial.operation == USER_SUM, &trial.call.op);
}

static void open_buffers(void)
{
    struct call *call = &trial.call;
    call->sent = &trial.send.division;
    call->received = &trial.receive.division;
    if (trial.traits->pattern == REDUCTION) {
        open_reduction();
    } else {
        /* Bcast's one buffer is checked even on ranks that take no part. */
        if (call->collective == BCAST && !trial.is_root && !trial.meets_root)
            add(&trial.receive, message_of(MPI_PROC_NULL, rank));
        bool plain = getenv("TRYST_TEST_PLAIN");
        trial.send.significant &= trial.own_block < 0;
        buffer_open(&trial.send, trial.traits->sending, plain, nullptr, hash(trial.seed, rank, 0));
        buffer_open(&trial.receive, trial.traits->receiving, plain, nullptr,
                    hash(trial.seed, rank, 1));
    }
    call->from = trial.own_block < 0 ? trial.send.base : MPI_IN_PLACE;
    call->to = trial.receive.base;
    if (trial.is_root && call->collective == BCAST) {
        call->to = call->from;
        call->received = call->sent;
    } else if (trial.is_root && trial.in_place && trial.traits->pattern == FROM_ROOT) {
        call->to = MPI_IN_PLACE;
    }
}

static void write_inputs(int round)
{
    bool in_place = trial.own_block >= 0;
    buffer_reset(&trial.send);
    buffer_reset(&trial.receive);
    for (int block = 0; block < trial.send.blocks; block++) {
        const struct message *message = &trial.send.messages[block];
        for (size_t i = 0; i < message->length; i++)
            buffer_write(in_place ? &trial.receive : &trial.send,
                         in_place ? trial.own_block + block : block, i, word_of(message, i, round));
    }
}

static void expect_reduction(int round)
{
    if (trial.in_place && (trial.traits->personal || !trial.contributors))
        buffer_excuse(&trial.receive, 0);
    for (size_t i = 0; trial.contributors && i < trial.share.length; i++) {
        struct message part = trial.share;
        uint32_t result = 0;
        for (int peer = 0; peer < trial.contributors; peer++) {
            part.from = trial.group->peers[peer];
            result = peer ? combine(result, word_of(&part, i, round)) : word_of(&part, i, round);
        }
        buffer_expect(&trial.receive, 0, i, result);
    }
}

static void check_outputs(int round)
{
    for (int block = 0; block < trial.receive.blocks; block++) {
        const struct message *message = &trial.receive.messages[block];
        if (trial.traits->pattern == REDUCTION)
            expect_reduction(round);
        else if (message->from != MPI_PROC_NULL)
            for (size_t i = 0; i < message->length; i++)
                buffer_expect(&trial.receive, block, i, word_of(message, i, round));
    }
    CHECK(buffer_is_right(&trial.receive));
    CHECK(buffer_is_right(&trial.send));
}

static void free_arguments(void)
{
    buffer_forget_division(&trial.send);
    buffer_forget_division(&trial.receive);
    if (trial.call.op != MPI_SUM && trial.call.op != MPI_OP_NULL)
        MPI_Op_free(&trial.call.op);
    if (trial.call.comm != trial.group->comm && trial.call.comm != MPI_COMM_NULL)
        MPI_Comm_free(&trial.call.comm);
}

static void perform(void)
{
    bool persistent = trial.call.form == PERSISTENT;
    if (trial.frees_early)
        MPI_Comm_dup(trial.group->comm, &trial.call.comm);
    write_inputs(0);
    MPI_Request request = call_collective(&trial.call);
    if (trial.frees_early)
        free_arguments();
    for (int round = persistent; round <= (persistent ? RESTARTS : 0); round++) {
        if (persistent) {
            write_inputs(round);
            CHECK(MPI_Start(&request) == MPI_SUCCESS);
        }
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        check_outputs(round);
    }
    if (persistent)
        MPI_Request_free(&request);
    free_arguments();
}

static enum collective draw_collective(enum group_kind kind, uint64_t *seed)
{
    if (kind == INTRA || kind == INTER)
        return draw(seed, kind == INTRA ? NEIGHBOR_ALLGATHER : SCAN);
    return NEIGHBOR_ALLGATHER + draw(seed, COLLECTIVES - NEIGHBOR_ALLGATHER);
}

/* On both sides of the sizes at which algorithms and protocols change. */
static size_t draw_grains(uint64_t *seed)
{
    static const size_t bounds[] = {0, 0, 1, 1, 3, 3, 9, 9, 40, 40, 40, 700, 700, 700, 6000};
    size_t bound = draw(seed, 40) ? bounds[draw(seed, COUNT_OF(bounds))] : 90000;
    return bound ? 1 + draw(seed, bound) : 0;
}

/* Returns the root's rank in its own group. */
static int draw_root(uint64_t *seed)
{
    const struct group *group = trial.group;
    bool on_my_side = group->kind != INTER || (int) draw(seed, 2) == group->side;
    int root = (int) draw(seed, on_my_side ? group->size : group->peer_count);
    trial.is_root = on_my_side && root == group->me;
    trial.meets_root = group->kind != INTER || !on_my_side;
    trial.call.root = trial.meets_root ? root : trial.is_root ? MPI_ROOT : MPI_PROC_NULL;
    return root;
}

static void run_trial(const struct group *group, unsigned long number)
{
    static const char *const forms[] = {"blocking", "nonblocking", "persistent"};
    uint64_t seed = hash(number, 0, 0);
    trial = (struct trial){.seed = hash(number, 0, 1), .group = group, .own_block = -1};
    trial.call = (struct call){.op = MPI_OP_NULL, .comm = group->comm};
    trial.call.collective = draw_collective(group->kind, &seed);
    trial.traits = &traits[trial.call.collective];
    if (getenv("TRYST_TEST_COLLECTIVE") && !setting_is("TRYST_TEST_COLLECTIVE", trial.traits->name))
        return;
    trial.call.form = draw(&seed, FORMS);
    trial.call.wide = draw(&seed, 2);
    trial.operation = draw(&seed, OPERATIONS);
    trial.in_place = !draw(&seed, 3) && group->kind == INTRA;
    trial.frees_early = !draw(&seed, 3) && trial.call.form != BLOCKING;
    trial.grain = 1 + draw(&seed, 2);
    trial.grains = draw_grains(&seed);
    int root = draw_root(&seed);

    if (trial.traits->pattern == REDUCTION)
        plan_reduction();
    else if (trial.traits->pattern == ALONG_EDGES)
        plan_edges();
    else
        plan_movement(root);
    open_buffers();
    CONTEXT("trial %lu: %s %s%s%s, group kind %d, rank %d of %d, root %d, %zu words, operation %d, "
            "shapes %d%s and %d%s",
            number, forms[trial.call.form], trial.traits->name, trial.in_place ? " in place" : "",
            trial.frees_early ? ", freeing early" : "", group->kind, group->me, group->size,
            trial.call.root, trial.grain * trial.grains, trial.operation, trial.send.shapes[0].kind,
            trial.send.shapes[0].shift ? " (absolute)" : "", trial.receive.shapes[0].kind,
            trial.receive.shapes[0].shift ? " (absolute)" : "");
    if (getenv("TRYST_TEST_VERBOSE"))
        fprintf(stderr, "%s\n", check_context);
    perform();
    buffer_close(&trial.send);
    buffer_close(&trial.receive);
}

TEST(every_collective)
{
    static const enum group_kind kinds[] = {INTRA, INTER, INTRA, CARTESIAN,         INTRA, INTER,
                                            INTRA, GRAPH, INTRA, DISTRIBUTED_GRAPH, INTRA, INTER};
    unsigned long number = number_setting("TRYST_TEST_FIRST_TRIAL", 0);
    unsigned long end = number + number_setting("TRYST_TEST_TRIALS", 2000);
    while (number < end) {
        unsigned long batch = number / TRIALS_OF_A_GROUP;
        struct group group = group_open(kinds[batch % COUNT_OF(kinds)], hash(batch, 1, 0));
        for (; number < end && number / TRIALS_OF_A_GROUP == batch; number++)
            if (group.comm != MPI_COMM_NULL)
                run_trial(&group, number);
        if (group.comm != MPI_COMM_NULL)
            MPI_Comm_free(&group.comm);
    }
}

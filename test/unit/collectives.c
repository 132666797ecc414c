/* Every algorithm against a plain reference, on simulated clusters of up to 600 ranks. */
#include <stdlib.h>

#include "../check.h"
#include "cluster.h"
#include "tryst/counters.h"

enum { KINDS = TRYST_EXSCAN + 1, CALLS_MAX = 4, WORD = sizeof(uint32_t), DEGREE = 4 };

enum operation { INTEGER_SUM, FLOAT_SUM, COMPOSITION };

/* What all members know of a call. */
struct trial {
    enum tryst_coll_kind kind;
    unsigned root;
    size_t count, words; /* elements in a block, and words in an element */
    enum operation operation;
    bool vary, in_place, persistent, calls_program, gaps;
    uint32_t salt;
    unsigned deviant; /* a rank whose count is `other_count` */
    size_t other_count;
    struct member *members;
};

/* Blocks of words, with a gap after each word or none. */
struct area {
    struct tryst_blocks blocks;
    uint32_t *words;
    size_t *starts, step;
};

struct member {
    struct tryst_coll_call call;
    struct area from, to;
    int sources[DEGREE], destinations[DEGREE];
};

static size_t random_below(size_t limit)
{
    return draw(&cluster.random, limit);
}

/* The first two words of an element are the map x -> ax + b. Composing those does not commute. */
static void compose(const struct tryst_reduction *reduction, const char *left, const char *right,
                    char *result, size_t size)
{
    CHECK(size % reduction->element_size == 0);
    for (size_t at = 0; at < size; at += reduction->element_size) {
        uint32_t f[2], g[2];
        size_t rest = at + sizeof f;
        memcpy(f, left + at, sizeof f);
        memcpy(g, right + at, sizeof g);
        memcpy(result + at, (uint32_t[]){f[0] * g[0], f[1] * g[0] + g[1]}, sizeof f);
        tryst_kernels[TRYST_SCALAR_UINT32][TRYST_SUM](reduction, left + rest, right + rest,
                                                      result + rest,
                                                      reduction->element_size - sizeof f);
    }
}

static struct tryst_reduction reduction_of(const struct trial *trial)
{
    tryst_combine *functions[] = {tryst_kernels[TRYST_SCALAR_UINT32][TRYST_SUM],
                                  tryst_kernels[TRYST_SCALAR_FLOAT][TRYST_SUM], compose};
    return (struct tryst_reduction){.element_size = trial->words * WORD,
                                    .combine = functions[trial->operation]};
}

static uint32_t hash(const struct trial *trial, size_t a, size_t b, size_t c)
{
    uint64_t mixed = (((trial->salt + a) * 1000003 + b) * 998244353 + c) * 0x9E3779B97F4A7C15;
    return (uint32_t) (mixed >> 32);
}

static uint32_t word_of(const struct trial *trial, unsigned rank, unsigned block, size_t index)
{
    uint32_t word = hash(trial, rank, block, index) | (index % trial->words == 0);
    return trial->operation == FLOAT_SUM ? (word & 0x87FFFFFF) | 0x38000000 : word;
}

static bool is_reduction(const struct trial *trial)
{
    return trial->kind >= TRYST_REDUCE;
}

static bool sends_blocks(enum tryst_coll_kind kind)
{
    return kind == TRYST_SCATTER || kind == TRYST_ALLTOALL || kind == TRYST_REDUCE_SCATTER;
}

/* Of what goes from one rank to another, as `viewer` has it. */
static size_t words_between(const struct trial *trial, unsigned viewer, unsigned from, unsigned to)
{
    size_t count = viewer == trial->deviant ? trial->other_count : trial->count;
    size_t key = trial->kind == TRYST_ALLTOALL ? from + to : sends_blocks(trial->kind) ? to : from;
    return (trial->vary ? count * ((key * 7 + trial->root) % 4) / 2 : count) * trial->words;
}

static struct tryst_data range_of(const struct area *area, unsigned first, unsigned end)
{
    static const struct tryst_typemap word = {
        .kind = TRYST_TYPEMAP_BLOCK, .size = WORD, .blocks = 1};
    size_t size = (area->starts[end] - area->starts[first]) * WORD;
    char *base = (char *) (area->words + area->starts[first] * area->step);
    return (struct tryst_data){
        {area->step > 1 && size ? &word : nullptr, base, (ptrdiff_t) 2 * WORD}, size, nullptr};
}

static struct tryst_data block_at(const struct tryst_blocks *blocks, unsigned index)
{
    return range_of((const struct area *) blocks, index, index + 1);
}

static uint32_t *word_at(const struct area *area, unsigned block, size_t index)
{
    return &area->words[(area->starts[block] + index) * area->step];
}

static size_t words_in(const struct area *area, unsigned block)
{
    return area->starts[block + 1] - area->starts[block];
}

static unsigned block_count(const struct trial *trial, unsigned rank, bool sending)
{
    bool is_root = rank == trial->root;
    if (trial->kind == TRYST_NEIGHBOR_EXCHANGE)
        return DEGREE;
    bool for_all = sending ? sends_blocks(trial->kind) && (trial->kind != TRYST_SCATTER || is_root)
                           : trial->kind == TRYST_ALLGATHER || trial->kind == TRYST_ALLTOALL ||
                                 (trial->kind == TRYST_GATHER && is_root);
    return for_all ? cluster.size : 1;
}

static struct area make_area(const struct trial *trial, unsigned rank, bool sending, size_t step)
{
    unsigned count = block_count(trial, rank, sending);
    struct area area = {{block_at, trial->vary}, nullptr, calloc(count + 1, sizeof(size_t)), step};
    for (unsigned i = 0; i < count; i++) {
        unsigned other = count == cluster.size ? i : rank;
        area.starts[i + 1] = area.starts[i] + words_between(trial, rank, sending ? rank : other,
                                                            sending ? other : rank);
    }
    area.words = calloc(area.starts[count] * step + 1, WORD);
    return area;
}

static bool is_in_place(const struct trial *trial, unsigned rank)
{
    bool is_rooted = trial->kind == TRYST_GATHER || trial->kind == TRYST_SCATTER ||
                     trial->kind == TRYST_REDUCE || trial->kind == TRYST_BROADCAST;
    return trial->in_place && (!is_rooted || rank == trial->root);
}

static void fill(const struct trial *trial, unsigned rank)
{
    const struct member *member = &trial->members[rank];
    bool gathers = trial->kind == TRYST_GATHER || trial->kind == TRYST_ALLGATHER;
    bool uses_result = is_in_place(trial, rank) && (gathers || trial->kind == TRYST_ALLTOALL);
    for (unsigned block = 0; block < block_count(trial, rank, true); block++)
        for (size_t i = 0; i < words_in(&member->from, block); i++)
            *(uses_result ? word_at(&member->to, gathers ? rank : block, i)
                          : word_at(&member->from, block, i)) = word_of(trial, rank, block, i);
}

/* A grid of two rings, of which one may lead back to the rank itself. */
static void plan_neighbors(const struct trial *trial, unsigned rank, struct member *member)
{
    for (unsigned i = 0; i < DEGREE; i++) {
        unsigned distance = i < 2 ? 1 : trial->root;
        member->sources[i] = member->destinations[i] =
            (int) ((rank + (i % 2 ? distance : cluster.size - distance)) % cluster.size);
    }
    tryst_plan_neighbor_exchange(
        &member->call,
        &(struct tryst_neighbors){member->sources, member->destinations, DEGREE, DEGREE, true},
        &member->from.blocks, &member->to.blocks);
}

/* In place, a reduction leaves its result where its operands were. */
static const struct area *result_of(const struct trial *trial, unsigned rank)
{
    bool overwrites = is_reduction(trial) || trial->kind == TRYST_BROADCAST;
    return overwrites && is_in_place(trial, rank) ? &trial->members[rank].from
                                                  : &trial->members[rank].to;
}

static void plan(const struct trial *trial, unsigned rank)
{
    struct member *member = &trial->members[rank];
    struct tryst_coll_call *call = &member->call;
    size_t step = trial->gaps ? 1 + random_below(2) : 1;
    member->from = make_area(trial, rank, true, step);
    member->to = make_area(trial, rank, false,
                           is_reduction(trial) || !trial->gaps ? step : 1 + random_below(2));
    tryst_coll_call_init(call, cluster.ranks[rank].group, trial->persistent);
    call->reduction = reduction_of(trial);
    call->commutes = is_reduction(trial) && trial->operation != COMPOSITION;
    call->calls_program = trial->calls_program;
    bool in_place = is_in_place(trial, rank);
    const struct tryst_blocks *out = &member->from.blocks, *in = &member->to.blocks;
    struct tryst_data from = range_of(&member->from, 0, block_count(trial, rank, true)),
                      to = block_at(in, 0);
    to.items.base = (char *) result_of(trial, rank)->words;
    switch (trial->kind) {
    case TRYST_BARRIER:
        tryst_plan_barrier(call);
        break;
    case TRYST_BROADCAST:
        tryst_plan_broadcast(call, in_place ? from : to, trial->root);
        break;
    case TRYST_GATHER:
        tryst_plan_gather(call, in_place ? nullptr : &from, in, trial->root);
        break;
    case TRYST_SCATTER:
        tryst_plan_scatter(call, out, in_place ? nullptr : &to, trial->root);
        break;
    case TRYST_ALLGATHER:
        tryst_plan_allgather(call, in_place ? nullptr : &from, in);
        break;
    case TRYST_ALLTOALL:
        tryst_plan_alltoall(call, in_place ? nullptr : out, in);
        break;
    case TRYST_NEIGHBOR_EXCHANGE:
        plan_neighbors(trial, rank, member);
        break;
    case TRYST_REDUCE:
        tryst_plan_reduce(call, from, to, trial->root);
        break;
    case TRYST_ALLREDUCE:
        tryst_plan_allreduce(call, from, to);
        break;
    case TRYST_REDUCE_SCATTER:
        tryst_plan_reduce_scatter(call, from, to, out);
        break;
    default:
        tryst_plan_scan(call, from, to, trial->kind == TRYST_SCAN);
    }
}

static void check_block(const struct trial *trial, unsigned rank, unsigned block, unsigned source,
                        unsigned its_block)
{
    const struct area *area = result_of(trial, rank);
    for (size_t i = 0; i < words_in(area, block); i++)
        CHECK(*word_at(area, block, i) == word_of(trial, source, its_block, i) &&
              (area->step == 1 || word_at(area, block, i)[1] == 0));
}

static void check_moved(const struct trial *trial, unsigned rank)
{
    unsigned blocks = block_count(trial, rank, false);
    if (trial->kind == TRYST_BROADCAST)
        check_block(trial, rank, 0, trial->root, 0);
    else if (trial->kind == TRYST_SCATTER && !is_in_place(trial, rank))
        check_block(trial, rank, 0, trial->root, rank);
    else if (trial->kind == TRYST_NEIGHBOR_EXCHANGE)
        for (unsigned i = 0; i < DEGREE; i++)
            check_block(trial, rank, i, (unsigned) trial->members[rank].sources[i], i ^ 1);
    else if (blocks > 1)
        for (unsigned i = 0; i < blocks; i++)
            check_block(trial, rank, i, i, trial->kind == TRYST_ALLTOALL ? rank : 0);
}

static void add_operand(const struct trial *trial, uint32_t *sum, size_t count, unsigned rank,
                        unsigned block)
{
    struct tryst_reduction reduction = reduction_of(trial);
    uint32_t *operand = rank ? sum + count : sum;
    for (size_t i = 0; i < count; i++)
        operand[i] = word_of(trial, rank, block, i);
    if (rank)
        reduction.combine(&reduction, (char *) sum, (char *) operand, (char *) sum, count * WORD);
}

/* Returns a hash of all results. A sum of floats is only compared among the ranks. */
static uint32_t check_reduced(const struct trial *trial)
{
    bool scatters = trial->kind == TRYST_REDUCE_SCATTER, scans = trial->kind >= TRYST_SCAN;
    uint32_t *sum = calloc(4 * trial->count * trial->words + 1, WORD), digest = 0;
    for (unsigned rank = 0, added = 0; rank < cluster.size; rank++) {
        size_t count = words_in(&trial->members[rank].to, 0);
        unsigned wanted = scans ? rank + (trial->kind == TRYST_SCAN) : cluster.size;
        for (added = scatters ? 0 : added; added < wanted; added++)
            add_operand(trial, sum, count, added, scatters ? rank : 0);
        if (!wanted || (trial->kind == TRYST_REDUCE && rank != trial->root))
            continue;
        for (size_t i = 0; i < count; i++) {
            uint32_t word = *word_at(result_of(trial, rank), 0, i);
            digest = digest * 31 + word;
            if (trial->operation != FLOAT_SUM)
                CHECK(word == sum[i]);
            else if (trial->kind == TRYST_ALLREDUCE)
                CHECK(word == *word_at(result_of(trial, 0), 0, i));
        }
    }
    free(sum);
    return digest;
}

static struct trial draw_trial(enum tryst_coll_kind kind)
{
    struct trial trial = {.kind = kind,
                          .root = (unsigned) random_below(cluster.size),
                          .words = 1,
                          .in_place = kind == TRYST_BROADCAST ||
                                      (kind != TRYST_NEIGHBOR_EXCHANGE && !random_below(3)),
                          .persistent = !random_below(4),
                          .gaps = !random_below(3),
                          .salt = (uint32_t) random_below(1 << 30),
                          .deviant = cluster.size};
    bool has_blocks = sends_blocks(kind) || kind == TRYST_GATHER || kind == TRYST_ALLGATHER;
    size_t share = (has_blocks ? cluster.size : 1) * (size_t) cluster.size;
    size_t most = tryst_max(tryst_min((1 << 19) / share, 150000), 1);
    trial.vary = has_blocks && !random_below(3);
    if (is_reduction(&trial)) {
        trial.operation = random_below(3);
        trial.calls_program = trial.operation == COMPOSITION && random_below(2);
        if (trial.operation == COMPOSITION)
            trial.words = random_below(8) || most < 9001 ? 2 + random_below(2) : 9001;
    }
    trial.count = 1 + random_below(tryst_max(most >> (random_below(2) ? random_below(16) : 0), 1)) /
                          trial.words;
    return trial;
}

static void begin(struct trial *trial)
{
    trial->members = calloc(cluster.size, sizeof *trial->members);
}

static void end(struct trial *trial)
{
    for (struct member *member = trial->members; member < trial->members + cluster.size; member++) {
        tryst_coll_call_free(&member->call);
        free(member->from.words);
        free(member->from.starts);
        free(member->to.words);
        free(member->to.starts);
    }
    free(trial->members);
}

static void start(const struct trial *trial, unsigned rank)
{
    if (!trial->members[rank].call.starts)
        plan(trial, rank);
    fill(trial, rank);
    tryst_coll_start(&trial->members[rank].call);
}

/* Ranks come one after another, each to all the calls. None may leave a barrier early. */
static void run(const struct trial *trials, unsigned count, bool again)
{
    unsigned first = (unsigned) random_below(cluster.size);
    for (unsigned i = 0; i < cluster.size; i++) {
        for (unsigned k = 0; k < count; k++) {
            const struct trial *trial = &trials[again ? (k + i) % count : k];
            if (again && !trial->persistent)
                continue;
            if (trial->kind == TRYST_BARRIER && i && i + 1 == cluster.size) {
                cluster_settle();
                for (unsigned earlier = 0; earlier < i; earlier++)
                    CHECK(trial->members[(first + earlier) % cluster.size].call.is_active);
            }
            start(trial, (first + i) % cluster.size);
        }
        for (size_t steps = random_below(8); steps; steps--)
            cluster_step((unsigned) random_below(cluster.size));
        if (!random_below(cluster.size)) /* asking must do no harm */
            for (unsigned rank = 0; rank < cluster.size; rank++)
                tryst_coll_tick(&cluster.ranks[rank].engine);
    }
    cluster_settle();
}

static uint32_t check(const struct trial *trial)
{
    CONTEXT("seed %u, kind %d, %u ranks, root %u, %zu x %zu words", trial->salt, trial->kind,
            cluster.size, trial->root, trial->count, trial->words);
    for (unsigned rank = 0; rank < cluster.size; rank++) {
        CHECK(!trial->members[rank].call.is_active);
        CHECK(!trial->members[rank].call.error);
    }
    for (unsigned rank = 0; !is_reduction(trial) && rank < cluster.size; rank++)
        check_moved(trial, rank);
    return is_reduction(trial) ? check_reduced(trial) : 0;
}

static uint32_t run_alone(struct trial *trial)
{
    begin(trial);
    run(trial, 1, false);
    uint32_t digest = check(trial);
    end(trial);
    return digest;
}

static void open_cluster(unsigned size, unsigned nodes, unsigned placement)
{
    struct tryst_place *places = calloc(size, sizeof *places);
    unsigned per_cache = 1 + (unsigned) random_below(24);
    bool alternates = random_below(2);
    for (unsigned rank = 0; rank < size; rank++) {
        unsigned node = placement == 0   ? rank * nodes / size
                        : placement == 1 ? rank % nodes
                                         : (unsigned) random_below(nodes);
        unsigned cache = alternates ? (rank + 5) % 24 : rank / per_cache;
        places[rank] = (struct tryst_place){node, {cache / 4, cache}};
    }
    cluster.eager_max = random_below(3) ? 256 * TRYST_KIB : 64;
    cluster.record_max = random_below(2) ? 65000 : 4000;
    cluster_open(size, places);
    free(places);
}

static void open_any_cluster(unsigned size)
{
    unsigned choices[] = {1, 1, size, 2, 1 + (unsigned) random_below(size), 1 + size / 20};
    open_cluster(size, choices[random_below(TRYST_COUNT_OF(choices))], (unsigned) random_below(3));
}

static void test_at_once(unsigned size, unsigned first_kind)
{
    struct trial trials[CALLS_MAX];
    unsigned count = 1 + (unsigned) random_below(size > 100 ? 1 : CALLS_MAX);
    open_any_cluster(size);
    for (unsigned i = 0; i < count; i++) {
        trials[i] = draw_trial(i ? random_below(KINDS) : first_kind % KINDS);
        begin(&trials[i]);
    }
    for (unsigned again = 0; again < 2; again++) {
        run(trials, count, again);
        for (struct trial *trial = trials; trial < trials + count; trial++) {
            uint32_t digest = !again || trial->persistent ? check(trial) : 0;
            struct trial same = *trial;
            if (!again && trial->operation == FLOAT_SUM)
                CHECK(run_alone(&same) == digest);
            trial->salt++;
        }
    }
    for (unsigned i = 0; i < count; i++)
        end(&trials[i]);
    cluster_close();
}

/* A root that runs ahead has no cell left, and its later calls must not wait for one. */
static void test_cells_run_out(void)
{
    enum { CALLS = 3 * TRYST_COLL_CELLS };
    static struct trial trials[CALLS];
    open_cluster(3, 1, 0);
    for (unsigned i = 0; i < CALLS; i++) {
        trials[i] = draw_trial(TRYST_BROADCAST);
        trials[i].root = 0;
        trials[i].persistent = true;
        trials[i].count = i % 8 ? 300 : 100000;
        begin(&trials[i]);
        start(&trials[i], 0);
        for (unsigned rank = 1; rank < 3; rank++)
            plan(&trials[i], rank);
    }
    cluster_settle();
    CHECK(!~cluster.ranks[0].engine.cells.busy);
    for (unsigned i = CALLS; i-- > 0;) {
        for (unsigned rank = 1; rank < 3; rank++)
            tryst_coll_start(&trials[i].members[rank].call);
        cluster_settle();
        check(&trials[i]);
        end(&trials[i]);
    }
    cluster_close();
}

/* Returns how many ranks have an error. */
static unsigned let_time_pass(const struct trial *trial)
{
    unsigned errors = 0;
    for (unsigned tick = 0; tick < 70; tick++) {
        for (unsigned rank = 0; rank < cluster.size; rank++)
            tryst_coll_tick(&cluster.ranks[rank].engine);
        cluster_settle();
    }
    for (unsigned rank = 0; rank < cluster.size; rank++) {
        CHECK(!trial->members[rank].call.is_active);
        errors += trial->members[rank].call.error != TRYST_COLL_SUCCESS;
    }
    return errors;
}

static void test_disagreement(unsigned size, enum tryst_coll_kind kind)
{
    open_any_cluster(size);
    struct trial trial = draw_trial(kind), other = draw_trial(kind);
    trial.deviant = (unsigned) random_below(size);
    trial.vary = trial.persistent = false;
    trial.other_count = other.count / trial.words + 1;
    trial.other_count += trial.other_count == trial.count;
    CONTEXT("kind %d, %u ranks, %zu and %zu", kind, size, trial.count, trial.other_count);
    begin(&trial);
    run(&trial, 1, false);
    unsigned errors = let_time_pass(&trial);
    CHECK(kind == TRYST_ALLREDUCE || kind == TRYST_ALLGATHER ? errors == size : errors > 0);
    end(&trial);
    run_alone(&other);
    cluster_close();
}

static void test_death(unsigned size)
{
    open_any_cluster(size);
    struct trial trial = draw_trial(TRYST_ALLREDUCE);
    unsigned dead = (unsigned) random_below(size);
    CONTEXT("%u ranks, of which %u is dead", size, dead);
    cluster.ranks[dead].is_dead = true;
    begin(&trial);
    plan(&trial, dead);
    for (unsigned rank = 0; rank < size; rank++)
        if (rank != dead)
            start(&trial, rank);
    CHECK(let_time_pass(&trial) == size - 1);
    end(&trial);
    cluster_close();
}

/* The root is late, and so is asked. Its answer comes when the group has been freed. */
static void test_late_answer(void)
{
    open_cluster(2, 1, 0);
    struct trial trial = draw_trial(TRYST_BROADCAST);
    struct rank *waiter = &cluster.ranks[!trial.root];
    trial.count = 1;
    trial.persistent = false;
    begin(&trial);
    start(&trial, !trial.root);
    for (unsigned tick = 0; tick < 2; tick++) {
        tryst_coll_tick(&waiter->engine);
        cluster_step(!trial.root);
    }
    start(&trial, trial.root);
    cluster_step(!trial.root);
    check(&trial);
    end(&trial);
    tryst_coll_remove_group(waiter->group);
    cluster_settle();
    CHECK(cluster.ranks[trial.root].sources == 1 && !waiter->engine.early.count);
    waiter->group = tryst_coll_add_group(&waiter->engine, nullptr, 0, 2, !trial.root);
    cluster_close();
}

static void test_large_node(void)
{
    const enum tryst_coll_kind kinds[] = {TRYST_BARRIER, TRYST_BROADCAST, TRYST_ALLREDUCE,
                                          TRYST_GATHER,  TRYST_ALLGATHER, TRYST_SCAN};
    struct tryst_place places[384];
    for (unsigned rank = 0; rank < TRYST_COUNT_OF(places); rank++)
        places[rank] = (struct tryst_place){0, {rank / 48, rank / 8}};
    for (size_t i = 0; i < TRYST_COUNT_OF(kinds); i++) {
        cluster_open(TRYST_COUNT_OF(places), places);
        struct trial trial = draw_trial(kinds[i]);
        trial.vary = false;
        trial.count = 1;
        begin(&trial);
        for (unsigned rank = 0; rank < cluster.size; rank++)
            start(&trial, rank);
        cluster_settle();
        check(&trial);
        for (unsigned rank = 0; rank < cluster.size; rank++) /* its cache, its node, the nodes */
            CHECK(cluster.ranks[rank].sources <= (rank % 8 && rank != trial.root ? 7 : 7 + 5 + 7));
        end(&trial);
        cluster_close();
    }
}

int main(void)
{
    cluster.random = 1;
    for (unsigned i = 0; i < 30 * KINDS; i++)
        test_at_once(2 + (unsigned) random_below(i < 15 * KINDS ? 8 : 48), i);
    for (unsigned i = 0; i < 2 * KINDS; i++)
        test_at_once(i < KINDS ? 600 : 50 + (unsigned) random_below(350), i);
    test_cells_run_out();
    for (unsigned i = 0; i < 15 * KINDS; i++)
        if (i % KINDS != TRYST_BARRIER)
            test_disagreement(2 + (unsigned) random_below(i % 5 ? 8 : 40), i % KINDS);
    for (unsigned i = 0; i < 40; i++)
        test_death(2 + (unsigned) random_below(40));
    test_late_answer();
    test_large_node();
    CONTEXT("which ways were taken");
    CHECK(tryst_counters.past_cache_collectives > 0 &&
          tryst_counters.board_collectives > tryst_counters.past_cache_collectives);
    return 0;
}

/* Random one-sided calls, checked against a plain model. Every rank draws the whole plan, so each
 * knows what all windows must hold. Each origin has a region of its own in each window. */
#include "harness.h"

enum { REGION = 3 << 20, MOST_CALLS = 6, MOST_RANKS = 8 };

struct short_int {
    short value;
    int index;
};
struct double_int {
    double value;
    int index;
};

enum element { INT, DOUBLE, SHORT_INT, DOUBLE_INT, ELEMENTS };
enum shape { PLAIN, RUN, STRIDED, BACKWARD, EMPTY_MEMBERS, SHIFTED, SHAPES };
enum verb { PUT, GET, ADD, REPLACE, GET_ADD, SWAP, READ, FETCH, VERBS };
enum epoch { FENCE, START, EXCLUSIVE, SHARED, ALL, ALL_UNCHECKED, EPOCHS };

static const size_t extents[] = {sizeof(int), sizeof(double), sizeof(struct short_int),
                                 sizeof(struct double_int)};

/* Room for `count` elements, which is at least what a call moves. */
struct side {
    enum shape shape;
    int count;
};

struct call {
    enum verb verb;
    enum element element;
    int count, target;
    bool with_request;
    struct side origin, result, remote;
    size_t place;
    uint64_t seed;
    char *origin_data, *result_data, *expected;
};

static MPI_Datatype element_type(enum element element)
{
    return (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_SHORT_INT, MPI_DOUBLE_INT}[element];
}

static size_t span(const struct call *call, struct side side)
{
    return (2 * (size_t) side.count + 2) * extents[call->element];
}

static char *at(const struct call *call, struct side side, char *base, int i)
{
    int slots[] = {[PLAIN] = i,
                   [RUN] = i,
                   [STRIDED] = 2 * i,
                   [BACKWARD] = side.count - 1 - i,
                   [EMPTY_MEMBERS] = 2 * i,
                   [SHIFTED] = i + 1};
    return base + (size_t) slots[side.shape] * extents[call->element];
}

/* Sets the count that goes with the type. */
static MPI_Datatype type_of(const struct call *call, struct side side, int *count)
{
    MPI_Datatype element = element_type(call->element), type, inner, empty;
    MPI_Aint extent = (MPI_Aint) extents[call->element];
    bool whole = side.shape == RUN || side.shape == STRIDED || side.shape == BACKWARD;
    *count = whole ? 1 : side.count;
    if (side.shape == PLAIN)
        return element;
    if (side.shape == RUN) {
        MPI_Type_contiguous(side.count, element, &type);
    } else if (side.shape == STRIDED) {
        MPI_Type_vector(side.count, 1, 2, element, &type);
    } else if (side.shape == BACKWARD) {
        MPI_Type_vector(side.count, 1, -1, element, &inner);
        MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){(side.count - 1) * extent}, inner, &type);
        MPI_Type_free(&inner);
    } else {
        bool shifted = side.shape == SHIFTED;
        MPI_Type_contiguous(0, MPI_FLOAT, &empty);
        MPI_Type_create_struct(3, (int[]){1, 1, 2}, (MPI_Aint[]){0, shifted ? extent : 0, extent},
                               (MPI_Datatype[]){empty, element, empty}, &inner);
        MPI_Type_create_resized(inner, 0, shifted ? extent : 2 * extent, &type);
        MPI_Type_free(&inner);
        MPI_Type_free(&empty);
    }
    MPI_Type_commit(&type);
    return type;
}

struct value {
    double number;
    int index;
};

static struct value load(enum element element, const void *from)
{
    const struct short_int *small = from;
    const struct double_int *large = from;
    if (element == INT)
        return (struct value){*(const int *) from, 0};
    if (element == DOUBLE)
        return (struct value){*(const double *) from, 0};
    return element == SHORT_INT ? (struct value){small->value, small->index}
                                : (struct value){large->value, large->index};
}

static void store(enum element element, void *to, struct value value)
{
    struct short_int *small = to;
    struct double_int *large = to;
    if (element == INT)
        *(int *) to = (int) value.number;
    else if (element == DOUBLE)
        *(double *) to = value.number;
    else if (element == SHORT_INT)
        small->value = (short) value.number, small->index = value.index;
    else
        large->value = value.number, large->index = value.index;
}

static struct value made_up(uint64_t seed, int i)
{
    return (struct value){pattern(seed, (size_t) i), pattern(seed + 1, (size_t) i) * 0x10101};
}

static bool reads(const struct call *call)
{
    return call->verb == GET || call->verb >= GET_ADD;
}

static struct side draw_side(uint64_t *state, int count, bool receives)
{
    int spare = receives && draw(state, 4) == 0 ? 1 + (int) draw(state, 3) : 0;
    return (struct side){draw(state, 2) ? PLAIN : (enum shape) draw(state, SHAPES), count + spare};
}

static struct call draw_call(uint64_t *state, size_t place)
{
    static const size_t bounds[] = {2, 3, 40, 40, 3000, 3000, 3000, 90000};
    struct call call = {.place = place};
    call.verb = (enum verb) draw(state, VERBS);
    call.element = (enum element) draw(state, ELEMENTS);
    call.count = (int) draw(state, bounds[draw(state, COUNT_OF(bounds))]);
    call.target = (int) draw(state, (size_t) ranks + 1);
    call.with_request = draw(state, 3) == 0;
    call.seed = draw(state, 1 << 30);
    if (call.target == ranks)
        call.target = draw(state, 4) ? 0 : MPI_PROC_NULL;
    call.origin = draw_side(state, call.count, false);
    call.result = draw_side(state, call.count, true);
    call.remote = draw_side(state, call.count, !reads(&call));
    if (call.verb == FETCH) {
        call.count = 1;
        call.origin = call.result = call.remote = (struct side){PLAIN, 1};
    }
    return call;
}

/* What the call does to its place in a window, and to its result. */
static void model(struct call *call, char *window)
{
    for (int i = 0; i < call->count; i++) {
        char *place = at(call, call->remote, window + call->place, i);
        struct value old = load(call->element, place), given = made_up(call->seed, i);
        if (reads(call) && call->expected)
            store(call->element, at(call, call->result, call->expected, i), old);
        if (call->verb == GET || call->verb == READ)
            continue;
        if (call->verb == ADD || call->verb == GET_ADD || call->verb == FETCH) {
            if (call->element <= DOUBLE)
                given.number += old.number;
            else if (old.number > given.number ||
                     (old.number == given.number && old.index < given.index))
                given = old;
        }
        store(call->element, place, given);
    }
}

static void issue(struct call *call, MPI_Win win, MPI_Aint base, bool passive)
{
    int no, nr, nt, target = call->target;
    MPI_Datatype types[] = {type_of(call, call->origin, &no), type_of(call, call->result, &nr),
                            type_of(call, call->remote, &nt)};
    MPI_Datatype to = types[0], tr = types[1], tt = types[2];
    MPI_Op op = call->element <= DOUBLE ? MPI_SUM : MPI_MAXLOC;
    MPI_Aint place = base + (MPI_Aint) call->place;
    MPI_Request request = MPI_REQUEST_NULL;
    char *origin = call->origin_data, *result = call->result_data;
    bool wait = passive && call->with_request;
    for (int i = 0; i < call->count; i++)
        store(call->element, at(call, call->origin, origin, i), made_up(call->seed, i));
    if (call->verb == REPLACE || call->verb == SWAP)
        op = MPI_REPLACE;
    if (call->verb == READ)
        op = MPI_NO_OP, origin = nullptr, no = 0, to = MPI_DATATYPE_NULL;

    if (call->verb == FETCH)
        MPI_Fetch_and_op(origin, result, tt, target, place, op, win);
    else if (call->verb == PUT && wait)
        MPI_Rput(origin, no, to, target, place, nt, tt, win, &request);
    else if (call->verb == PUT)
        MPI_Put(origin, no, to, target, place, nt, tt, win);
    else if (call->verb == GET && wait)
        MPI_Rget(result, nr, tr, target, place, nt, tt, win, &request);
    else if (call->verb == GET)
        MPI_Get(result, nr, tr, target, place, nt, tt, win);
    else if (!reads(call) && wait)
        MPI_Raccumulate(origin, no, to, target, place, nt, tt, op, win, &request);
    else if (!reads(call))
        MPI_Accumulate(origin, no, to, target, place, nt, tt, op, win);
    else if (wait)
        MPI_Rget_accumulate(origin, no, to, result, nr, tr, target, place, nt, tt, op, win,
                            &request);
    else
        MPI_Get_accumulate(origin, no, to, result, nr, tr, target, place, nt, tt, op, win);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i] != element_type(call->element))
            MPI_Type_free(&types[i]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void run_epoch(enum epoch epoch, struct call *calls, int count, MPI_Win win,
                      const MPI_Aint *bases)
{
    MPI_Group group;
    MPI_Win_get_group(win, &group);
    if (epoch == FENCE) {
        MPI_Win_fence(0, win);
    } else if (epoch == START) {
        MPI_Win_post(group, 0, win);
        MPI_Win_start(group, 0, win);
    } else if (epoch >= ALL) {
        MPI_Win_lock_all(epoch == ALL ? 0 : MPI_MODE_NOCHECK, win);
    }
    for (struct call *call = calls; call < calls + count; call++) {
        int target = call->target == MPI_PROC_NULL ? rank : call->target;
        bool locks = epoch == EXCLUSIVE || epoch == SHARED;
        if (locks)
            MPI_Win_lock(epoch == SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win);
        issue(call, win, bases[target], epoch >= EXCLUSIVE);
        if (locks)
            MPI_Win_unlock(target, win);
    }
    if (epoch == FENCE) {
        MPI_Win_fence(0, win);
    } else if (epoch == START) {
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    } else if (epoch >= ALL) {
        MPI_Win_unlock_all(win);
    }
    MPI_Group_free(&group);
}

/* A round starts from values of the right type in each place that it uses. */
static void prepare(const struct call *call, char *window)
{
    memset(window + call->place, 0, span(call, call->remote));
    for (int i = 0; i < call->remote.count; i++)
        store(call->element, at(call, call->remote, window + call->place, i),
              made_up(call->seed + 2, i));
}

static void run_round(uint64_t *state, int round, char *window, MPI_Win win, const MPI_Aint *bases)
{
    static char reference[MOST_RANKS * REGION];
    struct call calls[MOST_RANKS][MOST_CALLS];
    int counts[MOST_RANKS] = {};
    enum epoch epoch = (enum epoch) draw(state, EPOCHS);
    for (int origin = 0; origin < ranks; origin++) {
        size_t used = 0;
        for (size_t tries = draw(state, MOST_CALLS + 1); tries > 0; tries--) {
            struct call call = draw_call(state, (size_t) origin * REGION + used);
            size_t size = (span(&call, call.remote) + 15) / 16 * 16;
            if (used + size > REGION)
                continue;
            used += size;
            if (call.target == rank)
                prepare(&call, window);
            if (origin == rank) {
                call.origin_data = calloc(1, span(&call, call.origin));
                call.result_data = calloc(1, span(&call, call.result));
                call.expected = calloc(1, span(&call, call.result));
                CHECK(call.origin_data && call.result_data && call.expected);
            }
            calls[origin][counts[origin]++] = call;
        }
    }
    CONTEXT("round %d, epoch %d", round, epoch);
    MPI_Barrier(WORLD);
    run_epoch(epoch, calls[rank], counts[rank], win, bases);
    MPI_Barrier(WORLD);

    for (int origin = 0; origin < ranks; origin++)
        for (struct call *call = calls[origin]; call < calls[origin] + counts[origin]; call++) {
            CONTEXT(
                "round %d, epoch %d: verb %d on %d of element %d, from %d to %d, shapes %d %d %d",
                round, epoch, call->verb, call->count, call->element, origin, call->target,
                call->origin.shape, call->result.shape, call->remote.shape);
            if (call->target == rank || (origin == rank && call->target != MPI_PROC_NULL)) {
                prepare(call, reference);
                model(call, reference);
            }
            if (call->target == rank)
                CHECK(!memcmp(window + call->place, reference + call->place,
                              span(call, call->remote)));
            if (origin == rank)
                CHECK(!memcmp(call->result_data, call->expected, span(call, call->result)));
            free(call->origin_data);
            free(call->result_data);
            free(call->expected);
        }
}

TEST(rma_model)
{
    enum { CREATED, ALLOCATED, DYNAMIC, KINDS };
    uint64_t state = number_setting("TRYST_TEST_RMA_SEED", 1);
    int rounds = (int) number_setting("TRYST_TEST_RMA_ROUNDS", 60);
    MPI_Aint size = (MPI_Aint) ranks * REGION;
    CHECK(ranks <= MOST_RANKS);
    for (int kind = 0; kind < KINDS; kind++) {
        MPI_Aint base = 0, bases[MOST_RANKS];
        MPI_Win win;
        char *own = malloc((size_t) size), *window = own;
        if (kind == CREATED) {
            MPI_Win_create(window, size, 1, MPI_INFO_NULL, WORLD, &win);
        } else if (kind == ALLOCATED) {
            MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, (void *) &window, &win);
        } else {
            MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
            MPI_Win_attach(win, window, size);
            MPI_Get_address(window, &base);
        }
        MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, WORLD);
        for (int round = 0; round < rounds; round++)
            run_round(&state, kind * rounds + round, window, win, bases);
        MPI_Win_free(&win);
        free(own);
    }
}

/* The steps of tryst-bench --check. An error of MPI ends the job, with its own message. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum { WORDS = 1 << 17, TIMINGS = 4, SLOW = 4 };

static uint64_t out[2 * WORDS], in[2 * WORDS];

static uint64_t word_of(int source, size_t index)
{
    return (((uint64_t) source << 32) + index + 1) * UINT64_C(0x9E3779B97F4A7C15);
}

static void fill(uint64_t *words, size_t count, int source)
{
    for (size_t i = 0; i < count; i++)
        words[i] = word_of(source, i);
}

/* As the sum of what the sources from `first` to `last` have from that index on. */
static bool holds(const uint64_t *words, size_t count, size_t index, int first, int last)
{
    uint64_t sources = (uint64_t) last - (uint64_t) first + 1, sum = 0;
    for (int source = first; source <= last; source++)
        sum += word_of(source, index);
    for (size_t i = 0; i < count; i++, sum += sources * word_of(0, 0))
        if (words[i] != sum)
            return false;
    return true;
}

/* All ranks of a communicator send the same distance round it. */
struct shift {
    MPI_Comm comm;
    int own, size, to, from;
    char host[MPI_MAX_PROCESSOR_NAME]; /* of `from` */
};

static struct shift shift_by(const struct check *check, MPI_Comm comm, int distance)
{
    struct shift shift = {.comm = comm};
    MPI_Comm_rank(comm, &shift.own);
    MPI_Comm_size(comm, &shift.size);
    shift.to = (shift.own + distance) % shift.size;
    shift.from = (shift.own + shift.size - distance % shift.size) % shift.size;
    MPI_Sendrecv(check->host, sizeof check->host, MPI_CHAR, shift.to, 1, shift.host,
                 sizeof shift.host, MPI_CHAR, shift.from, 1, comm, MPI_STATUS_IGNORE);
    return shift;
}

static void send_round(const struct shift *shift, int count, MPI_Datatype type, int words)
{
    MPI_Sendrecv(out, count, type, shift->to, 1, in, words, MPI_UINT64_T, shift->from, 1,
                 shift->comm, MPI_STATUS_IGNORE);
}

/* Returns the best time for the longest message. */
static double try_messages(struct check *check, const struct shift *shift)
{
    MPI_Datatype strided;
    double best = 1e9;
    fill(out, (size_t) 2 * WORDS, shift->own);
    for (int words = 4; words <= WORDS; words *= 32) {
        memset(in, 0, sizeof in);
        send_round(shift, words, MPI_UINT64_T, words);
        if (!holds(in, (size_t) words, 0, shift->from, shift->from) || in[words])
            check_note(check, true, "wrong data in %d bytes from %s", 8 * words, shift->host);
    }
    MPI_Type_vector(2, WORDS / 2, WORDS, MPI_UINT64_T, &strided);
    MPI_Type_commit(&strided);
    send_round(shift, 1, strided, WORDS);
    MPI_Type_free(&strided);
    if (!holds(in, WORDS / 2, 0, shift->from, shift->from) ||
        !holds(in + WORDS / 2, WORDS / 2, WORDS, shift->from, shift->from))
        check_note(check, true, "wrong data in a strided message from %s", shift->host);
    for (int i = 0; i < TIMINGS; i++) {
        MPI_Barrier(shift->comm);
        MPI_Request send;
        double time = -MPI_Wtime();
        MPI_Isend(out, WORDS, MPI_UINT64_T, shift->to, 1, shift->comm, &send);
        MPI_Recv(in, WORDS, MPI_UINT64_T, shift->from, 1, shift->comm, MPI_STATUS_IGNORE);
        time += MPI_Wtime();
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        best = time < best ? time : best;
    }
    return best;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *) a > *(const double *) b) -
           (*(const double *) a < *(const double *) b);
}

static double median_of(double *times, int count)
{
    qsort(times, (size_t) count, sizeof *times, ascending);
    return times[(count - 1) / 2];
}

static void try_between_nodes(struct check *check, int nodes)
{
    size_t count = (size_t) nodes;
    double *times = calloc(2 * count, sizeof *times), *sorted = times + count;
    struct shift *shifts = calloc(count, sizeof *shifts);
    for (int i = 0; i < nodes - 1; i++) {
        shifts[i] = shift_by(check, check->leaders, i + 1);
        sorted[i] = times[i] = try_messages(check, &shifts[i]);
    }
    double usual = median_of(sorted, nodes - 1);
    MPI_Allgather(&usual, 1, MPI_DOUBLE, sorted, 1, MPI_DOUBLE, check->leaders);
    usual = median_of(sorted, nodes);
    for (int i = 0; i < nodes - 1; i++)
        if (times[i] > SLOW * usual)
            check_note(check, false, "1 MiB from %s takes %.0f us, against a median of %.0f",
                       shifts[i].host, times[i] * 1e6, usual * 1e6);
    free(shifts);
    free(times);
}

static int node_count(const struct check *check)
{
    int nodes = 0;
    if (check->leaders != MPI_COMM_NULL)
        MPI_Comm_size(check->leaders, &nodes);
    return nodes;
}

void check_messages(struct check *check)
{
    struct shift next = shift_by(check, check->all, 1);
    try_messages(check, &next);
    if (node_count(check) > 1)
        try_between_nodes(check, node_count(check));
}

enum flavor { CREATED, ALLOCATED, DYNAMIC, SHARED };

/* Puts in a fence, and then adds and gets under a lock. */
static bool try_access(const struct shift *shift, MPI_Win window, const uint64_t *base,
                       MPI_Aint start)
{
    MPI_Sendrecv_replace(&start, 1, MPI_AINT, shift->from, 2, shift->to, 2, shift->comm,
                         MPI_STATUS_IGNORE);
    fill(out, WORDS, shift->own);
    fill(out + WORDS, WORDS, shift->own + 1);
    MPI_Win_fence(0, window);
    MPI_Put(out, WORDS, MPI_UINT64_T, shift->to, start, WORDS, MPI_UINT64_T, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    bool is_right = holds(base, WORDS, 0, shift->from, shift->from);
    MPI_Barrier(shift->comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, shift->to, 0, window);
    MPI_Accumulate(out + WORDS, WORDS, MPI_UINT64_T, shift->to, start, WORDS, MPI_UINT64_T, MPI_SUM,
                   window);
    MPI_Win_flush(shift->to, window);
    MPI_Get(in, WORDS, MPI_UINT64_T, shift->to, start, WORDS, MPI_UINT64_T, window);
    MPI_Win_unlock(shift->to, window);
    return is_right && holds(in, WORDS, 0, shift->own, shift->own + 1);
}

static void try_window(struct check *check, enum flavor flavor, MPI_Comm comm, int distances)
{
    static const char *const names[] = {"created", "allocated", "dynamic", "shared"};
    const MPI_Aint size = WORDS * sizeof(uint64_t);
    uint64_t *base = in + WORDS;
    MPI_Aint start = 0;
    MPI_Win window;
    if (flavor == CREATED) {
        MPI_Win_create(base, size, 1, MPI_INFO_NULL, comm, &window);
    } else if (flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
        MPI_Win_attach(window, base, size);
        MPI_Get_address(base, &start);
    } else {
        (flavor == SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(
            size, 1, MPI_INFO_NULL, comm, (void *) &base, &window);
    }
    for (int distance = 1; distance <= distances; distance++) {
        struct shift shift = shift_by(check, comm, distance);
        if (!try_access(&shift, window, base, start))
            check_note(check, true, "wrong data in a window that is %s, with %s or at distance %d",
                       names[flavor], shift.host, distance);
    }
    MPI_Barrier(comm);
    if (flavor == DYNAMIC)
        MPI_Win_detach(window, base);
    MPI_Win_free(&window);
}

void check_windows(struct check *check)
{
    for (enum flavor flavor = CREATED; flavor <= SHARED; flavor++) {
        try_window(check, flavor, check->node, 1);
        if (flavor != SHARED && node_count(check) > 1)
            try_window(check, flavor, check->leaders, node_count(check) - 1);
    }
}

/* `in` has a block from each rank: the one at that index of its own. */
static bool holds_blocks(const struct check *check, size_t block, size_t index)
{
    for (int source = 0; source < check->ranks; source++)
        if (!holds(in + (size_t) source * block, block, index, source, source))
            return false;
    return true;
}

static void expect(struct check *check, const char *call, bool is_right)
{
    if (!is_right)
        check_note(check, true, "wrong data from MPI_%s", call);
    memset(in, 0, sizeof in);
}

static void try_collectives(struct check *check, int block)
{
    MPI_Comm all = check->all;
    MPI_Datatype word = MPI_UINT64_T;
    MPI_Request request;
    int own = check->rank, last = check->ranks - 1, count = block * check->ranks;
    size_t whole = (size_t) count, part = (size_t) block, place = (size_t) own * part;
    fill(out, whole, own);
    MPI_Bcast(own == last ? out : in, count, word, last, all);
    expect(check, "Bcast", own == last || holds(in, whole, 0, last, last));
    MPI_Reduce(out, in, count, word, MPI_SUM, last, all);
    expect(check, "Reduce", own != last || holds(in, whole, 0, 0, last));
    MPI_Allreduce(out, in, count, word, MPI_SUM, all);
    expect(check, "Allreduce", holds(in, whole, 0, 0, last));
    MPI_Iallreduce(out, in, count, word, MPI_SUM, all, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(check, "Iallreduce", holds(in, whole, 0, 0, last));
    MPI_Reduce_scatter_block(out, in, block, word, MPI_SUM, all);
    expect(check, "Reduce_scatter_block", holds(in, part, place, 0, last));
    MPI_Scan(out, in, count, word, MPI_SUM, all);
    expect(check, "Scan", holds(in, whole, 0, 0, own));
    MPI_Exscan(out, in, count, word, MPI_SUM, all);
    expect(check, "Exscan", own == 0 || holds(in, whole, 0, 0, own - 1));
    MPI_Gather(out, block, word, in, block, word, last, all);
    expect(check, "Gather", own != last || holds_blocks(check, part, 0));
    MPI_Scatter(out, block, word, in, block, word, last, all);
    expect(check, "Scatter", holds(in, part, place, last, last));
    MPI_Allgather(out, block, word, in, block, word, all);
    expect(check, "Allgather", holds_blocks(check, part, 0));
    MPI_Alltoall(out, block, word, in, block, word, all);
    expect(check, "Alltoall", holds_blocks(check, part, place));
}

void check_collectives(struct check *check)
{
    if (check->ranks > 2 * WORDS) {
        check_note(check, true, "collectives are checked on up to %d ranks", 2 * WORDS);
        return;
    }
    try_collectives(check, 1);
    try_collectives(check, 2 * WORDS / check->ranks);
}

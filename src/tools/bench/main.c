/* tryst-bench: times an MPI library. Builds on any: mpicc -O2 *.c */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cases.h"
#include "check.h"

enum { SAMPLES = 7, ROWS_MAX = 1024, USAGE_ERROR = 2 };
static const double SAMPLE_SECONDS = 0.01;

static struct row {
    const struct bench_case *kind;
    int size;
} rows[ROWS_MAX];
static int row_count, rank, ranks;

[[noreturn]] static void leave(int status)
{
    MPI_Finalize();
    exit(status);
}

[[noreturn]] static void refuse(const char *argument, const char *why)
{
    if (rank == 0)
        fprintf(stderr, "tryst-bench: \"%s\": %s. See tryst-bench --help.\n", argument, why);
    leave(USAGE_ERROR);
}

[[noreturn]] static void help(void)
{
    if (rank == 0)
        puts("Usage: mpiexec -n 2 tryst-bench [--csv] [CASE[:SIZE,...]]...\n"
             "       mpiexec tryst-bench --check\n"
             "With --check, tries every protocol, kind of window and collective among all nodes.\n"
             "Otherwise times these cases, or all. A size is in bytes, or ends in k, m or g.\n");
    for (const struct bench_case *kind = bench_cases; rank == 0 && kind->name; kind++)
        printf("  %-10s %-46s %s\n", kind->name, kind->meaning, kind->sizes);
    leave(EXIT_SUCCESS);
}

/* Moves *text past it. Takes 64k, 64K, 64kB and 64 KiB alike; 0 if it is no size. */
static long long read_size(const char **text)
{
    static const char units[] = "kmg";
    char *end;
    long long size = strtoll(*text, &end, 10);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, tolower((unsigned char) *end)) : nullptr;
    if (unit)
        end += 1 + (tolower((unsigned char) end[1]) == 'i');
    end += tolower((unsigned char) *end) == 'b';
    end += strspn(end, " ");
    *text = end + (*end == ',');
    if (size < 1 || size > INT_MAX || (*end && *end != ','))
        return 0;
    return unit ? size << 10 * (unit - units + 1) : size;
}

static void add_rows(const struct bench_case *kind, const char *sizes, const char *argument)
{
    do {
        long long size = read_size(&sizes);
        if (size < 1 || size > INT_MAX)
            refuse(argument, "a size is a whole number from 1 to under 2g, such as 100 or 64k");
        if ((size_t) size % bench_unit(kind))
            refuse(argument, "the size must be a multiple of this case's block or element");
        if (row_count == ROWS_MAX)
            refuse(argument, "too many sizes for one run");
        rows[row_count++] = (struct row){kind, (int) size};
    } while (*sizes);
}

static void add_argument(const char *argument)
{
    size_t length = strcspn(argument, ":");
    const struct bench_case *kind = bench_cases;
    while (kind->name &&
           (strlen(kind->name) != length || strncasecmp(kind->name, argument, length) != 0))
        kind++;
    if (!kind->name)
        refuse(argument, "no such case or option");
    add_rows(kind, argument[length] ? argument + length + 1 : kind->sizes, argument);
}

/* Seconds for one operation, on the slowest rank. */
static double sample(const struct bench_run *run, long rounds, double *seconds)
{
    long operations = 0;
    MPI_Barrier(run->comm);
    double start = MPI_Wtime();
    for (long i = 0; i < rounds; i++)
        operations += run->kind->round(run);
    *seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE, MPI_MAX, run->comm);
    return *seconds / (double) operations;
}

static int ascending(const void *a, const void *b)
{
    double left = *(const double *) a, right = *(const double *) b;
    return (left > right) - (left < right);
}

static double median_time(const struct bench_run *run)
{
    double times[SAMPLES], seconds;
    long rounds = 1;
    sample(run, 2, &seconds); /* connects, and touches the pages */
    while (sample(run, rounds, &seconds), seconds < SAMPLE_SECONDS)
        rounds *= 2;
    for (int i = 0; i < SAMPLES; i++)
        times[i] = sample(run, rounds, &seconds);
    qsort(times, SAMPLES, sizeof *times, ascending);
    return times[SAMPLES / 2];
}

static void time_row(struct row row, MPI_Comm comm, bool csv)
{
    struct bench_run run = bench_open(row.kind, row.size, comm);
    double seconds = median_time(&run);
    if (!bench_verify(&run) && rank == 0) {
        fprintf(stderr, "tryst-bench: %s:%d delivered wrong data.\n", row.kind->name, row.size);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    if (rank == 0)
        printf(csv ? "%s,%d,%.4f,%.1f,%.0f\n" : "%-10s %10d %13.3f %10.1f %13.0f\n", row.kind->name,
               row.size, seconds * 1e6, row.size / seconds / 1e6, 1 / seconds);
    fflush(stdout);
    bench_close(&run);
}

int main(int argc, char **argv)
{
    MPI_Comm pair;
    bool csv = false;
    if (argc == 2 && !strcmp(argv[1], "--check"))
        return check_cluster();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++)
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            help();
        else if (!strcmp(argv[i], "--check"))
            refuse(argv[i], "it takes no other argument");
        else if (!strcmp(argv[i], "--csv"))
            csv = true;
        else
            add_argument(argv[i]);
    for (const struct bench_case *kind = row_count ? nullptr : bench_cases; kind && kind->name;
         kind++)
        add_rows(kind, kind->sizes, kind->name);
    if (ranks < 2)
        refuse("-n 1", "it takes two ranks or more, as in mpiexec -n 2 tryst-bench");

    MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (rank == 0)
        printf(csv ? "%s,%s,%s,%s,%s\n" : "%-10s %10s %13s %10s %13s\n", "case", "bytes",
               "microseconds", "MB/s", "operations/s");
    for (int i = 0; i < row_count; i++)
        if (bench_is_collective(rows[i].kind) || rank < 2)
            time_row(rows[i], bench_is_collective(rows[i].kind) ? MPI_COMM_WORLD : pair, csv);
    if (rank < 2)
        MPI_Comm_free(&pair);
    leave(EXIT_SUCCESS);
}

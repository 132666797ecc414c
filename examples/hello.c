/* Passes a small and a large message round a ring of ranks, and says what carried them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGE = 1 << 20 };

static const char *const paths[] = {"shm", "ucx", "ofi"};
enum { PATHS = sizeof paths / sizeof *paths };

/* Tryst's counters are MPI_T performance variables. A handle counts from when it is made. */
static MPI_T_pvar_handle watch_packets(MPI_T_pvar_session session, const char *path)
{
    char name[32];
    int index, count;
    MPI_T_pvar_handle handle;
    snprintf(name, sizeof name, "tryst_%s_packets", path);
    if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) ||
        MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count)) {
        fprintf(stderr, "This MPI is not running Tryst.\n");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
    return handle;
}

static void pass_round(int count, int rank, int ranks)
{
    static int values[LARGE];
    int before = (rank + ranks - 1) % ranks;
    for (int i = 0; i < count; i++)
        values[i] = rank + i;
    MPI_Sendrecv_replace(values, count, MPI_INT, (rank + 1) % ranks, 0, before, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        if (values[i] != before + i)
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    int rank, ranks, level;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle packets[PATHS];
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_T_pvar_session_create(&session);
    for (int i = 0; i < PATHS; i++)
        packets[i] = watch_packets(session, paths[i]);

    pass_round(1, rank, ranks);
    pass_round(LARGE, rank, ranks);

    for (int i = 0; i < PATHS && rank == 0; i++) {
        unsigned long long count;
        MPI_T_pvar_read(session, packets[i], &count);
        if (count)
            printf("%d ranks passed 4 bytes and 4 MiB round a ring, by %s\n", ranks, paths[i]);
    }
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}

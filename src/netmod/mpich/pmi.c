#include "pmi.h"

#include "bootstrap/launcher.h"
#include "errors.h"
#include "tryst/counters.h"

enum { PART = 384, TEXT_MAX = 2 * PART + 32 };

/* With MPI Sessions, init comes again while the store stays. */
static unsigned epoch;

/* mpiexec would do so by itself, and name the rank. */
static void abort_job(void)
{
    if (tryst_launcher_ignores_deaths() && !MPIR_CVAR_ENABLE_FT)
        MPIR_pmi_abort(EXIT_FAILURE, "Tryst cannot go on");
}

void tryst_pmi_begin(void)
{
    epoch++;
    tryst_end_job = abort_job;
}

int tryst_pmi_outcome(bool succeeded)
{
    return succeeded ? MPI_SUCCESS : tryst_mpi_error(MPI_ERR_OTHER);
}

int tryst_pmix_refuse(void)
{
    tryst_fail("under PMIx, no job is spawned and no name published. Start the job with mpiexec");
    fprintf(stderr, "Tryst: %s.\n", tryst_error()); /* a spawn's error will not say */
    return tryst_pmi_outcome(false);
}

struct key {
    char text[64];
};

static struct key key_for(int rank, const char *topic, size_t offset)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "tryst-%u-%s-%d-%zu", epoch, topic, rank, offset);
    return key;
}

static bool check(int result)
{
    return !result || tryst_fail("the exchange through the process manager failed. Start the job "
                                 "with this installation's mpiexec");
}

/* The first byte of each part says whether another follows. */
bool tryst_pmi_put(const char *topic, const void *bytes, size_t size)
{
    for (size_t offset = 0;; offset += PART) {
        size_t length = tryst_min(size - offset, PART);
        char part[1 + PART] = {(char) (offset + length < size)}, text[TEXT_MAX], *end = text;
        int room = sizeof text;
        memcpy(part + 1, (const char *) bytes + offset, length);
        if (!check(MPL_str_add_binary_arg(&end, &room, "x", part, (int) length + 1)) ||
            !check(MPIR_pmi_kvs_put(key_for(MPIR_Process.rank, topic, offset).text, text)))
            return false;
        if (!part[0])
            return true;
    }
}

static bool barrier(void)
{
    return check(MPIR_pmi_barrier());
}

bool tryst_pmi_get(int rank, const char *topic, void *bytes, size_t *size)
{
    for (size_t offset = 0;;) {
        char part[1 + PART], text[TEXT_MAX];
        int length = 0;
        tryst_counters.pmi_gets++;
        if (!check(MPIR_pmi_kvs_get(rank, key_for(rank, topic, offset).text, text, sizeof text)) ||
            !check(MPL_str_get_binary_arg(text, "x", part, sizeof part, &length)) ||
            !check(length < 1 || (size_t) length - 1 > *size - offset))
            return false;
        memcpy((char *) bytes + offset, part + 1, (size_t) length - 1);
        offset += (size_t) length - 1;
        if (!part[0]) {
            *size = offset;
            return true;
        }
    }
}

struct tryst_exchange tryst_pmi_exchange(void)
{
    return (struct tryst_exchange){
        .rank = MPIR_Process.rank,
        .size = MPIR_Process.size,
        .nodes = MPIR_Process.num_nodes,
        .node_roots = MPIR_Process.node_root_map,
        .node = MPIR_Process.local_rank == 0 ? MPIR_Process.node_map[MPIR_Process.rank] : -1,
        .put = tryst_pmi_put,
        .barrier = barrier,
        .get = tryst_pmi_get};
}

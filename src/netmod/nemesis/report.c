/* MPIR_CVAR_TRYST_REPORT: what the job will use, and at its end what it did. */
#include "module.h"

static void print_path(FILE *out, bool local, const struct tryst_transport *transport)
{
    size_t eager_max = tryst_settings_eager_max(local);
    char methods[96];
    fprintf(out, "Tryst:   0 to %zu bytes: eager\n", eager_max);
    tryst_lmt_describe_choice(tryst.lmt, transport, true, methods, sizeof methods);
    fprintf(out, "Tryst:   larger, contiguous or in blocks from %zu bytes: %s\n",
            transport->memory->segment_min, methods);
    tryst_lmt_describe_choice(tryst.lmt, transport, false, methods, sizeof methods);
    fprintf(out, "Tryst:   larger, in smaller blocks: %s\n", methods);
}

void tryst_report_start(void)
{
    if (!tryst_options.report || MPIR_Process.rank != 0)
        return;
    fprintf(stderr, "Tryst %s in MPICH %s: %d ranks on %d %s\n", TRYST_VERSION, MPICH_VERSION,
            MPIR_Process.size, MPIR_Process.num_nodes,
            MPIR_Process.num_nodes == 1 ? "node" : "nodes");
    if (tryst.shm) {
        fprintf(stderr, "Tryst: inside a node: shared memory\n");
        print_path(stderr, true, &tryst_shm_transport);
    }
    fprintf(stderr, "Tryst: between hosts: %s\n",
            tryst.network ? tryst.fabric->description : "nothing, unless it meets another job");
    if (tryst.network)
        print_path(stderr, false, tryst_network_transport(tryst.network));
}

void tryst_report_submit(void)
{
    if (tryst_options.report && MPIR_Process.rank != 0 &&
        !tryst_exchange_put("counters", &tryst_counters, sizeof tryst_counters))
        tryst_defer_error(tryst_mpi_error(MPI_ERR_OTHER));
}

void tryst_report_end(bool of_all_ranks)
{
    if (!tryst_options.report || MPIR_Process.rank != 0)
        return;
    struct tryst_counters sum = tryst_counters, other;
    size_t size = sizeof other;
    int ranks = 1;
    for (; of_all_ranks && ranks < MPIR_Process.size &&
           tryst_exchange_get(ranks, "counters", &other, &size);
         ranks++) {
#define ADD(name, description) sum.name += other.name;
        TRYST_COUNTERS(ADD)
    }
    fprintf(stderr, "Tryst: received by %d of %d ranks:\nTryst:   %-8s %14s %18s\n", ranks,
            MPIR_Process.size, "protocol", "messages", "bytes");
#define ROW(name)                                                                                  \
    fprintf(stderr, "Tryst:   %-8s %14llu %18llu\n", #name, sum.name##_messages, sum.name##_bytes)
    ROW(eager);
    ROW(get);
    ROW(put);
    ROW(split);
    ROW(copy);
    fprintf(stderr,
            "Tryst:   %llu collectives by boards, %llu fallbacks to copy, %llu stalls for credits, "
            "%llu for room in a fastbox, %llu sleeps\n",
            sum.board_collectives, sum.fallbacks, sum.credit_stalls, sum.fastbox_stalls,
            sum.sleeps);
}

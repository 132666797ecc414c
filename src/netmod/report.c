#include "report.h"

#include "netmod/mpich/errors.h"
#include "netmod/mpich/pmi.h"
#include "netmod/mpich/settings.h"
#include "tryst/counters.h"
#include "tryst_config.h"

static void print_path(FILE *out, const struct tryst_lmt *lmt, struct tryst_limits limits,
                       const struct tryst_transport *transport)
{
    int eager_max = MPL_MAX(limits.eager_max - (int) sizeof(MPIDI_CH3_Pkt_eager_send_t), 0);
    char methods[96];
    fprintf(out, "Tryst:   0 to %d bytes: eager\n", eager_max);
    tryst_lmt_describe_choice(lmt, transport, true, methods, sizeof methods);
    fprintf(out, "Tryst:   larger, contiguous or in blocks from %zu bytes: %s\n",
            transport->memory->segment_min, methods);
    tryst_lmt_describe_choice(lmt, transport, false, methods, sizeof methods);
    fprintf(out, "Tryst:   larger, in smaller blocks: %s\n", methods);
}

void tryst_report_start(const struct tryst_poller *poller, const struct tryst_lmt *lmt)
{
    if (!tryst_settings()->report || MPIR_Process.rank != 0)
        return;
    fprintf(stderr, "Tryst %s in MPICH %s: %d ranks on %d %s\n", TRYST_VERSION, MPICH_VERSION,
            MPIR_Process.size, MPIR_Process.num_nodes,
            MPIR_Process.num_nodes == 1 ? "node" : "nodes");
    if (poller->shm) {
        fprintf(stderr, "Tryst: inside a node: shared memory\n");
        print_path(stderr, lmt, tryst_limits_in_node(tryst_shm_capacity(poller->shm)),
                   &tryst_shm_transport);
    }
    fprintf(stderr, "Tryst: between hosts: %s\n",
            poller->network ? poller->fabric->description : "nothing, unless it meets another job");
    if (poller->network)
        print_path(stderr, lmt, tryst_limits_on_network(poller->fabric),
                   tryst_network_transport(poller->network));
}

static void add_counters(void *sum, const void *other)
{
#define ADD(name, description)                                                                     \
    ((struct tryst_counters *) sum)->name += ((const struct tryst_counters *) other)->name;
    TRYST_COUNTERS(ADD)
}

void tryst_report_end(bool of_all_ranks)
{
    struct tryst_exchange exchange = tryst_pmi_exchange();
    struct tryst_counters sum = tryst_counters;
    int ranks = of_all_ranks ? MPIR_Process.size : 1;
    if (!tryst_settings()->report)
        return;
    if (of_all_ranks)
        tryst_defer_error(tryst_pmi_outcome(tryst_exchange_merge(
            &exchange, TRYST_EACH_RANK, "counters", &sum, sizeof sum, add_counters)));
    if (MPIR_Process.rank != 0)
        return;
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
            "Tryst:   %llu collectives, %llu fallbacks to copy, %llu stalls for "
            "credits, "
            "%llu for room in a fastbox, %llu sleeps\n",
            sum.collectives, sum.fallbacks, sum.credit_stalls, sum.fastbox_stalls, sum.sleeps);
}

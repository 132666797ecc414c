/* Picks the network library, the same on all ranks, and opens it. */
#include "module.h"
#include "netmod/interfaces.h"

/* How a library fared, on one rank or on the worst of them. */
struct outcome {
    enum tryst_merit merit;
    char reason[240]; /* if it is unusable */
};

static enum tryst_library allowed, current;
static struct tryst_job job;

void tryst_libraries_allow(enum tryst_library library)
{
    allowed = library;
    job = (struct tryst_job){.ranks = (size_t) MPIR_Process.size,
                             .outlives_ranks = MPIR_CVAR_ENABLE_FT};
}

enum tryst_library tryst_libraries_current(void)
{
    return current;
}

static struct tryst_fabric *try_library(enum tryst_library library, struct outcome *outcome)
{
    struct tryst_survey survey;
    struct tryst_fabric *fabric = tryst_fabric_open(library, &job, &survey);
    *outcome = (struct outcome){tryst_fabric_merit(library, fabric), ""};
    if (!fabric)
        snprintf(outcome->reason, sizeof outcome->reason, "%s is unusable on rank %d: %s",
                 tryst_fabric_name(library), MPIR_Process.rank, tryst_error());
    return fabric;
}

/* Rank 0 reads every outcome and publishes the worst, so that no other rank reads more than one. */
static bool settle_on_worst(const char *topic, struct outcome *outcome)
{
    char verdict[32];
    snprintf(verdict, sizeof verdict, "%s-all", topic);
    if (!tryst_exchange_put(topic, outcome, sizeof *outcome) || !tryst_exchange_barrier())
        return false;
    size_t size = sizeof *outcome;
    if (MPIR_Process.rank != 0)
        return tryst_exchange_barrier() && tryst_exchange_get(0, verdict, outcome, &size);

    for (int rank = 1; rank < MPIR_Process.size; rank++) {
        struct outcome other;
        if (!tryst_exchange_get(rank, topic, &other, &size))
            return false;
        if (other.merit < outcome->merit)
            *outcome = other;
    }
    return tryst_exchange_put(verdict, outcome, sizeof *outcome) && tryst_exchange_barrier();
}

static void open_network(void)
{
    int job_number;
    MPIDI_PG_IdToNum(MPIDI_Process.my_pg, &job_number);
    struct tryst_network_setup setup = {
        .host = &tryst_network_host,
        .job = (uint64_t) job_number,
        .packets = current == TRYST_UCX ? &tryst_counters.ucx_packets : &tryst_counters.ofi_packets,
        .place = tryst_interfaces_place(tryst.fabric, &job, tryst.directory.card.port),
        .timeout = tryst_options.timeout};
    tryst.network = tryst_network_open(tryst.fabric, &setup);
}

/* For a rank with an RDMA device in a job in which some have none. */
static bool reopen_on_sockets(void)
{
    struct outcome outcome;
    job.sockets_only = true;
    tryst.fabric->close(tryst.fabric);
    tryst.fabric = try_library(current, &outcome);
    return tryst.fabric || tryst_fail("%s", outcome.reason);
}

static bool open_best(enum tryst_library wanted, bool together, bool *none_works)
{
    struct outcome outcomes[TRYST_ANY_LIBRARY] = {0};
    enum tryst_merit best = TRYST_UNUSABLE;
    for (enum tryst_library library = 0; library < TRYST_ANY_LIBRARY && best < TRYST_BEST_MERIT;
         library++) {
        if (wanted != TRYST_ANY_LIBRARY && wanted != library)
            continue;
        struct tryst_fabric *fabric = try_library(library, &outcomes[library]), *loser = fabric;
        bool settled = !together || settle_on_worst(tryst_fabric_name(library), &outcomes[library]);
        enum tryst_merit merit = outcomes[library].merit;
        if (settled && merit > best) {
            loser = tryst.fabric;
            tryst.fabric = fabric;
            current = library;
            best = merit;
        }
        if (loser)
            loser->close(loser);
        if (!settled)
            return false;
    }
    *none_works = !tryst.fabric;
    if (!tryst.fabric)
        return tryst_fail("%s%s%s", outcomes[0].reason, wanted == TRYST_ANY_LIBRARY ? "; " : "",
                          outcomes[1].reason);
    if (best <= TRYST_OFI_SOCKETS && tryst.fabric->grade != TRYST_GRADE_SOFTWARE &&
        !reopen_on_sockets())
        return false;
    if (together && MPIR_Process.rank == 0 && tryst.fabric->passed_over_device)
        fputs("Tryst: using TCP, since not every rank has an RDMA device and the locked memory for "
              "it. Run tryst-info on each host.\n",
              stderr);
    open_network();
    return true;
}

static bool publish_shared_addresses(void)
{
    size_t count = (size_t) MPIR_Process.num_nodes, size = sizeof(struct tryst_ip_addresses);
    struct tryst_ip_addresses *nodes = tryst_alloc_zeroed(count * size), shared;
    bool complete = true;
    for (size_t node = 0; complete && node < count; node++)
        complete =
            tryst_exchange_get(MPIR_Process.node_root_map[node], "interfaces", &nodes[node], &size);
    tryst_interfaces_find_shared(nodes, count, &shared);
    free(nodes);
    return complete && tryst_exchange_put("shared", &shared, sizeof shared);
}

static bool find_useless_interfaces(void)
{
    struct tryst_ip_addresses addresses;
    size_t size = sizeof addresses;
    if (MPIR_Process.local_rank == 0) {
        tryst_interfaces_own_addresses(&addresses);
        if (!tryst_exchange_put("interfaces", &addresses, size))
            return false;
    }
    if (!tryst_exchange_barrier() || (MPIR_Process.rank == 0 && !publish_shared_addresses()) ||
        !tryst_exchange_barrier() || !tryst_exchange_get(0, "shared", &addresses, &size))
        return false;
    tryst_interfaces_avoid(&addresses, &job);
    return true;
}

bool tryst_libraries_agree(bool *none_works)
{
    struct tryst_address address;
    *none_works = false;
    if (!find_useless_interfaces() || !open_best(allowed, true, none_works))
        return false;
    tryst_network_address(tryst.network, &address);
    return tryst_exchange_put("address", address.bytes,
                              address.size); /* nemesis's barrier follows */
}

bool tryst_libraries_open(enum tryst_library wanted)
{
    bool none_works;
    enum tryst_library fixed = tryst.network ? current : allowed;
    if (wanted > TRYST_ANY_LIBRARY ||
        (wanted != TRYST_ANY_LIBRARY && fixed != TRYST_ANY_LIBRARY && wanted != fixed))
        return tryst_fail("the two jobs use different libraries. Set MPIR_CVAR_NEMESIS_NETMOD to "
                          "ucx in both, or to ofi");
    return tryst.network ||
           open_best(wanted == TRYST_ANY_LIBRARY ? fixed : wanted, false, &none_works);
}

void tryst_libraries_close(void)
{
    if (tryst.network)
        tryst_network_close(tryst.network);
    else if (tryst.fabric)
        tryst.fabric->close(tryst.fabric);
    tryst.network = NULL;
    tryst.fabric = NULL;
}

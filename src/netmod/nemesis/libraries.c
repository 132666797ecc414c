/* Picks the network library, the same on all ranks, and opens it. */
#include "module.h"
#include "netmod/interfaces.h"
#include "tryst_config.h"

static const struct library {
    const char *name, *option;
    struct tryst_fabric *(*open)(const struct tryst_job *job); /* NULL if it was not built */
    unsigned long long *packets;
} libraries[] = {
#ifdef TRYST_UCX_LIBRARY
    [TRYST_UCX].open = tryst_ucx_open,
#endif
#ifdef TRYST_OFI_LIBRARY
    [TRYST_OFI].open = tryst_ofi_open,
#endif
    [TRYST_UCX].name = "ucx",
    [TRYST_UCX].option = "--with-ucx",
    [TRYST_UCX].packets = &tryst_counters.ucx_packets,
    [TRYST_OFI].name = "ofi",
    [TRYST_OFI].option = "--with-libfabric",
    [TRYST_OFI].packets = &tryst_counters.ofi_packets,
};

/* How a library fared, on one rank or on the worst of them. */
struct outcome {
    enum tryst_fabric_grade grade;
    char reason[240]; /* if it is unusable */
};

static enum tryst_library allowed, current;
static struct tryst_job job;

void tryst_libraries_allow(enum tryst_library library)
{
    allowed = library;
    job = (struct tryst_job){.ranks = (size_t) MPIR_Process.size};
}

enum tryst_library tryst_libraries_current(void)
{
    return current;
}

static struct tryst_fabric *try_library(enum tryst_library library, struct outcome *outcome)
{
    struct tryst_fabric *fabric = NULL;
    if (libraries[library].open)
        fabric = libraries[library].open(&job);
    else
        tryst_fail("this build lacks it. Configure Tryst with %s", libraries[library].option);
    *outcome = (struct outcome){fabric ? fabric->grade : TRYST_GRADE_UNUSABLE, ""};
    if (!fabric)
        snprintf(outcome->reason, sizeof outcome->reason, "%s is unusable on rank %d: %s",
                 libraries[library].name, MPIR_Process.rank, tryst_error());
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
        if (other.grade < outcome->grade)
            *outcome = other;
    }
    return tryst_exchange_put(verdict, outcome, sizeof *outcome) && tryst_exchange_barrier();
}

/* On equal grades UCX wins with a device's own interface, and libfabric otherwise. */
static bool open_best(enum tryst_library wanted, bool together, bool *none_works)
{
    static const enum tryst_library order[] = {TRYST_UCX, TRYST_OFI};
    struct outcome outcomes[TRYST_COUNT_OF(order)] = {0};
    enum tryst_fabric_grade to_beat = TRYST_GRADE_SOFTWARE;
    for (size_t i = 0; i < TRYST_COUNT_OF(order) && to_beat <= TRYST_GRADE_NATIVE; i++) {
        if (wanted != TRYST_ANY_LIBRARY && wanted != order[i])
            continue;
        struct tryst_fabric *fabric = try_library(order[i], &outcomes[i]), *loser = fabric;
        bool settled = !together || settle_on_worst(libraries[order[i]].name, &outcomes[i]);
        if (settled && outcomes[i].grade >= to_beat) {
            loser = tryst.fabric;
            tryst.fabric = fabric;
            current = order[i];
            to_beat = outcomes[i].grade + (outcomes[i].grade == TRYST_GRADE_NATIVE);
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
    int job_number;
    MPIDI_PG_IdToNum(MPIDI_Process.my_pg, &job_number);
    tryst.network = tryst_network_open(tryst.fabric, &tryst_network_host, NULL,
                                       (uint64_t) job_number, libraries[current].packets);
    return true;
}

/* What rank 0 tells the others before any library is tried. */
struct briefing {
    enum tryst_library allowed;
    struct tryst_ip_addresses shared;
};

static bool publish_briefing(void)
{
    size_t count = (size_t) MPIR_Process.num_nodes, size = sizeof(struct tryst_ip_addresses);
    struct tryst_ip_addresses *nodes = tryst_alloc_zeroed(count * size);
    struct briefing briefing = {.allowed = allowed};
    bool complete = true;
    for (size_t node = 0; complete && node < count; node++)
        complete =
            tryst_exchange_get(MPIR_Process.node_root_map[node], "interfaces", &nodes[node], &size);
    tryst_interfaces_find_shared(nodes, count, &briefing.shared);
    free(nodes);
    return complete && tryst_exchange_put("briefing", &briefing, sizeof briefing);
}

static bool take_briefing(void)
{
    struct briefing briefing;
    size_t size = sizeof briefing;
    if (MPIR_Process.local_rank == 0) {
        struct tryst_ip_addresses own;
        tryst_interfaces_own_addresses(&own);
        if (!tryst_exchange_put("interfaces", &own, sizeof own))
            return false;
    }
    if (!tryst_exchange_barrier() || (MPIR_Process.rank == 0 && !publish_briefing()) ||
        !tryst_exchange_barrier() || !tryst_exchange_get(0, "briefing", &briefing, &size))
        return false;
    tryst_interfaces_avoid(&briefing.shared, &job);
    /* Otherwise this rank would wait for the others in a step that they never take. */
    return briefing.allowed == allowed ||
           tryst_fail(
               "rank %d and rank 0 differ in MPIR_CVAR_NEMESIS_NETMOD. Give all ranks the same",
               MPIR_Process.rank);
}

bool tryst_libraries_agree(bool *none_works)
{
    struct tryst_address address;
    *none_works = false;
    if (!take_briefing() || !open_best(allowed, true, none_works))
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

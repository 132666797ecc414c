/* Picks the network library, the same on all ranks, and opens it. */
#include "module.h"
#include "tryst_config.h"

static const struct library {
    const char *name, *option;
    struct tryst_fabric *(*open)(size_t ranks); /* NULL if it was not built */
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

void tryst_libraries_allow(enum tryst_library library)
{
    allowed = library;
}

enum tryst_library tryst_libraries_current(void)
{
    return current;
}

static struct tryst_fabric *try_library(enum tryst_library library, struct outcome *outcome)
{
    struct tryst_fabric *fabric = NULL;
    if (libraries[library].open)
        fabric = libraries[library].open((size_t) MPIR_Process.size);
    else
        tryst_fail("this build lacks it. Configure Tryst with %s", libraries[library].option);
    *outcome = (struct outcome){fabric ? fabric->grade : TRYST_GRADE_UNUSABLE, ""};
    if (!fabric)
        snprintf(outcome->reason, sizeof outcome->reason, "%s is unusable on rank %d: %s", libraries[library].name, MPIR_Process.rank, tryst_error());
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
        return tryst_fail("%s%s%s", outcomes[0].reason, wanted == TRYST_ANY_LIBRARY ? "; " : "", outcomes[1].reason);
    tryst.network = tryst_network_open(tryst.fabric, &tryst_network_host, NULL, libraries[current].packets);
    return true;
}

/* With the wrong one, a rank would wait for the others in a step that they never take. */
static bool all_allow_the_same(void)
{
    enum tryst_library first;
    size_t size = sizeof first;
    if ((MPIR_Process.rank == 0 && !tryst_exchange_put("netmod", &allowed, size)) || !tryst_exchange_barrier() ||
        !tryst_exchange_get(0, "netmod", &first, &size))
        return false;
    return first == allowed || tryst_fail("rank %d and rank 0 differ in MPIR_CVAR_NEMESIS_NETMOD. Give all ranks the same", MPIR_Process.rank);
}

bool tryst_libraries_agree(bool *none_works)
{
    struct tryst_address address;
    *none_works = false;
    if (!all_allow_the_same() || !open_best(allowed, true, none_works))
        return false;
    tryst_network_address(tryst.network, &address);
    return tryst_exchange_put("address", address.bytes, address.size); /* nemesis's barrier follows */
}

bool tryst_libraries_open(enum tryst_library wanted)
{
    bool none_works;
    enum tryst_library fixed = tryst.network ? current : allowed;
    if (wanted > TRYST_ANY_LIBRARY || (wanted != TRYST_ANY_LIBRARY && fixed != TRYST_ANY_LIBRARY && wanted != fixed))
        return tryst_fail("the two jobs use different libraries. Set MPIR_CVAR_NEMESIS_NETMOD to ucx in both, or to ofi");
    return tryst.network || open_best(wanted == TRYST_ANY_LIBRARY ? fixed : wanted, false, &none_works);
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

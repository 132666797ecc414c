#include "libraries.h"

#include <stdio.h>
#include <stdlib.h>

#include "interfaces.h"

/* How a library fared, on one rank or on the worst of them. */
struct outcome {
    enum tryst_preference preference;
    char reason[240]; /* if it is unusable */
};

static struct tryst_fabric *try_library(const struct tryst_libraries *libraries,
                                        enum tryst_library library, struct outcome *outcome)
{
    struct tryst_survey survey;
    struct tryst_fabric *fabric = tryst_fabric_open(library, &libraries->job, &survey);
    *outcome = (struct outcome){tryst_fabric_preference(library, fabric), ""};
    if (!fabric)
        tryst_append(outcome->reason, sizeof outcome->reason, "%s is unusable on rank %d: %s",
                     tryst_fabric_name(library), libraries->rank, tryst_error());
    if (libraries->tried)
        libraries->tried(library, fabric, &survey);
    return fabric;
}

/* Rank 0 reads every outcome and publishes the worst, so that no other rank reads more than one. */
static bool settle_on_worst(const struct tryst_exchange *exchange, const char *topic,
                            struct outcome *outcome)
{
    char verdict[32];
    snprintf(verdict, sizeof verdict, "%s-all", topic);
    if (!exchange->put(topic, outcome, sizeof *outcome) || !exchange->barrier())
        return false;
    size_t size = sizeof *outcome;
    if (exchange->rank != 0)
        return exchange->barrier() && exchange->get(0, verdict, outcome, &size);

    for (int rank = 1; rank < exchange->size; rank++) {
        struct outcome other;
        if (!exchange->get(rank, topic, &other, &size))
            return false;
        if (other.preference < outcome->preference)
            *outcome = other;
    }
    return exchange->put(verdict, outcome, sizeof *outcome) && exchange->barrier();
}

/* For a rank with an RDMA device in a job in which some have none. */
static bool reopen_on_sockets(struct tryst_libraries *libraries)
{
    struct outcome outcome;
    libraries->job.sockets_only = true;
    libraries->fabric->close(libraries->fabric);
    libraries->fabric = try_library(libraries, libraries->current, &outcome);
    return libraries->fabric || tryst_fail("%s", outcome.reason);
}

/* Without an exchange, this rank chooses alone. */
static bool open_best(struct tryst_libraries *libraries, enum tryst_library wanted,
                      const struct tryst_exchange *exchange)
{
    struct outcome outcomes[TRYST_ANY_LIBRARY] = {};
    for (enum tryst_library library = 0; library < TRYST_ANY_LIBRARY; library++) {
        if ((wanted != TRYST_ANY_LIBRARY && wanted != library) ||
            (libraries->preference == TRYST_MOST_PREFERRED && !libraries->tried))
            continue;
        struct outcome *outcome = &outcomes[library];
        struct tryst_fabric *fabric = try_library(libraries, library, outcome), *loser = fabric;
        bool settled = !exchange || settle_on_worst(exchange, tryst_fabric_name(library), outcome);
        if (settled && outcome->preference > libraries->preference) {
            loser = libraries->fabric;
            libraries->fabric = fabric;
            libraries->current = library;
            libraries->preference = outcome->preference;
        }
        if (loser)
            loser->close(loser);
        if (!settled)
            return false;
    }
    libraries->none_works = !libraries->fabric;
    if (!libraries->fabric)
        return tryst_fail("%s%s%s", outcomes[0].reason, wanted == TRYST_ANY_LIBRARY ? "; " : "",
                          outcomes[1].reason);
    return libraries->preference > TRYST_OFI_SOCKETS ||
           libraries->fabric->grade == TRYST_GRADE_SOFTWARE || reopen_on_sockets(libraries);
}

static bool publish_shared_addresses(const struct tryst_exchange *exchange)
{
    size_t count = (size_t) exchange->nodes, size = sizeof(struct tryst_ip_addresses);
    struct tryst_ip_addresses *nodes = tryst_alloc_zeroed(count * size), shared;
    bool complete = true;
    for (size_t node = 0; complete && node < count; node++)
        complete = exchange->get(exchange->node_roots[node], "interfaces", &nodes[node], &size);
    tryst_interfaces_find_shared(nodes, count, &shared);
    free(nodes);
    return complete && exchange->put("shared", &shared, sizeof shared);
}

static bool find_useless_interfaces(const struct tryst_exchange *exchange, struct tryst_job *job)
{
    struct tryst_ip_addresses addresses;
    size_t size = sizeof addresses;
    if (exchange->is_node_root) {
        tryst_interfaces_own_addresses(&addresses);
        if (!exchange->put("interfaces", &addresses, size))
            return false;
    }
    if (!exchange->barrier() || (exchange->rank == 0 && !publish_shared_addresses(exchange)) ||
        !exchange->barrier() || !exchange->get(0, "shared", &addresses, &size))
        return false;
    tryst_interfaces_avoid(&addresses, job);
    return true;
}

bool tryst_libraries_agree(struct tryst_libraries *libraries, const struct tryst_exchange *exchange)
{
    if (!find_useless_interfaces(exchange, &libraries->job) ||
        !open_best(libraries, libraries->allowed, exchange))
        return false;
    if (exchange->rank == 0 && libraries->fabric->passed_over_device)
        fputs("Tryst: using TCP, since not every rank has an RDMA device and the locked memory for "
              "it. Run tryst-info on each host.\n",
              stderr);
    return true;
}

bool tryst_libraries_open(struct tryst_libraries *libraries, enum tryst_library wanted)
{
    enum tryst_library fixed = libraries->fabric ? libraries->current : libraries->allowed;
    if (wanted > TRYST_ANY_LIBRARY ||
        (wanted != TRYST_ANY_LIBRARY && fixed != TRYST_ANY_LIBRARY && wanted != fixed))
        return tryst_fail("the two jobs use different libraries. Set MPIR_CVAR_NEMESIS_NETMOD to "
                          "ucx in both, or to ofi");
    return libraries->fabric ||
           open_best(libraries, wanted == TRYST_ANY_LIBRARY ? fixed : wanted, nullptr);
}

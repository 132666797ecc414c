#include "libraries.h"

#include <stdio.h>
#include <stdlib.h>

#include "interfaces.h"
#include "util/devices.h"

/* How a library fared, on one rank or on the worst of them. */
struct outcome {
    enum tryst_preference preference;
    bool has_device;  /* it found one, and failed all the same */
    char reason[240]; /* if it is unusable */
};

static struct tryst_fabric *try_library(const struct tryst_libraries *libraries,
                                        enum tryst_library library, struct outcome *outcome)
{
    struct tryst_survey survey;
    struct tryst_fabric *fabric = tryst_fabric_open(library, &libraries->job, &survey);
    *outcome = (struct outcome){tryst_fabric_preference(library, fabric),
                                !fabric && survey.has_device, ""};
    if (!fabric)
        tryst_append(outcome->reason, sizeof outcome->reason, "%s is unusable on rank %d: %s",
                     tryst_fabric_name(library), libraries->rank, tryst_error());
    if (libraries->tried)
        libraries->tried(library, fabric, &survey);
    return fabric;
}

static void keep_worse(void *value, const void *other)
{
    struct outcome *own = value;
    const struct outcome *its = other;
    if (its->preference < own->preference ||
        (its->preference == own->preference && its->has_device > own->has_device))
        *own = *its;
}

static bool settle_on_worst(const struct tryst_exchange *exchange, const char *topic,
                            struct outcome *outcome)
{
    return tryst_exchange_merge(exchange, TRYST_EACH_RANK, topic, outcome, sizeof *outcome,
                                keep_worse) &&
           tryst_exchange_share(exchange, topic, outcome, sizeof *outcome);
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
        if (outcome->has_device)
            memcpy(libraries->device_fault, outcome->reason, sizeof outcome->reason);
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

static bool find_useless_interfaces(const struct tryst_exchange *exchange, struct tryst_job *job)
{
    struct tryst_sightings sightings = {};
    if (exchange->node >= 0)
        tryst_interfaces_sight_own(&sightings);
    if (!tryst_exchange_merge(exchange, TRYST_EACH_NODE, "interfaces", &sightings, sizeof sightings,
                              tryst_interfaces_merge) ||
        !tryst_exchange_share(exchange, "interfaces", &sightings.shared, sizeof sightings.shared))
        return false;
    tryst_interfaces_avoid(&sightings.shared, job);
    return true;
}

/* Unless the user has asked for that. */
static void warn_of_sockets(const struct tryst_libraries *libraries)
{
    char device[64];
    if (libraries->fabric->passed_over_device)
        fputs("Tryst: using TCP, since not every rank has an RDMA device and the locked memory for "
              "it. Run tryst-info on each host.\n",
              stderr);
    else if (*libraries->device_fault)
        fprintf(stderr, "Tryst: using TCP, since %s.\n", libraries->device_fault);
    else if (!getenv("FI_PROVIDER") && !getenv("UCX_TLS") && !getenv("UCX_NET_DEVICES") &&
             tryst_find_active_device(device, sizeof device))
        fprintf(stderr,
                "Tryst: using TCP, since no library offers the device %s. For the cause, run "
                "tryst-info with FI_LOG_LEVEL=warn and UCX_LOG_LEVEL=diag.\n",
                device);
}

bool tryst_libraries_agree(struct tryst_libraries *libraries, const struct tryst_exchange *exchange)
{
    if (!find_useless_interfaces(exchange, &libraries->job) ||
        !open_best(libraries, libraries->allowed, exchange))
        return false;
    if (exchange->rank == 0 && libraries->fabric->grade == TRYST_GRADE_SOFTWARE)
        warn_of_sockets(libraries);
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

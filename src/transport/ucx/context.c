/* Loads UCX, and sets it up for the devices that it finds. The user's settings always stay. */
#include <stdio.h>
#include <stdlib.h>

#include "tryst_config.h"
#include "ucx.h"
#include "util/devices.h"
#include "util/environment.h"

struct tryst_ucx_api tryst_ucx_api;

struct devices {
    enum tryst_fabric_grade grade;
    bool has_tcp, has_infiniband, has_soft_roce, has_avoided, passed_over;
    char wanted[2048]; /* a list of all but the avoided */
};

static void note_device(struct devices *devices, const struct tryst_job *job, const char *transport,
                        const char *device)
{
    bool tcp = !strcmp(transport, "tcp"),
         verbs = strstr(transport, "_verbs") || !strcmp(transport, "srd");
    bool native = strstr(transport, "_mlx5");
    if ((verbs || native) && job->sockets_only) {
        devices->has_avoided = devices->passed_over = true;
        return;
    }
    if (tcp && tryst_list_holds(job->avoided, device) && !getenv("UCX_NET_DEVICES"))
        devices->has_avoided = true;
    else if (tcp || verbs || native)
        tryst_list_add(devices->wanted, sizeof devices->wanted, device);
    devices->has_tcp |= tcp;
    devices->has_infiniband |= native && !tryst_port_is_ethernet(device);
    devices->has_soft_roce |= verbs && !strncmp(device, "rxe", strlen("rxe"));
    if (native)
        devices->grade = TRYST_GRADE_NATIVE;
    else if (verbs && devices->grade == TRYST_GRADE_SOFTWARE)
        devices->grade = TRYST_GRADE_GENERIC;
}

/* UCP has no call that lists its devices, other than the one that prints them: lines that end in
 * "flags -- tcp/eth0". */
static struct devices devices_of(ucp_context_h context, const struct tryst_job *job,
                                 struct tryst_survey *survey)
{
    struct devices devices = {.grade = TRYST_GRADE_SOFTWARE};
    char *text = nullptr, transport[64], device[64];
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        tryst_fatal("out of memory. Raise the limit, or run fewer ranks a node.");
    tryst_ucx_api.ucp_context_print_info(context, stream);
    fclose(stream);
    for (const char *line = text; (line = strstr(line, " flags ")); line++)
        if (sscanf(line, " flags %*s %63[^/\n]/%63s", transport, device) == 2) {
            char both[sizeof transport + sizeof device];
            snprintf(both, sizeof both, "%s/%s", transport, device);
            tryst_list_add(survey->devices, sizeof survey->devices, both);
            note_device(&devices, job, transport, device);
        }
    free(text);
    return devices;
}

/* On these devices, if any are named. */
static ucp_context_h create(const struct tryst_job *job, const char *devices)
{
    const struct tryst_ucx_api *api = &tryst_ucx_api;
    ucp_context_h context = nullptr;
    ucp_config_t *config;
    ucp_params_t parameters = {.field_mask =
                                   UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                               .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
                               .estimated_num_eps = job->ranks};
    if (!tryst_ucx_check(api->ucp_config_read(nullptr, nullptr, &config), "ucp_config_read"))
        return nullptr;
    if (!getenv("UCX_TLS")) /* Tryst has its own shared memory */
        api->ucp_config_modify(config, "TLS", "^sm");
    if (devices)
        api->ucp_config_modify(config, "NET_DEVICES", devices);
    ucs_status_t status =
        api->ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, &context);
    api->ucp_config_release(config);
    if (tryst_ucx_check(status, "ucp_init"))
        return context;
    tryst_fail("%s. Compare UCX_TLS and UCX_NET_DEVICES with `ucx_info -d`", tryst_error());
    return nullptr;
}

/* Only for transports that are there: UCX warns of settings that it does not use. Its call for
 * these would have to come before they are known, and their names there differ among releases. */
static void suggest_settings(const struct devices *devices)
{
    /* TCP cuts frames and puts at its segment size. The two sizes go together. */
    if (devices->has_tcp && !getenv("UCX_TCP_TX_SEG_SIZE") && !getenv("UCX_TCP_RX_SEG_SIZE")) {
        tryst_environment_suggest("UCX_TCP_TX_SEG_SIZE", "256k");
        tryst_environment_suggest("UCX_TCP_RX_SEG_SIZE", "256k");
    }
    /* Or a first message to a host that is cut off blocks for minutes, whatever the time-out. */
    if (devices->has_tcp)
        tryst_environment_suggest("UCX_TCP_CONN_NB", "y");
    /* UCX 1.13 reads a packet's IP version from bits that Soft-RoCE does not set, and drops them
     * all. */
    if (devices->has_soft_roce)
        tryst_environment_suggest("UCX_UD_ETH_DGID_CHECK", "n");
}

ucp_context_h tryst_ucx_open_context(const struct tryst_job *job, struct tryst_survey *survey,
                                     struct tryst_fabric *fabric)
{
#define SYMBOL(name) {#name, &tryst_ucx_api.name},
    const struct tryst_symbol symbols[] = {TRYST_UCX_FUNCTIONS(SYMBOL)};
    if (!tryst_library_load(TRYST_UCX_LIBRARY, symbols, TRYST_COUNT_OF(symbols), survey))
        return nullptr;
    tryst_append(survey->version, sizeof survey->version, "%s",
                 tryst_ucx_api.ucp_get_version_string());
    ucp_context_h context = create(job, nullptr);
    if (!context)
        return nullptr;

    struct devices devices = devices_of(context, job, survey);
    const char *named = getenv("UCX_NET_DEVICES");
    if (devices.passed_over && !devices.wanted[0]) {
        tryst_ucx_api.ucp_cleanup(context);
        tryst_fail(TRYST_DEVICES_ONLY);
        return nullptr;
    }
    if (named && !devices.wanted[0] && !strchr(survey->devices, ':')) {
        tryst_ucx_api.ucp_cleanup(context);
        tryst_fail("UCX_NET_DEVICES is \"%s\", which leaves no network. Compare it and UCX_TLS "
                   "with `ucx_info -d`",
                   named);
        return nullptr;
    }
    fabric->grade = devices.grade;
    fabric->is_ethernet = !devices.has_infiniband;
    survey->has_device = devices.grade != TRYST_GRADE_SOFTWARE;
    fabric->passed_over_device = devices.passed_over;
    tryst_append(fabric->interfaces, sizeof fabric->interfaces, "%s", devices.wanted);
    tryst_append(fabric->description, sizeof fabric->description, "UCX %s on %s", survey->version,
                 devices.wanted[0] ? devices.wanted : survey->devices);
    suggest_settings(&devices);
    if (!devices.has_avoided || !devices.wanted[0])
        return context;
    tryst_ucx_api.ucp_cleanup(context);
    return create(job, devices.wanted);
}

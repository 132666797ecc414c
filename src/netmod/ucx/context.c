/* Loads UCX, and sets it up for the devices that it finds. The user's settings always stay. */
#include <stdio.h>
#include <stdlib.h>

#include "tryst_config.h"
#include "ucx.h"

struct tryst_ucx_api tryst_ucx_api;

struct survey {
    enum tryst_fabric_grade grade;
    bool has_tcp, has_soft_roce, has_avoided;
    char devices[2048]; /* all but the avoided, each followed by a comma */
};

static void note_device(struct survey *survey, const struct tryst_job *job, const char *transport,
                        const char *device)
{
    size_t used = strlen(survey->devices);
    bool tcp = !strcmp(transport, "tcp"),
         verbs = strstr(transport, "_verbs") || !strcmp(transport, "srd");
    bool native = strstr(transport, "_mlx5");
    if (tcp && tryst_job_avoids(job, device))
        survey->has_avoided = true;
    else if (tcp || verbs || native)
        snprintf(survey->devices + used, sizeof survey->devices - used, "%s,", device);
    survey->has_tcp |= tcp;
    survey->has_soft_roce |= verbs && !strncmp(device, "rxe", strlen("rxe"));
    if (native)
        survey->grade = TRYST_GRADE_NATIVE;
    else if (verbs && survey->grade == TRYST_GRADE_SOFTWARE)
        survey->grade = TRYST_GRADE_GENERIC;
}

/* UCP has no call that lists its devices, other than the one that prints them: lines that end in
 * "flags -- tcp/eth0". */
static struct survey survey_of(ucp_context_h context, const struct tryst_job *job)
{
    struct survey survey = {.grade = TRYST_GRADE_SOFTWARE};
    char *text = NULL, transport[64], device[64];
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        tryst_fatal("out of memory. Raise the limit, or run fewer ranks a node.");
    tryst_ucx_api.ucp_context_print_info(context, stream);
    fclose(stream);
    for (const char *line = text; (line = strstr(line, " flags ")); line++)
        if (sscanf(line, " flags %*s %63[^/\n]/%63s", transport, device) == 2)
            note_device(&survey, job, transport, device);
    free(text);
    return survey;
}

static ucp_context_h create(const struct tryst_job *job)
{
    ucp_context_h context;
    ucp_params_t parameters = {.field_mask =
                                   UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                               .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
                               .estimated_num_eps = job->ranks};
    if (tryst_ucx_check(tryst_ucx_api.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters,
                                                       NULL, &context),
                        "ucp_init"))
        return context;
    tryst_fail("%s. Compare UCX_TLS and UCX_NET_DEVICES with `ucx_info -d`", tryst_error());
    return NULL;
}

/* Only for transports that are there: UCX warns of settings that it does not use. */
static void suggest_settings(const struct survey *survey)
{
    /* TCP cuts frames and puts at its segment size. The two sizes go together. */
    if (survey->has_tcp && !getenv("UCX_TCP_TX_SEG_SIZE") && !getenv("UCX_TCP_RX_SEG_SIZE")) {
        setenv("UCX_TCP_TX_SEG_SIZE", "256k", 0);
        setenv("UCX_TCP_RX_SEG_SIZE", "256k", 0);
    }
    /* UCX 1.13 reads a packet's IP version from bits that Soft-RoCE does not set, and drops them
     * all. */
    if (survey->has_soft_roce)
        setenv("UCX_UD_ETH_DGID_CHECK", "n", 0);
}

ucp_context_h tryst_ucx_open_context(const struct tryst_job *job, enum tryst_fabric_grade *grade)
{
#define SYMBOL(name) {#name, &tryst_ucx_api.name},
    const struct tryst_symbol symbols[] = {TRYST_UCX_FUNCTIONS(SYMBOL)};
    setenv("UCX_TLS", "^sm", 0); /* Tryst has its own shared memory */
    ucp_context_h context = tryst_library_load(TRYST_UCX_LIBRARY, symbols, TRYST_COUNT_OF(symbols))
                                ? create(job)
                                : NULL;
    if (!context)
        return NULL;

    struct survey survey = survey_of(context, job);
    *grade = survey.grade;
    suggest_settings(&survey);
    if (!survey.has_avoided || !survey.devices[0] || getenv("UCX_NET_DEVICES"))
        return context;
    survey.devices[strlen(survey.devices) - 1] = '\0';
    setenv("UCX_NET_DEVICES", survey.devices, 0);
    tryst_ucx_api.ucp_cleanup(context);
    context = create(job);
    unsetenv("UCX_NET_DEVICES"); /* a job spawned from here may run on other hosts */
    return context;
}

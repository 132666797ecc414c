/* tryst-info: what this installation would use here, and whether the machine is fit for it. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "bootstrap/libraries.h"
#include "bootstrap/options.h"
#include "checks.h"
#include "output.h"
#include "tryst_config.h"
#include "util/environment.h"

static const char usage[] =
    "Usage: tryst-info [--json]\n"
    "Shows the networks that Tryst finds here, its settings, and a check of "
    "the machine.\n";

static void show_versions(void)
{
    output_open("versions", false);
    output_text("tryst", TRYST_VERSION);
    output_text("mpich", MPICH_VERSION);
    output_close();
}

static void show_library(enum tryst_library library, const struct tryst_fabric *fabric,
                         struct tryst_survey *survey)
{
    output_open(tryst_fabric_name(library), false);
    output_flag("usable", fabric);
    output_text(fabric ? "uses" : "problem", fabric ? fabric->description : tryst_error());
    output_text("version", survey->version);
    output_text("file", survey->file);
    output_open("devices", true);
    for (char *rest, *device = strtok_r(survey->devices, ",", &rest); device;
         device = strtok_r(nullptr, ",", &rest))
        output_text(nullptr, device);
    output_close();
    output_close();
}

static void show_transports(void)
{
    static const char *const reasons[TRYST_MOST_PREFERRED + 1] = {
        [TRYST_UNUSABLE] = "neither library is usable, so MPICH's own netmod serves",
        [TRYST_ROUNDABOUT] = "no RDMA device is usable, and UCX is unusable",
        [TRYST_UCX_SOCKETS] =
            "no RDMA device is usable, and libfabric is unusable or older than 1.18",
        [TRYST_OFI_SOCKETS] = "no RDMA device is usable, and over TCP libfabric is preferred",
        [TRYST_UCX_GENERIC] = "only UCX can use the RDMA device",
        [TRYST_OFI_GENERIC] =
            "on a device that both reach through plain verbs, libfabric is preferred",
        [TRYST_UCX_ETHERNET] = "UCX drives this Ethernet port through its own interface",
        [TRYST_OFI_NATIVE] = "libfabric has a provider made for this device",
        [TRYST_UCX_NATIVE] = "UCX drives this device through its own interface"};
    struct tryst_libraries choice = {
        .allowed = TRYST_ANY_LIBRARY, .job.ranks = 2, .tried = show_library};
    output_open("libraries", false);
    bool found = tryst_libraries_open(&choice, TRYST_ANY_LIBRARY);
    output_close();
    output_open("default", false);
    output_text("inside a node", "shared memory");
    output_text("netmod", found ? tryst_fabric_name(choice.current) : "tcp");
    output_text("between hosts", found ? choice.fabric->description : "TCP sockets");
    output_text("why", reasons[choice.preference]);
    output_close();
    if (found)
        choice.fabric->close(choice.fabric);
}

/* False unless it is one that bears on Tryst. */
static bool read_setting(int index, char *name, int room, char *value, size_t value_room)
{
    static const char borrowed[] =
        "MPIR_CVAR_NEMESIS_NETMOD,MPIR_CVAR_NEMESIS_SHM_EAGER_MAX_SZ,MPIR_CVAR_CH3_EAGER_MAX_MSG_"
        "SIZE,"
        "MPIR_CVAR_CH3_PORT_RANGE,MPIR_CVAR_ENABLE_FT,MPIR_CVAR_NOLOCAL,MPIR_CVAR_NUM_CLIQUES";
    union {
        int numbers[2];
        char text[4096];
    } read;
    MPI_Datatype type;
    MPI_T_cvar_handle handle;
    int count;
    if (MPI_T_cvar_get_info(index, name, &room, nullptr, &type, nullptr, nullptr, nullptr, nullptr,
                            nullptr) ||
        (!strstr(name, TRYST_OPTION_PREFIX) && !tryst_list_holds(borrowed, name)) ||
        MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count))
        return false;
    MPI_T_cvar_read(handle, &read);
    MPI_T_cvar_handle_free(&handle);
    *value = '\0';
    for (int i = 0; type == MPI_INT && i < count; i++)
        tryst_append(value, value_room, "%s%d", i ? ":" : "", read.numbers[i]);
    if (type == MPI_CHAR)
        tryst_append(value, value_room, "%s", read.text);
    return true;
}

static void show_setting(const char *name, const char *value, const char *source,
                         const char *problem)
{
    output_open_line(name);
    output_text("value", value);
    output_text("source", source);
    if (problem)
        output_text("problem", problem);
    output_close();
}

/* MPICH also takes a variable under two older prefixes. */
static const char *in_environment(const char *name)
{
    const char *const prefixes[] = {"MPIR_CVAR_", "MPIR_PARAM_", "MPICH_"}, *value = nullptr;
    for (size_t i = 0; !value && i < TRYST_COUNT_OF(prefixes); i++) {
        char alias[256] = "";
        tryst_append(alias, sizeof alias, "%s%s", prefixes[i], name + strlen(*prefixes));
        value = getenv(alias);
    }
    return value;
}

/* Returns whether all are valid. The libraries' own variables show Tryst's choices once those have
 * been opened. */
static bool show_settings(void)
{
    struct tryst_options options;
    char name[256], value[512];
    bool valid = true;
    int count;
    MPI_T_cvar_get_num(&count);
    output_open("settings", false);
    for (int index = 0; index < count; index++)
        if (read_setting(index, name, sizeof name, value, sizeof value)) {
            const char *given = in_environment(name);
            bool good = !given || !strstr(name, TRYST_OPTION_PREFIX) ||
                        tryst_options_set(&options, name, given);
            show_setting(name, given ? given : value, given ? "environment" : "default",
                         good ? nullptr : tryst_error());
            valid &= good;
        }
    for (char **entry = environ; *entry; entry++) {
        snprintf(name, sizeof name, "%.*s", (int) strcspn(*entry, "="), *entry);
        if ((!strncmp(name, "UCX_", 4) || !strncmp(name, "FI_", 3)) && getenv(name))
            show_setting(name, getenv(name), "environment", nullptr);
    }
    for (const struct tryst_suggestion *own = tryst_environment_suggestions(); own->name; own++)
        show_setting(own->name, own->value, "Tryst", nullptr);
    output_close();
    return valid;
}

static void show_checks(void)
{
    output_open("machine", false);
    for (const struct check *check = checks; check->name; check++) {
        struct verdict verdict = check->run();
        output_open(check->name, false);
        output_flag("good", !verdict.remedy);
        output_text("found", verdict.found);
        if (verdict.remedy)
            output_text("remedy", verdict.remedy);
        output_close();
    }
    output_close();
}

int main(int argc, char **argv)
{
    int level;
    bool json = argc == 2 && !strcmp(argv[1], "--json");
    if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")))
        return fputs(usage, stdout) < 0;
    if (argc > 1 + json) {
        fprintf(stderr, "tryst-info: unknown argument \"%s\".\n%s", argv[argc - 1], usage);
        return 2;
    }
    if (MPI_T_init_thread(MPI_THREAD_SINGLE, &level))
        tryst_fatal("MPICH refused one of its variables. Correct the one named above.");
    tryst_options_warn_of_misspellings();
    output_begin(json);
    show_versions();
    show_transports();
    bool valid = show_settings();
    show_checks();
    MPI_T_finalize();
    return !output_end() || !valid;
}

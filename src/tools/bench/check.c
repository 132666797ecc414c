#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

extern char **environ; // NOLINT(readability-redundant-declaration): only with _GNU_SOURCE

void check_note(struct check *check, bool is_failure, const char *format, ...)
{
    char line[sizeof check->findings / 2];
    size_t used = strlen(check->findings);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    check->failures += is_failure;
    if (used + strlen(line) + strlen(check->host) + 40 < sizeof check->findings)
        snprintf(check->findings + used, sizeof check->findings - used, "  %s rank %d on %s: %s\n",
                 is_failure ? "FAILED" : "slow", check->rank, check->host, line);
}

static void print_setting(const struct check *check)
{
    static const char *const prefixes[] = {"MPIR_CVAR_", "UCX_", "FI_", "PSM", "SLURM_MPI_"};
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    struct utsname system;
    int length, nodes;
    MPI_Get_library_version(version, &length);
    MPI_Comm_size(check->leaders, &nodes);
    uname(&system);
    printf("%.*s\n%d ranks on %d %s; the first is %s, with Linux %s on %s\n",
           (int) strcspn(version, "\n"), version, check->ranks, nodes, nodes > 1 ? "nodes" : "node",
           check->host, system.release, system.machine);
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
            if (!strncmp(*variable, prefixes[i], strlen(prefixes[i])))
                puts(*variable);
}

/* Rank 0 prints them. Returns the failures of all ranks. */
static int collect_findings(struct check *check)
{
    int own[] = {check->failures, *check->findings != '\0'}, all[2];
    MPI_Allreduce(own, all, 2, MPI_INT, MPI_SUM, check->all);
    if (check->rank > 0 && own[1])
        MPI_Send(check->findings, sizeof check->findings, MPI_CHAR, 0, 0, check->all);
    for (int left = check->rank == 0 ? all[1] : 0; left; left--) {
        if (left < all[1] || !own[1])
            MPI_Recv(check->findings, sizeof check->findings, MPI_CHAR, MPI_ANY_SOURCE, 0,
                     check->all, MPI_STATUS_IGNORE);
        fputs(check->findings, stdout);
    }
    MPI_Barrier(check->all);
    *check->findings = '\0';
    check->failures = 0;
    return all[0];
}

static void open_communicators(struct check *check, MPI_Session session)
{
    MPI_Group group;
    int length, local_rank;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "tryst-check", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                               &check->all);
    MPI_Group_free(&group);
    MPI_Comm_rank(check->all, &check->rank);
    MPI_Comm_size(check->all, &check->ranks);
    MPI_Comm_split_type(check->all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &check->node);
    MPI_Comm_rank(check->node, &local_rank);
    MPI_Comm_split(check->all, local_rank ? MPI_UNDEFINED : 0, 0, &check->leaders);
    MPI_Get_processor_name(check->host, &length);
}

/* Tryst reads its settings as a session starts. Returns the failures. */
static int check_protocol(struct check *check, const char *protocol, bool is_first)
{
    static const struct {
        const char *name;
        void (*run)(struct check *check);
    } steps[] = {{"messages", check_messages},
                 {"windows", check_windows},
                 {"collectives", check_collectives}};
    MPI_Session session;
    int failures = 0;
    setenv("MPIR_CVAR_TRYST_LMT", protocol, 1);
    setenv("MPIR_CVAR_TRYST_REPORT", is_first ? "1" : "0", 1);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    open_communicators(check, session);
    unsetenv("MPIR_CVAR_TRYST_LMT");
    unsetenv("MPIR_CVAR_TRYST_REPORT");
    if (is_first && check->rank == 0)
        print_setting(check);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (check->rank == 0)
            printf("protocol %s: %s\n", protocol, steps[i].name);
        fflush(stdout);
        steps[i].run(check);
        failures += collect_findings(check);
    }
    fflush(stdout);
    if (check->leaders != MPI_COMM_NULL)
        MPI_Comm_free(&check->leaders);
    MPI_Comm_free(&check->node);
    MPI_Comm_free(&check->all);
    MPI_Session_finalize(&session);
    return failures;
}

int check_cluster(void)
{
    static const char *const protocols[] = {"auto", "get", "put", "split", "copy"};
    struct check check = {};
    int failures = 0;
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++)
        failures += check_protocol(&check, protocols[i], i == 0);
    if (check.rank == 0 && failures)
        printf("%d checks failed.\n", failures);
    else if (check.rank == 0)
        puts("All checks passed.");
    return failures && check.rank == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

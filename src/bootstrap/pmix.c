/* The part of PMIx that a job needs in order to start. libpmix is loaded only under a PMIx server.
 */
#include <stdio.h>
#include <stdlib.h>

#include "launcher.h"
#include "tryst_config.h"
#include "util/library.h"
#include "util/thread.h"

#include TRYST_PMIX_HEADER /* MPICH has a pmix.h of its own */

#define FUNCTIONS(X)                                                                               \
    X(PMIx_Init)                                                                                   \
    X(PMIx_Finalize)                                                                               \
    X(PMIx_Abort)                                                                                  \
    X(PMIx_Put)                                                                                    \
    X(PMIx_Commit)                                                                                 \
    X(PMIx_Fence)                                                                                  \
    X(PMIx_Get)                                                                                    \
    X(PMIx_Error_string)

static struct {
    FUNCTIONS(TRYST_FUNCTION)
} api;

static pmix_proc_t self;

static bool check(pmix_status_t status, const char *call)
{
    return status == PMIX_SUCCESS || tryst_fail("%s: %s. Try srun --mpi=pmi2, or mpiexec", call,
                                                api.PMIx_Error_string(status));
}

static bool connect_to_server(void)
{
#define SYMBOL(name) {#name, &api.name},
    const struct tryst_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    if (!tryst_library_load(TRYST_PMIX_LIBRARY, symbols, TRYST_COUNT_OF(symbols),
                            &(struct tryst_survey){}))
        return false;
    sigset_t mask = tryst_block_signals(); /* for its thread */
    pmix_status_t status = api.PMIx_Init(&self, nullptr, 0);
    tryst_restore_signals(&mask);
    return check(status, "PMIx_Init");
}

/* NULL with tryst_error(). */
static pmix_value_t *look_up(pmix_rank_t rank, const char *key)
{
    pmix_proc_t process = self;
    pmix_value_t *value;
    process.rank = rank;
    return check(api.PMIx_Get(&process, key, nullptr, 0, &value), key) ? value : nullptr;
}

static int get_number(pmix_rank_t rank, const char *key, int otherwise)
{
    pmix_value_t *value = look_up(rank, key);
    int number = value && (value->type == PMIX_UINT32 || value->type == PMIX_INT)
                     ? (int) value->data.uint32
                     : otherwise;
    free(value);
    return number;
}

static bool get_text(pmix_rank_t rank, const char *key, char *text, int room)
{
    pmix_value_t *value = look_up(rank, key);
    char *found = value && value->type == PMIX_STRING ? value->data.string : nullptr;
    bool fits = found && snprintf(text, (size_t) room, "%s", found) < room;
    free(found);
    free(value);
    return fits;
}

bool tryst_pmix_init(struct tryst_pmix_job *job)
{
    static bool is_connected;
    if (!(is_connected = is_connected || connect_to_server()))
        return false;
    *job = (struct tryst_pmix_job){.name = self.nspace,
                                   .rank = (int) self.rank,
                                   .application = get_number(self.rank, PMIX_APPNUM, 0),
                                   .universe = get_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, -1)};
    job->size = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, 0);
    return job->size > 0;
}

void tryst_pmix_exit(void)
{
    api.PMIx_Finalize(nullptr, 0);
}

void tryst_pmix_abort(int status, const char *message)
{
    if (*self.nspace)
        api.PMIx_Abort(status, message, nullptr, 0);
}

bool tryst_pmix_put(const char *key, const char *value)
{
    pmix_value_t text = {.type = PMIX_STRING, .data.string = (char *) value};
    return check(api.PMIx_Put(PMIX_GLOBAL, key, &text), "PMIx_Put");
}

bool tryst_pmix_get(int rank, const char *key, char *value, int room)
{
    return get_text(rank < 0 ? PMIX_RANK_UNDEF : (pmix_rank_t) rank, key, value, room);
}

bool tryst_pmix_get_attribute(const char *key, char *value, int room)
{
    return !strcmp(key, "PMI_process_mapping") &&
           get_text(PMIX_RANK_WILDCARD, PMIX_ANL_MAP, value, room);
}

bool tryst_pmix_barrier(void)
{
    const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                 .value = {.type = PMIX_BOOL, .data.flag = true}};
    return check(api.PMIx_Commit(), "PMIx_Commit") &&
           check(api.PMIx_Fence(nullptr, 0, &collect, 1), "PMIx_Fence");
}

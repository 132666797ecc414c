/* Node ids for the processes of other jobs.
 *
 * Ids are this process's own. Between jobs, a node goes by a key: the same for processes that can
 * share memory, except that a job which counts one host as several nodes has a key for each. */
#include <search.h>
#include <sys/stat.h>

#include "netmod/mpich/errors.h"
#include "netmod/mpich/pmi.h"

struct node {
    uint64_t key;
    int id;
};

static struct {
    void *by_key;
    int count; /* 0 until another job is met */
    uint64_t own_key;
} nodes;

static uint64_t host_key(void)
{
    char boot[64] = "";
    struct stat ipc = {};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        if (!fgets(boot, sizeof boot, file))
            *boot = '\0';
        fclose(file);
    }
    stat("/proc/self/ns/ipc", &ipc);
    uint64_t key = tryst_hash(MPID_nem_hostname) + 3 * tryst_hash(boot) + 5 * ipc.st_ino;
    return MPIR_CVAR_NOLOCAL ? key ^ tryst_random() : key;
}

bool tryst_publish_node(void)
{
    if (MPIR_Process.num_nodes == 1 || MPIR_Process.local_rank > 0)
        return true;
    uint64_t key = host_key();
    return tryst_pmi_put("node", &key, sizeof key);
}

/* Gives it the next id if it is new. */
static int id_of(uint64_t key)
{
    struct node *node = tryst_alloc(sizeof *node);
    *node = (struct node){key, nodes.count};
    struct node **found = tsearch(node, &nodes.by_key, tryst_compare_keys);
    if (!found)
        tryst_fatal("out of memory for a node. Raise the limit, or run fewer ranks a node.");
    if (*found == node)
        nodes.count++;
    else
        tryst_free(node);
    return (*found)->id;
}

static int forget_nodes(void *unused)
{
    (void) unused;
    tdestroy(nodes.by_key, tryst_free);
    nodes.by_key = nullptr;
    nodes.count = 0;
    return MPI_SUCCESS;
}

static bool learn_own_nodes(void)
{
    MPIR_Add_finalize(forget_nodes, nullptr, 0);
    for (int id = 0; id < MPIR_Process.num_nodes; id++) {
        uint64_t key;
        size_t size = sizeof key;
        if (MPIR_Process.num_nodes == 1)
            key = host_key();
        else if (!tryst_pmi_get(MPIR_Process.node_root_map[id], "node", &key, &size))
            return false;
        while (id_of(key) != id)
            key++;
        if (id == MPIR_Process.node_map[MPIR_Process.rank])
            nodes.own_key = key;
    }
    return true;
}

int tryst_known_nodes(void)
{
    return MPL_MAX(nodes.count, MPIR_Process.num_nodes);
}

/* The lpids of a process group follow each other. */
int tryst_node_of_foreign(uint64_t lpid)
{
    MPIDI_PG_iterator groups;
    MPIDI_PG_t *group;
    for (MPIDI_PG_Get_iterator(&groups); MPIDI_PG_Has_next(&groups);) {
        MPIDI_PG_Get_next(&groups, &group);
        uint64_t rank = lpid - (uint64_t) group->vct[0].lpid;
        if (rank < (uint64_t) group->size)
            return group->vct[rank].node_id;
    }
    return -1;
}

static bool has_other_jobs(const struct MPIDI_VCRT *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (group->vcr_table[rank]->pg != MPIDI_Process.my_pg)
            return true;
    return false;
}

/* The local group's are known: a group gets members of several jobs only by a merge. */
int tryst_learn_remote_nodes(MPIR_Comm *intercomm)
{
    struct MPIDI_VCRT *remote = intercomm->dev.vcrt;
    if (!has_other_jobs(remote) && !has_other_jobs(intercomm->dev.local_vcrt))
        return MPI_SUCCESS;
    if (!nodes.count && !learn_own_nodes())
        return tryst_mpi_error(MPI_ERR_OTHER);
    uint64_t *keys = tryst_alloc((size_t) remote->size * sizeof *keys);
    int mpi_errno = MPIR_Allgather(&nodes.own_key, sizeof *keys, TRYST_BYTE, keys, sizeof *keys,
                                   TRYST_BYTE, intercomm, 0);
    for (int rank = 0; !mpi_errno && rank < remote->size; rank++)
        if (remote->vcr_table[rank]->node_id < 0)
            remote->vcr_table[rank]->node_id = id_of(keys[rank]);
    tryst_free(keys);
    return mpi_errno;
}

/* Or the group's size, if none is. */
static int first_on_own_node(const struct MPIDI_VCRT *group)
{
    int rank = 0, own = MPIR_Process.node_map[MPIR_Process.rank];
    while (rank < group->size && group->vcr_table[rank]->node_id != own)
        rank++;
    return rank;
}

int tryst_node_color(MPIR_Comm *comm, int *color)
{
    if (comm->comm_kind == MPIR_COMM_KIND__INTRACOMM) {
        *color = first_on_own_node(comm->dev.vcrt);
        return MPI_SUCCESS;
    }
    /* A node with members of one group alone gets no communicator, whatever its color. */
    int mpi_errno = tryst_learn_remote_nodes(comm);
    *color = first_on_own_node(comm->is_low_group ? comm->dev.local_vcrt : comm->dev.vcrt);
    return mpi_errno;
}

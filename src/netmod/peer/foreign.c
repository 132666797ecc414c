#include "foreign.h"

#include <search.h>

static struct {
    struct tryst_failure_detector *detector; /* NULL unless processes may be monitored */
    struct tryst_directory *directory;
    void *partings; /* a tree of the hashes of process groups */
} foreign;

void tryst_foreign_start(struct tryst_failure_detector *detector, struct tryst_directory *directory)
{
    foreign.detector = detector;
    foreign.directory = directory;
}

void tryst_foreign_stop(void)
{
    tdestroy(foreign.partings, tryst_free);
    foreign.partings = nullptr;
}

bool tryst_card_read(const char *text, struct tryst_card *card)
{
    int port, size;
    if (MPL_str_get_string_arg(text, "host", card->host, sizeof card->host) ||
        MPL_str_get_int_arg(text, "port", &port) ||
        MPL_str_get_binary_arg(text, "tryst", (char *) &card->key, sizeof card->key, &size))
        return tryst_fail("\"%s\" names no process that runs Tryst. Check the port name, and that "
                          "neither job uses the tcp netmod",
                          text);
    card->port = (uint16_t) port;
    return true;
}

bool tryst_card_of(MPIDI_VC_t *vc, struct tryst_card *card)
{
    char text[MPIDI_MAX_KVS_VALUE_LEN];
    return (!MPIDI_PG_GetConnString(vc->pg, vc->pg_rank, text, sizeof text) ||
            tryst_fail("its business card is missing")) &&
           tryst_card_read(text, card);
}

static MPIDI_VC_t *vc_of(struct tryst_vc *state)
{
    return TRYST_CONTAINER(state, MPIDI_VC_t, ch.netmod_area);
}

static struct tryst_vc *state_of(struct tryst_monitored *process)
{
    return TRYST_CONTAINER(process, struct tryst_vc, monitored);
}

static bool needs_no_check(struct tryst_monitored *process)
{
    return vc_of(state_of(process))->state == MPIDI_VC_STATE_MORIBUND;
}

static const struct tryst_wire_place *locate(struct tryst_monitored *process)
{
    struct tryst_vc *state = state_of(process);
    struct tryst_card card;
    if (!state->place.count && tryst_card_of(vc_of(state), &card))
        tryst_directory_locate(foreign.directory, &card, &state->place);
    return &state->place;
}

static void give_up(struct tryst_monitored *process, bool cut)
{
    (void) cut;
    tryst_defer_error(
        MPIDI_CH3U_Handle_connection(vc_of(state_of(process)), MPIDI_VC_EVENT_TERMINATED));
    MPIDI_CH3_Progress_signal_completion();
}

void tryst_foreign_monitor(MPIDI_VC_t *vc)
{
    static const struct tryst_monitor_ops ops = {needs_no_check, locate, give_up};
    struct tryst_vc *state = tryst_vc_of(vc);
    if (foreign.detector && vc->pg && vc->pg != MPIDI_Process.my_pg && !state->peer &&
        vc->state == MPIDI_VC_STATE_INACTIVE && !state->monitored.ops)
        tryst_detector_add(foreign.detector, &state->monitored, &ops);
}

/* This job's members of the local group share out the remote group. */
int tryst_foreign_note_comm(MPIR_Comm *comm, void *unused)
{
    (void) unused;
    int own = 0, count = 0;
    if (comm->comm_kind != MPIR_COMM_KIND__INTERCOMM || !comm->dev.local_vcrt)
        return MPI_SUCCESS;
    for (int rank = 0; rank < comm->dev.local_vcrt->size; rank++) {
        own = rank == comm->rank ? count : own;
        count += comm->dev.local_vcrt->vcr_table[rank]->pg == MPIDI_Process.my_pg;
    }
    for (int rank = 0; count && rank < comm->dev.vcrt->size; rank++) {
        struct tryst_vc *state = tryst_vc_of(comm->dev.vcrt->vcr_table[rank]);
        state->was_connected = true;
        state->has_left = false;
        state->is_owed_notice |= rank % count == own && vc_of(state)->pg;
    }
    return MPI_SUCCESS;
}

static void note_parting(const MPIDI_PG_t *group)
{
    uint64_t *job = tryst_alloc(sizeof *job), **found;
    *job = tryst_hash(group->id);
    if (!(found = tsearch(job, &foreign.partings, tryst_compare_keys)) || *found != job)
        tryst_free(job);
}

bool tryst_foreign_was_left(const char *group)
{
    uint64_t job = tryst_hash(group);
    return tfind(&job, &foreign.partings, tryst_compare_keys);
}

void tryst_foreign_part(MPIDI_VC_t *vc)
{
    struct tryst_card card;
    tryst_detector_remove(&tryst_vc_of(vc)->monitored);
    if (!vc->pg)
        return;
    if (vc->pg_rank == 0)
        note_parting(vc->pg);
    if (tryst_vc_of(vc)->is_owed_notice && vc->pg != MPIDI_Process.my_pg &&
        tryst_card_of(vc, &card) &&
        !tryst_directory_announce_leaving(foreign.directory, &card,
                                          tryst_hash(MPIDI_Process.my_pg->id)))
        for (int rank = 0; rank < vc->pg->size; rank++) /* each would cost a time-out */
            tryst_vc_of(&vc->pg->vct[rank])->is_owed_notice = false;
}

bool tryst_foreign_exist(void)
{
    return MPIDI_Process.my_pg->next;
}

void tryst_foreign_part_from_all(void)
{
    MPIDI_PG_iterator groups;
    MPIDI_PG_t *group;
    foreign.detector = nullptr;
    for (MPIDI_PG_Get_iterator(&groups); MPIDI_PG_Has_next(&groups);) {
        MPIDI_PG_Get_next(&groups, &group);
        for (int rank = 0; group != MPIDI_Process.my_pg && rank < group->size; rank++)
            tryst_foreign_part(&group->vct[rank]);
    }
}

void tryst_foreign_note_job_left(uint64_t job)
{
    MPIDI_PG_iterator groups;
    MPIDI_PG_t *group;
    for (MPIDI_PG_Get_iterator(&groups); MPIDI_PG_Has_next(&groups);) {
        MPIDI_PG_Get_next(&groups, &group);
        if (tryst_hash(group->id) == job)
            for (int rank = 0; rank < group->size; rank++)
                tryst_vc_of(&group->vct[rank])->has_left = true;
    }
}

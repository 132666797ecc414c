/* Processes of other jobs: their business cards, and their fate while they have no link.
 *
 * One that is awaited is monitored all the same. So that its exit is not taken for a death, a job
 * that disconnects or finalizes gives notice. */
#ifndef TRYST_NETMOD_FOREIGN_H
#define TRYST_NETMOD_FOREIGN_H

#include "peer.h"

void tryst_foreign_start(struct tryst_failure_detector *detector,
                         struct tryst_directory *directory);
void tryst_foreign_stop(void);

/* Whether MPICH knows of any. */
bool tryst_foreign_exist(void);

/* False with tryst_error(). */
bool tryst_card_read(const char *text, struct tryst_card *card);
bool tryst_card_of(MPIDI_VC_t *vc, struct tryst_card *card);

/* Takes any VC, under any netmod. */
void tryst_foreign_monitor(MPIDI_VC_t *vc);
/* ch3's hook for a new communicator. */
int tryst_foreign_note_comm(MPIR_Comm *comm, void *unused);
/* This process has disconnected from that one. */
void tryst_foreign_part(MPIDI_VC_t *vc);
void tryst_foreign_part_from_all(void);
/* Whether this process has ever disconnected from that process group. */
bool tryst_foreign_was_left(const char *group);
void tryst_foreign_note_job_left(uint64_t job);

#endif

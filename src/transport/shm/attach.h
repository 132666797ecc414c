/* Get and put between processes of one machine, by cross-memory attach. */
#ifndef TRYST_ATTACH_H
#define TRYST_ATTACH_H

#include "tryst/shm_layout.h"
#include "tryst/transport.h"

/* What a link's endpoint points to. */
struct tryst_attachment {
    const struct tryst_process *process;
    bool checked;
};

extern struct tryst_memory tryst_attach_memory;

/* Lets in all that this process has started. */
void tryst_attach_admit(pid_t launcher);
/* The token must stay in place. */
struct tryst_process tryst_attach_introduce(const uint64_t *token);
/* Whether it can be read, and is that process: in another PID namespace, its number may belong to a
 * foreign process. */
bool tryst_attach_is_genuine(const struct tryst_process *process);

#endif

/* Notices a cut link or a dead process, which the libraries mostly do not report.
 *
 * It checks on silent processes in turn, with a keepalive that their kernel answers. So one that
 * computes is never taken for dead. Its clock counts only the time spent inside MPI. */
#ifndef TRYST_FAILURE_DETECTOR_H
#define TRYST_FAILURE_DETECTOR_H

#include "keepalive.h"

struct tryst_monitored;

struct tryst_monitor_ops {
    /* Whether it has shown life since the last call, or needs no check. */
    bool (*is_alive)(struct tryst_monitored *process);
    /* Where to send a keepalive; NULL for none this time. */
    const struct tryst_wire_place *(*locate)(struct tryst_monitored *process);
    /* It is no longer monitored, and tryst_error() says why. Unless `cut`, its host answers. */
    void (*failed)(struct tryst_monitored *process, bool cut);
};

/* Lives in its owner, and is zero at first. */
struct tryst_monitored {
    const struct tryst_monitor_ops *ops; /* NULL unless it is monitored */
    uint64_t last_seen;
    struct tryst_check *check;
    LIST_ENTRY(tryst_monitored) siblings;
};

struct tryst_check {
    struct tryst_monitored *process; /* NULL if there is none */
    struct tryst_wire_place place;
    struct tryst_keepalive keepalive;
    uint64_t start, attempt_start;
    bool refused;
};

/* Zero at first, but for the time-out. */
struct tryst_failure_detector {
    uint64_t timeout; /* for a host to answer; 0 for none */
    uint64_t clock;
    LIST_HEAD(, tryst_monitored) processes;
    struct tryst_check checks[8];
};

void tryst_detector_add(struct tryst_failure_detector *detector, struct tryst_monitored *process,
                        const struct tryst_monitor_ops *ops);
/* Does nothing unless it is monitored. */
void tryst_detector_remove(struct tryst_monitored *process);
/* To be called a few times a second, with the time since then that was spent inside MPI. */
void tryst_detector_advance(struct tryst_failure_detector *detector, uint64_t elapsed);

#endif

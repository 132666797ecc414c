#include "failure_detector.h"

constexpr uint64_t SILENCE = TRYST_SECOND;
constexpr uint64_t ATTEMPT = 2 * TRYST_SECOND; /* the kernel's own retries grow too far apart */

static void end_check(struct tryst_check *check)
{
    tryst_keepalive_end(&check->keepalive);
    check->process->check = nullptr;
    check->process = nullptr;
}

void tryst_detector_add(struct tryst_failure_detector *detector, struct tryst_monitored *process,
                        const struct tryst_monitor_ops *ops)
{
    TRYST_ASSERT(!process->ops);
    *process = (struct tryst_monitored){.ops = ops, .last_seen = detector->clock};
    LIST_INSERT_HEAD(&detector->processes, process, siblings);
}

void tryst_detector_remove(struct tryst_monitored *process)
{
    if (process->check)
        end_check(process->check);
    if (process->ops)
        LIST_REMOVE(process, siblings);
    process->ops = nullptr;
}

static bool is_alive(struct tryst_monitored *process, uint64_t clock)
{
    bool alive = process->ops->is_alive(process);
    if (alive)
        process->last_seen = clock;
    return alive;
}

static void give_up(struct tryst_monitored *process, bool cut, uint64_t timeout)
{
    const struct tryst_monitor_ops *ops = process->ops;
    if (cut)
        tryst_fail("no answer for %g s (MPIR_CVAR_TRYST_TIMEOUT)", (double) timeout / TRYST_SECOND);
    else
        tryst_fail("nothing listens there any more");
    tryst_detector_remove(process);
    ops->failed(process, cut);
}

static void continue_check(struct tryst_check *check, uint64_t clock, uint64_t timeout)
{
    struct tryst_monitored *process = check->process;
    enum tryst_finding finding =
        is_alive(process, clock) ? TRYST_PRESENT : tryst_keepalive_check(&check->keepalive);
    /* What it sent before it left must be read first, so a refusal counts the second time. */
    bool confirmed = finding == TRYST_GONE && check->refused;
    check->refused = finding == TRYST_GONE;
    if (finding == TRYST_PRESENT) {
        process->last_seen = clock;
        end_check(check);
    } else if (confirmed || (timeout && clock - check->start > timeout)) {
        give_up(process, finding != TRYST_GONE, timeout);
    } else if (clock - check->attempt_start > ATTEMPT) {
        tryst_keepalive_end(&check->keepalive);
        check->attempt_start = clock;
        if (!tryst_keepalive_start(&check->keepalive, &check->place))
            end_check(check);
    }
}

static void begin_check(struct tryst_check *check, struct tryst_monitored *process, uint64_t clock)
{
    const struct tryst_wire_place *place = process->ops->locate(process);
    process->last_seen = clock;
    if (!place || !place->count)
        return;
    *check = (struct tryst_check){.place = *place, .start = clock, .attempt_start = clock};
    if (tryst_keepalive_start(&check->keepalive, place)) {
        check->process = process;
        process->check = check;
    }
}

/* The one that has been silent longest, if any has for long. */
static struct tryst_monitored *most_overdue(struct tryst_failure_detector *detector)
{
    struct tryst_monitored *process, *found = nullptr;
    LIST_FOREACH (process, &detector->processes, siblings)
        if (!process->check && !is_alive(process, detector->clock) &&
            detector->clock - process->last_seen >= SILENCE &&
            (!found || process->last_seen < found->last_seen))
            found = process;
    return found;
}

void tryst_detector_advance(struct tryst_failure_detector *detector, uint64_t elapsed)
{
    bool all_checked = false;
    detector->clock += elapsed;
    for (struct tryst_check *check = detector->checks;
         check < detector->checks + TRYST_COUNT_OF(detector->checks); check++) {
        if (check->process)
            continue_check(check, detector->clock, detector->timeout);
        struct tryst_monitored *next =
            check->process || all_checked ? nullptr : most_overdue(detector);
        if (next)
            begin_check(check, next, detector->clock);
        all_checked |= !check->process && !next;
    }
}

#include "tryst/chooser.h"

#include <limits.h>

enum {
    LONGEST_TRIAL = 256, /* transfers, even if none gave a sample */
    /* A method is tried again when this many times what its trial would lose has been spent. */
    TRIAL_BUDGET = 150,
    TRIAL_BUDGET_AFTER_SURPRISE = 50, /* on a busy host, surprises keep coming */
    /* In lengths of a trial: */
    SHORTEST_PAUSE = 25, /* however little it would lose */
    PAUSE_AFTER_SURPRISE = 10
};

/* The best method's cost must change by this factor for the others' to count as stale. */
static const float SURPRISE = 1.4F;

unsigned tryst_chooser_best(const struct tryst_chooser *chooser, unsigned set)
{
    unsigned best = (unsigned) __builtin_ctz(set);
    for (unsigned i = best + 1; i < TRYST_METHODS_MAX; i++)
        if (set & 1U << i && chooser->cost[i] > 0 &&
            (chooser->cost[best] == 0 || chooser->cost[i] < chooser->cost[best]))
            best = i;
    return best;
}

static bool is_due(const struct tryst_chooser *chooser, unsigned method, unsigned best)
{
    float trials_skipped = (float) chooser->pause[method] /
                           (float) tryst_max(chooser->trial_length, TRYST_TRIAL_SAMPLES);
    if (chooser->cost[method] == 0 || method == best)
        return chooser->cost[method] == 0;
    float loss = chooser->cost[method] / chooser->cost[best] - 1;
    if (chooser->cost[best] > SURPRISE * chooser->usual_cost ||
        SURPRISE * chooser->cost[best] < chooser->usual_cost)
        return trials_skipped > PAUSE_AFTER_SURPRISE &&
               trials_skipped > TRIAL_BUDGET_AFTER_SURPRISE * loss;
    return trials_skipped > SHORTEST_PAUSE && trials_skipped > TRIAL_BUDGET * loss;
}

static unsigned next_method(struct tryst_chooser *chooser, unsigned set)
{
    bool was_on_trial = chooser->on_trial;
    if (was_on_trial && set & 1U << chooser->method &&
        chooser->samples[chooser->method] < TRYST_TRIAL_SAMPLES &&
        chooser->run_length < LONGEST_TRIAL)
        return chooser->method;
    if (was_on_trial)
        chooser->trial_length = chooser->run_length;

    unsigned best = tryst_chooser_best(chooser, set);
    for (unsigned i = 0; i < TRYST_METHODS_MAX; i++) {
        chooser->on_trial = set & 1U << i && is_due(chooser, i, best);
        if (chooser->on_trial) {
            chooser->samples[i] = 0;
            return i;
        }
    }
    if (was_on_trial)
        chooser->usual_cost = chooser->cost[best];
    return best;
}

void tryst_chooser_count(struct tryst_chooser *chooser, unsigned method, unsigned transfers)
{
    for (unsigned i = 0; i < TRYST_METHODS_MAX; i++)
        chooser->pause[i] =
            i == method ? 0 : (unsigned) tryst_min((size_t) chooser->pause[i] + transfers, INT_MAX);
}

unsigned tryst_chooser_pick(struct tryst_chooser *chooser, unsigned set)
{
    unsigned method = next_method(chooser, set);
    chooser->run_length = method == chooser->method ? chooser->run_length + 1 : 1;
    chooser->method = method;
    tryst_chooser_count(chooser, method, 1);
    return method;
}

/* Unlike a mean, it is not moved by an interruption or by the first touch of a page. */
static float median(const float *samples, unsigned count)
{
    float sorted[TRYST_SAMPLES_KEPT] = {};
    for (unsigned i = 0, at; i < count; i++) {
        for (at = i; at > 0 && sorted[at - 1] > samples[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = samples[i];
    }
    return sorted[(count - 1) / 2];
}

void tryst_chooser_learn(struct tryst_chooser *chooser, unsigned method, uint64_t time,
                         uint64_t bytes, unsigned weight)
{
    float *recent = chooser->recent[method];
    unsigned *samples = &chooser->samples[method];
    do {
        memmove(recent + 1, recent, (TRYST_SAMPLES_KEPT - 1) * sizeof *recent);
        recent[0] = (float) (time + 1) / (float) bytes;
        *samples += *samples < TRYST_SAMPLES_KEPT;
    } while (--weight && *samples < TRYST_TRIAL_SAMPLES);
    chooser->cost[method] = median(recent, *samples);
}

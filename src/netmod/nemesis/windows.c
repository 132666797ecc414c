/* Keeps a window locked while replies to MPI_Get are still to be read from it. */
#include "module.h"

struct reading {
    LIST_ENTRY(reading) siblings;
    MPI_Win window;
    unsigned replies, postponed_unlocks;
};

static LIST_HEAD(, reading) readings;

static struct reading *reading_of(MPI_Win window)
{
    struct reading *reading;
    LIST_FOREACH (reading, &readings, siblings)
        if (reading->window == window)
            break;
    return reading;
}

static int postpone_unlock(MPIR_Win *window)
{
    struct reading *reading = reading_of(window->handle);
    if (reading)
        reading->postponed_unlocks++;
    return reading != NULL;
}

void tryst_window_hold(MPI_Win window)
{
    struct reading *reading = reading_of(window);
    if (!reading) {
        reading = tryst_alloc_zeroed(sizeof *reading);
        reading->window = window;
        LIST_INSERT_HEAD(&readings, reading, siblings);
    }
    reading->replies++;
    MPIDI_CH3I_Postpone_unlock = postpone_unlock;
}

void tryst_window_let_go(MPI_Win handle)
{
    struct reading *reading = reading_of(handle);
    if (--reading->replies)
        return;
    unsigned unlocks = reading->postponed_unlocks;
    LIST_REMOVE(reading, siblings);
    free(reading);
    MPIR_Win *window;
    MPIR_Win_get_ptr(handle, window);
    while (tryst.running && unlocks--)
        tryst_defer_error(MPIDI_CH3I_Release_lock(window));
}

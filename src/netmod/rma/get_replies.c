#include "get_replies.h"

#include "netmod/mpich/errors.h"
#include "rma/readers.h"

static struct tryst_readers readers;

bool tryst_get_replies_postpone_unlock(MPIR_Win *window)
{
    return tryst_readers_postpone_unlock(&readers, window->handle);
}

void tryst_get_reply_begin(MPI_Win window)
{
    tryst_readers_add(&readers, window);
}

void tryst_get_reply_end(MPI_Win handle)
{
    for (unsigned unlocks = tryst_readers_remove(&readers, handle); unlocks && tryst_is_running();
         unlocks--) {
        MPIR_Win *window;
        MPIR_Win_get_ptr(handle, window);
        tryst_defer_error(MPIDI_CH3I_Release_lock(window));
    }
}

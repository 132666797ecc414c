# shellcheck shell=bash disable=SC2154
# Part of test/run: the progress thread.

for path in shm $LIBRARIES; do
    for protocol in auto get put copy; do
        mpi "$path" 2 "MPIR_CVAR_TRYST_LMT=$protocol" background_messages
    done
    mpi "$path" 2 background_windows background_callbacks background_signals
    mpi "$path" 2 TRYST_TEST_SEED=1 background_messages background_windows background_callbacks
    mpi "$path" 4 background_collectives
    mpi "$path" 2 background_intake
    mpi "$path" 2 background_rests
    mpi "$path" 2 background_sessions
    check "$path exit while the progress thread works" says failing '^the progress thread has ended$' launch "$path" 2 background_exit
    mpi "$path" 2 "$no_thread" background_off sizes modes one_sided
    mpi "$path" 2 "$no_thread" threads
done
for library in $LIBRARIES; do
    mpi "$library" 2 bursts
    mpi "$library" 2 "$no_thread" bursts
    mpi "$library-mix" 4 background_collectives
done

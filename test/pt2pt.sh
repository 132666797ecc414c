# shellcheck shell=bash disable=SC2154
# Part of test/run: matching, the eager methods, the lock, and partitioned calls.

for path in shm $LIBRARIES tcp; do
    mpi "$path" 2 matching_backwards matching_order
    mpi "$path" 2 partitioned partitioned_early partitioned_corners
    mpi "$path" 2 threads_partitioned
done
for path in shm $LIBRARIES; do
    mpi "$path" 2 short_calls_fail
    mpi "$path" 2 buffered_sends_leave
    mpi "$path" 2 threads_bias threads_in_handler threads_finalize
    mpi "$path" 2 handler_jumps
done
mpi shm 1 partitioned
mpi shm 1 threads_pack
mpi shm 2 eager_methods
mpi shm 2 TRYST_TEST_COUNT=1 eager_methods
mpi shm 2 MPIR_CVAR_TRYST_LMT=copy eager_offers
for offering in eager_offers eager_buffering; do
    if (($(nproc) > 1)); then
        mpi shm 2 "$offering"
    else
        skip "shm 2 $offering" "offers need a core for each rank"
    fi
done

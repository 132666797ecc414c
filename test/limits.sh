# shellcheck shell=bash disable=SC2154
# Part of test/run: MPI's objects at and past their limits.

for path in shm $LIBRARIES tcp; do
    mpi "$path" 2 many_unexpected
    mpi "$path" 2 many_communicators
    mpi "$path" 2 never_received callback_communicates
    mpi "$path" 2 never_received_in_sessions
    mpi "${path/#[uo]*/$path-mix}" 4 aligned window_too_large
done
mpi shm 2 many_windows
mpi tcp 2 TRYST_TEST_COUNT=1500 many_windows
huge shm TRYST_TEST_COUNT=4000000 many_unexpected
huge shm too_many_requests
check "requests without memory" says failing 'out of memory or handles.*Raise the limit' launch shm 1 requests_without_memory
mpi shm 512 many_ranks
check "tcp 190 ranks start" silent launch tcp 190 nothing

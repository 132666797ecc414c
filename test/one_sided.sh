# shellcheck shell=bash disable=SC2154
# Part of test/run: one-sided calls, requests and large counts.

# rma_and_requests PATH [NAME=VALUE]...
rma_and_requests() {
    mpi "$1" 2 "${@:2}" rma_model rma_empty_member rma_atomic_read rma_refusals
    mpi "$1" 4 "${@:2}" rma_queued_locks rma_start_after_fence
    mpi "$1" 2 "${@:2}" isendrecv_status isendrecv_datatypes automatic_buffer flush_polled_again odd_buffer
    mpi "$1" 2 "${@:2}" startall_buffered persistent_null_process get_status_keeps_active testall_collective testall_many
}

for path in shm $LIBRARIES; do
    rma_and_requests "$path"
    mpi "$path" 2 window_ways window_bounds window_attached window_wrong_epochs window_operations window_flood \
        window_outlives_communicator
    mpi "$path" 2 threads_window_atomics
    mpi "$path" 2 "$no_thread" window_atomics window_locks window_flood
done
for library in $LIBRARIES; do
    mpi "$library" 2 window_round_trip
    mpi "$library-mix" 5 window_atomics window_locks
done
mpi shm 2 MPIR_CVAR_TRYST_UNATTACHED=on window_unattached
mpi shm 2 window_shared_on_any_communicator
mpi shm 5 window_atomics window_locks
mpi shm 2 "$no_thread" window_of_absent_rank window_spinning
mpi "$preferred-mix" 4 TRYST_TEST_RMA_SEED=2 rma_model

rma_and_requests tcp MPIR_CVAR_NOLOCAL=1
mpi tcp 4 MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH3_RMA_TARGET_LOCK_DATA_BYTES=1 rma_queued_locks
mpi tcp 4 MPIR_CVAR_CH3_RMA_TARGET_LOCK_ENTRY_WIN_POOL_SIZE=1 rma_queued_locks

huge shm large_rma large_rma_self
huge shm large_sends
huge "$preferred" large_rma_derived

# shellcheck shell=bash disable=SC2154
# Part of test/run: collectives, communicators and topologies.

# Eight ranks and more have algorithms of their own. Each run starts at another trial.
mpi shm 5 TRYST_TEST_TRIALS=4000 every_collective
mpi shm 9 TRYST_TEST_FIRST_TRIAL=10000 MPIR_CVAR_DEVICE_COLLECTIVES=none every_collective
mpi tcp 4 TRYST_TEST_FIRST_TRIAL=20000 MPIR_CVAR_NUM_CLIQUES=2 TRYST_TEST_TRIALS=400 every_collective
for library in $LIBRARIES; do
    mpi "$library-mix" 5 TRYST_TEST_FIRST_TRIAL=30000 every_collective
done

mpi shm 2 collectives_past_cache
mpi shm 3 steady_collectives many_busy_communicators persistent_in_any_order
mpi shm 5 merges_in_a_row reused_handles
mpi shm 4 threads_collectives
mpi shm 3 MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM=recursive_doubling own_collectives
mpi shm 20 TRYST_TEST_FIRST_TRIAL=40000 TRYST_TEST_TRIALS=200 every_collective
if (($(nproc) > 1)); then
    mpi shm 18 HWLOC_THISSYSTEM=1 "HWLOC_SYNTHETIC=pack:$(nproc --all) pu:1" teams_by_topology
fi
for library in $LIBRARIES; do
    mpi "$library" 16 MPIR_CVAR_NOLOCAL=0 MPIR_CVAR_NUM_CLIQUES=4 traffic_between_nodes
    mpi "$library-mix" 5 steady_collectives persistent_in_any_order unequal_counts unsent_block
    mpi "$library-mix" 4 threads_collectives
    mpi "$library-tiny" 5 TRYST_TEST_FIRST_TRIAL=50000 TRYST_TEST_TRIALS=400 every_collective
done

# What the control variables can name, where there is a choice. Left out: tsp_recexch_* for
# MPI_Iallgatherv, which hang if some ranks' displacements are in order and others' are not.
algorithms=(
    "BARRIER_INTRA smp k_dissemination recexch"
    "IBARRIER_INTRA sched_auto sched_recursive_doubling tsp_recexch tsp_k_dissemination"
    "BCAST_INTRA binomial smp scatter_recursive_doubling_allgather scatter_ring_allgather pipelined_tree tree"
    "IBCAST_INTRA sched_auto sched_binomial sched_smp sched_scatter_recursive_doubling_allgather sched_scatter_ring_allgather tsp_tree tsp_scatterv_recexch_allgatherv tsp_scatterv_ring_allgatherv tsp_ring"
    "GATHER_INTER linear local_gather_remote_send"
    "IGATHER_INTRA sched_auto sched_binomial tsp_tree"
    "IGATHER_INTER sched_auto sched_long sched_short"
    "IGATHERV_INTRA sched_auto sched_linear tsp_linear"
    "IGATHERV_INTER sched_auto sched_linear tsp_linear"
    "SCATTER_INTER linear remote_send_local_scatter"
    "ISCATTER_INTRA sched_auto sched_binomial tsp_tree"
    "ISCATTER_INTER sched_auto sched_linear sched_remote_send_local_scatter"
    "ISCATTERV_INTRA sched_auto sched_linear tsp_linear"
    "ISCATTERV_INTER sched_auto sched_linear tsp_linear"
    "ALLGATHER_INTRA brucks k_brucks recursive_doubling ring recexch_doubling recexch_halving"
    "IALLGATHER_INTRA sched_auto sched_ring sched_brucks sched_recursive_doubling tsp_ring tsp_brucks tsp_recexch_doubling tsp_recexch_halving"
    "ALLGATHERV_INTRA brucks recursive_doubling ring"
    "IALLGATHERV_INTRA sched_auto sched_brucks sched_recursive_doubling sched_ring tsp_ring tsp_brucks"
    "ALLTOALL_INTRA brucks k_brucks pairwise pairwise_sendrecv_replace scattered"
    "IALLTOALL_INTRA sched_auto sched_brucks sched_inplace sched_pairwise sched_permuted_sendrecv tsp_ring tsp_brucks tsp_scattered"
    "ALLTOALLV_INTRA pairwise_sendrecv_replace scattered"
    "IALLTOALLV_INTRA sched_auto sched_blocked sched_inplace tsp_scattered tsp_blocked tsp_inplace"
    "ALLTOALLW_INTRA pairwise_sendrecv_replace scattered"
    "IALLTOALLW_INTRA sched_auto sched_blocked sched_inplace tsp_blocked tsp_inplace"
    "REDUCE_INTRA binomial smp reduce_scatter_gather"
    "IREDUCE_INTRA sched_auto sched_smp sched_binomial sched_reduce_scatter_gather tsp_tree tsp_ring"
    "ALLREDUCE_INTRA smp recursive_doubling reduce_scatter_allgather tree recexch ring k_reduce_scatter_allgather"
    "IALLREDUCE_INTRA sched_auto sched_naive sched_smp sched_recursive_doubling sched_reduce_scatter_allgather tsp_recexch_single_buffer tsp_recexch_multiple_buffer tsp_tree tsp_ring tsp_recexch_reduce_scatter_recexch_allgatherv"
    "REDUCE_SCATTER_INTRA noncommutative pairwise recursive_doubling recursive_halving"
    "IREDUCE_SCATTER_INTRA sched_auto sched_noncommutative sched_recursive_doubling sched_pairwise sched_recursive_halving tsp_recexch"
    "REDUCE_SCATTER_BLOCK_INTRA noncommutative recursive_doubling pairwise recursive_halving"
    "IREDUCE_SCATTER_BLOCK_INTRA sched_auto sched_noncommutative sched_recursive_doubling sched_pairwise sched_recursive_halving tsp_recexch"
    "SCAN_INTRA smp recursive_doubling"
    "ISCAN_INTRA sched_auto sched_smp sched_recursive_doubling tsp_recursive_doubling"
    "INEIGHBOR_ALLGATHER_INTRA sched_auto sched_linear tsp_linear"
    "INEIGHBOR_ALLGATHERV_INTRA sched_auto sched_linear tsp_linear"
    "INEIGHBOR_ALLTOALL_INTRA sched_auto sched_linear tsp_linear"
    "INEIGHBOR_ALLTOALLV_INTRA sched_auto sched_linear tsp_linear"
    "INEIGHBOR_ALLTOALLW_INTRA sched_auto sched_linear tsp_linear"
)

# with_algorithms N: the trials with the Nth algorithm of each collective.
with_algorithms() {
    local row names settings=(MPIR_CVAR_DEVICE_COLLECTIVES=none MPIR_CVAR_COLLECTIVE_FALLBACK=silent)
    for row in "${algorithms[@]}"; do
        read -ra names <<<"$row"
        [[ ${names[$1]:-} ]] && settings+=("MPIR_CVAR_${names[0]}_ALGORITHM=${names[$1]}")
    done
    silent launch shm 6 "${settings[@]}" TRYST_TEST_PLAIN=1 every_collective
}
for choice in {1..10}; do
    check "every collective, with algorithm $choice" with_algorithms "$choice"
done

for path in shm tcp; do
    mpi "$path" 3 many_dimensions room_for_neighbors translate_proc_null
    mpi "$path" 3 merge_with_any_true inherited_error_handler short_info_value dims_create
    mpi "$path" 2 truncated_nonblocking_collective long_error_text
done

mpi shm 1 huge_reduce_local
huge shm huge_sums
if [[ ${TRYST_TEST_HUGE:-} ]]; then
    for family in rooted allgathers alltoalls reductions reduce_scatters scans; do
        huge shm "huge_$family"
    done
    ((free_gib < 10)) || mpi shm 4 huge_gather_tree
fi

# shellcheck shell=bash disable=SC2154
# Part of test/run: the language bindings, datatypes and I/O.

if [[ -e $BIN/f08-sections ]]; then
    for path in shm tcp $LIBRARIES; do
        trials=40
        [[ $path != tcp ]] || trials=3 # its waiting ranks do not yield their cores
        check "$path f08 sections" silent on "$path" 3 "$BIN/f08-sections" "$logs/sections.data" "$trials"
        check "$path f08 corners" silent on "$path" 3 "$BIN/f08-corners"
    done
else
    skip "f08" "MPICH has no mpi_f08 here"
fi

for path in shm tcp $LIBRARIES; do
    mpi "$path" 2 types_send
done
mpi shm 1 types_pack types_elements types_pieces types_external32 external32_values
mpi shm 1 types_in_memory_for_files types_in_external32_files types_as_views refused_write
mpi shm 2 refused_collective_io no_thread_communicators
mpi shm 3 types_as_shared_views
# MPI_T outlives MPI_Finalize here, where a build that traces memory would list it as leaked.
mpi shm 2 MPIR_CVAR_MEMDUMP=0 tool_leaves_early
mpi shm 1 large_constructors large_stride
for large in pack nonblocking_io collective_io nonblocking_collective_io unsieved_io; do
    huge shm "large_$large"
done

# shellcheck shell=bash disable=SC2154
# Part of test/run: how a job starts, and how it picks and treats its network.

check "srun's tasks without a process manager are refused" says failing 'Use srun --mpi=pmix' \
    env SLURM_STEP_NUM_TASKS=2 "$BIN/mpi-test" own_collectives
for library in $LIBRARIES; do
    mpi "$library" 2 MPIR_CVAR_TRYST_BACKGROUND=0 late_first_answer clean_environment
done
if [[ $LIBRARIES ]]; then
    mpi "$preferred" 20 MPIR_CVAR_NOLOCAL=0 MPIR_CVAR_NUM_CLIQUES=4 few_pmi_gets
    check "bench checks a cluster" says succeeding '^All checks passed' \
        on "$preferred-mix" 3 "$(dirname "$MPIEXEC")/tryst-bench" --check
fi

if [[ $LIBRARIES != *ofi* ]]; then
    :
elif ((EUID == 0)) || [[ $(ulimit -l) == unlimited ]]; then
    mpi ofi-mix 4 "LD_PRELOAD=$BIN/demanding.so" TRYST_TEST_EFA=1 all_to_all collectives
    [[ $LIBRARIES != *ucx* ]] || check "a device that fails is named" says succeeding 'using TCP, since ofi is unusable.*efa' \
        launch default 2 "LD_PRELOAD=$BIN/demanding.so" TRYST_TEST_EFA=broken own_collectives
else
    skip "libfabric posing as EFA" "needs unlimited locked memory"
fi

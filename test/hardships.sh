# shellcheck shell=bash disable=SC2154,SC2016
# Part of test/run: containers, limits, dead peers and stray traffic. Inner shells expand what is in single quotes.

# after 'SETUP' COMMAND...: runs both in namespaces of their own.
after() {
    local state
    state="$(declare -f on launch settings_of eager_max); $(declare -p seconds BIN MPIEXEC)"
    unshare --map-root-user --net --mount --uts --ipc bash -c "$state"'; PATH=$PATH:/usr/sbin; ip link set lo up && eval "$0" && "$@"' "$@"
}

# within SECONDS COMMAND...: a hang shows as a time-out, with none of the messages that a test looks for.
within() {
    seconds=$1 "${@:2}"
}

# Just works

for protocol in get split; do
    forced=MPIR_CVAR_TRYST_LMT=$protocol
    check "shm $protocol, a rank that is not dumpable" silent wrapped "${ordinary[*]}" shm 2 "$forced" undumpable
    for apart in "" "--pid --fork"; do
        check_in_namespaces "shm $protocol, ranks in separate namespaces $apart" silent wrapped "unshare --map-root-user $apart" \
            shm 2 "$forced" TRYST_TEST_APART=1 undumpable
    done
done
check_in_namespaces "shm, ranks that both have PID 1" silent wrapped "setarch --addr-no-randomize unshare --pid --fork --map-root-user" \
    shm 2 MPIR_CVAR_TRYST_LMT=get TRYST_TEST_APART=1 undumpable

for path in shm $LIBRARIES; do
    check "$path as an ordinary user with 64 KiB of locked memory" silent wrapped "${ordinary[*]}" "$path" 2 datatypes one_sided crossing
    check_in_namespaces "$path with loopback only and a name that does not resolve" silent after \
        'hostname nonesuch.invalid; unset "${!UCX_@}" "${!FI_@}" HYDRA_IFACE' launch "$path" 2 datatypes ${LIBRARIES:+spawn}
    check_in_namespaces "$path with a full /dev/shm" silent after \
        'mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/full' launch "${path/#[uo]*/$path-mix}" 4 all_to_all shared_window
    mpi "$path" 2 shell_commands strays
    mpi "$path" 2 signal_storm ${LIBRARIES:+spawn}
    for seed in 2 3; do
        mpi "$path" $((seed * 2)) "TRYST_TEST_SEED=$seed" soak
    done
done
for library in $LIBRARIES; do
    mpi "$library-mix" 4 fairness
    mpi "$library-mix" 12 TRYST_TEST_SEED=4 soak
    mpi "$library" 2 MPIR_CVAR_TRYST_TIMEOUT=1 computing
done
if [[ $LIBRARIES == *ofi* ]]; then
    for protocol in get put split; do
        mpi ofi 2 "LD_PRELOAD=$BIN/demanding.so" TRYST_TEST_FLAKY=1 "MPIR_CVAR_TRYST_LMT=$protocol" modes crossing truncation
    done
fi
if [[ $LIBRARIES == "ucx ofi" ]]; then
    hide() {
        echo "mount --bind /dev/null $(printf %q "$("$(dirname "$MPIEXEC")/tryst-info" --json | jq -r ".libraries.$1.file")")"
    }
    check_in_namespaces "default without libfabric" silent after "$(hide ofi)" launch default 2 TRYST_TEST_LIBRARY=ucx sizes
    check_in_namespaces "default without UCX" silent after "$(hide ucx)" launch default 2 sizes
    says_once() {
        [[ $("${@:2}" 2>&1 | tee /dev/stderr | grep -c .) == 1 ]] && says succeeding "$@"
    }
    check_in_namespaces "default without both" says_once "using MPICH's tcp" after "$(hide ucx); $(hide ofi)" launch default 3 MPIR_CVAR_NEMESIS_NETMOD=tryst TRYST_TEST_STOCK=1 modes
fi

# Fails fast and clearly

# differing NAME=VALUE: the second of two ranks has that setting.
differing() {
    on shm 1 "$BIN/mpi-test" modes : -n 1 -env "${1%%=*}" "${1#*=}" "$BIN/mpi-test" modes
}
for setting in NEMESIS_NETMOD=tcp NEMESIS_NETMOD=ucx ENABLE_FT=1 NO_COLLECTIVE_FINALIZE=1 NOLOCAL=1 TRYST_REPORT=1; do
    check "ranks differ in $setting" within 20 says failing "differ in .*${setting%=*}" differing "MPIR_CVAR_$setting"
done

if [[ $LIBRARIES == *ofi* ]]; then
    MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_NEMESIS_NETMOD=ofi check "ranks differ in their provider" within 20 says failing 'the same FI_PROVIDER' \
        differing FI_PROVIDER=sockets
fi

check "an unknown netmod" says failing 'NETMOD is "verbs". Use tryst, ucx, ofi or tcp' launch shm 2 MPIR_CVAR_NEMESIS_NETMOD=verbs modes
mpi shm 2 "MPIR_CVAR_NEMESIS_NETMOD= Tryst " modes
check "shm without memory" within 20 says failing 'out of memory.*Raise the limit' launch shm 2 MPIR_CVAR_TRYST_LMT=get out_of_memory
check_in_namespaces "shm without room for a segment" within 20 says failing 'shared memory.*kernel.shmmax' \
    after 'echo 3000000 >/proc/sys/kernel/shmmax' launch shm 2 modes
for library in $LIBRARIES; do
    check "$library with few descriptors" within 20 says failing 'ulimit -n' wrapped "prlimit --nofile=24" "$library" 2 modes
    for rank in 0 1; do
        check "$library, rank $rank runs out of descriptors" within 20 says failing 'ulimit -n' launch "$library" 2 "TRYST_TEST_STEP=$rank" out_of_descriptors
    done
    unknown=$([[ $library == ucx ]] && echo UCX_NET_DEVICES || echo FI_TCP_IFACE)
    check "$library with an unknown interface" within 20 says failing "$unknown is \"nonesuch\"" launch "$library" 2 "$unknown=nonesuch" modes
    netmod=MPIR_CVAR_NEMESIS_NETMOD=$library
    for step in 0 1 2 7; do
        TRYST_TEST_STEP=$step check "$library, another job dies, wait $step" within 20 silent two_jobs "$netmod" deserted deserter
    done
    for step in 0 1; do
        TRYST_TEST_STEP=$step check "$library, another job leaves, way $step" within 20 silent two_jobs "$netmod" left leaver
    done
    check "$library, another job has disconnected" within 20 silent two_jobs "$netmod" spurned aloof
done

# at_each_step COMMAND...: with a protocol of each kind, as sender and as receiver, early and late.
# A progress thread would go on past the step.
at_each_step() {
    local step protocols=(get put split copy)
    for step in ${TRYST_TEST_STEPS:-0 1 2 3 4 5 6 7}; do
        echo "step $step"
        MPIR_CVAR_TRYST_BACKGROUND=0 TRYST_TEST_STEP=$step MPIR_CVAR_TRYST_LMT=${protocols[(step + step / 4) % 4]} "$@" || return
    done
}

# ends_by_itself COMMAND...: it fails, and not for its time-out.
ends_by_itself() {
    "$@"
    [[ $? != @(0|124|137) ]]
}

# survives PATH RANKS PROTOCOL TEST: a survivor's exit status is lost in the victims'.
survives() {
    on "$1" "$2" MPIR_CVAR_ENABLE_FT=1 "MPIR_CVAR_TRYST_LMT=$3" -disable-auto-cleanup "$BIN/mpi-test" "$4" >"$logs/survivors" 2>&1
    local status=$?
    cat "$logs/survivors"
    ((status < 124)) && grep -q 'the survivors carried on' "$logs/survivors" && ! grep -q failed: "$logs/survivors" && rm "$logs/survivors"
}

for path in shm $LIBRARIES; do
    check "$path, a rank is killed" within 10 at_each_step says failing 'Killed|cannot reach rank 1' launch "$path" 2 struck
    for protocol in get put split copy; do
        MPIR_CVAR_TRYST_BACKGROUND=0 check "$path $protocol, survivors carry on" within 60 survives "$path" 10 "$protocol" survivors
    done
    check "$path, survivors carry on" within 60 survives "$path" 10 auto survivors
    check "$path, a death during MPI_Finalize" within 20 survives "$path" 2 auto late_death
    check "$path, a collective's member dies" within 40 survives "$path" 4 auto dead_member
    check "$path, a window's member dies" within 40 survives "$path" 3 auto dead_target
done
for library in $LIBRARIES; do
    check "$library, a failed unlock returns its buffer" within 40 survives "$library" 3 auto late_target
done

# mentions PATTERN COMMAND...: whatever its exit status.
mentions() {
    "${@:2}" 2>&1 | tee /dev/stderr | grep -E "$1" >/dev/null
}

# on_hosts LIBRARY [NAME=VALUE]... TEST
on_hosts() {
    timeout --kill-after=5 "$seconds" "$top/test/hosts" docker0 env "MPIR_CVAR_NEMESIS_NETMOD=$1" MPIR_CVAR_TRYST_TIMEOUT=1 "${@:2:$#-2}" \
        "$MPIEXEC" -hosts host1,host2 "$BIN/mpi-test" "${@: -1}"
}
# The blow falls on host2, whose packets to host1 then go nowhere.
cut_link='ip neighbour replace 192.0.2.1 lladdr 02:00:00:00:00:01 dev eth0 nud permanent'
unreachable='rank . on host. cannot reach rank . from 192.0.2.. to 192.0.2..: no answer for 1 s'
for library in $LIBRARIES; do
    TRYST_TEST_STEPS=${TRYST_TEST_STEPS:-0 3 5 6} check_in_namespaces "$library, a link is cut" within 20 at_each_step says failing \
        "$unreachable" on_hosts "$library" "TRYST_TEST_BLOW=$cut_link" struck
    check_in_namespaces "$library, a failed receive's buffer is left alone" within 30 mentions 'the survivors carried on' \
        on_hosts "$library" MPIR_CVAR_ENABLE_FT=1 MPIR_CVAR_TRYST_LMT=get "$no_thread" "TRYST_TEST_BLOW=$cut_link" "TRYST_TEST_CURE=ip neighbour delete 192.0.2.1 dev eth0" failed_buffer
    check_in_namespaces "$library, a rank on another host exits before any contact" within 10 says failing 'rank 1 exited without MPI_Finalize' \
        on_hosts "$library" TRYST_TEST_EXIT=1 TRYST_TEST_AT_ONCE=1 struck
    check_in_namespaces "$library, a host drops off the network" within 30 ends_by_itself \
        on_hosts "$library" "TRYST_TEST_BLOW=ip link set eth0 down" struck
    check_in_namespaces "$library, a peer that was never within reach" within 20 says failing "$unreachable" \
        on_hosts "$library" "TRYST_TEST_BLOW=$cut_link" TRYST_TEST_AT_ONCE=1 struck
done

# Nothing left, nobody let in

mpi shm 2 private_segments

# The ranks hold the lock for as long as they live.
orphans_end() {
    on shm 2 'TRYST_TEST_BLOW=kill -KILL $PROXY' sh -c 'PROXY=$PPID exec flock --no-fork --shared "$0" "$1" struck' "$logs/ranks" "$BIN/mpi-test"
    flock --timeout 5 "$logs/ranks" rm "$logs/ranks"
}
check "ranks end with their launcher" within 10 orphans_end

# Kills a whole job, launcher and all, by ending its PID namespace.
killed_after() {
    timeout --signal=KILL "$1" unshare --pid --fork --kill-child "$MPIEXEC" -n 4 "${@:2}"
    local tries
    for ((tries = 0; tries < 100 && $(wc -l </proc/sysvipc/shm) > 1; tries++)); do sleep 0.05; done
    ipcs --shmems
    [[ $(wc -l </proc/sysvipc/shm) == 1 && -z $(ls -A /dev/shm) ]]
}
for delay in 0.01 0.02 0.03 0.5; do
    check_in_namespaces "nothing is left after SIGKILL at $delay s" after "$(declare -f killed_after); mount -t tmpfs none /dev/shm" \
        killed_after "$delay" "$BIN/mpi-test" soak
done

for protocol in auto put split; do
    check "shm $protocol under valgrind" silent wrapped "valgrind --quiet --error-exitcode=1" shm 2 TRYST_TEST_SMALL=1 "MPIR_CVAR_TRYST_LMT=$protocol" undefined
done
check "shm sessions under valgrind" silent wrapped "valgrind --quiet --error-exitcode=1" shm 2 sessions

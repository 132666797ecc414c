# shellcheck shell=bash disable=SC2154,SC2016
# Part of test/run: mpiexec, and programs started without it. Inner shells expand what is in single quotes.

# briefly COMMAND...
briefly() {
    timeout --kill-after=2 $((seconds / 4)) "$@"
}

# prints TEXT COMMAND...: it succeeds, with these lines in any order.
prints() {
    local output
    output=$("${@:2}" 2>&1) && [[ $(sort <<<"$output" | paste -sd ' ') == "$1" ]] && return
    echo "$output"
    return 1
}

# Input

# fed 'SOURCE' COMMAND...
fed() {
    bash -c "$1" 2>/dev/null | "${@:2}"
}
lines=TRYST_TEST_LINES=1000000
check "launcher: long input" silent fed "seq ${lines#*=}" briefly env "$lines" "$MPIEXEC" -n 2 "$BIN/mpi-test" long_input
check "launcher: endless input that is never read" silent fed yes briefly "$MPIEXEC" -n 2 sleep 0.3
check "launcher: endless input that is closed" silent fed yes briefly "$MPIEXEC" -n 2 "$BIN/mpi-test" input_closed
check "launcher: input larger than its memory" prints 300000000 fed "head -c 300000000 /dev/zero" \
    briefly prlimit --data=$((32 << 20)) "$MPIEXEC" -n 1 wc -c
check_in_namespaces "launcher: long input to another host, and back" prints "$(seq 1000000 | cksum)" fed "seq 1000000" \
    briefly "$top/test/hosts" none sh -c '"$0" -hosts host1 cat | cksum' "$MPIEXEC"
check_in_namespaces "launcher: input after its host has finished" silent fed "sleep 1; yes" \
    briefly "$top/test/hosts" none "$MPIEXEC" -hosts host1,host2 -n 1 true : -n 1 sleep 1.5

# Singletons

# alone PATH TEST...: with no launcher, and with another MPI's mpiexec on the PATH.
alone() {
    local settings
    read -ra settings <<<"$(settings_of "$1")"
    briefly env "${settings[@]}" "PATH=$BIN/foreign" "$BIN/mpi-test" "${@:2}"
}
mkdir -p "$BIN/foreign"
ln -sf /bin/false "$BIN/foreign/mpiexec"

singletons_meet() {
    (set -o pipefail && alone "$1" port_to_output | alone "$1" port_from_input)
}

# The file is read as soon as the singleton has exited.
last_words() {
    alone "$1" late_child >"$logs/words" && grep -x 'last words' "$logs/words" && rm "$logs/words"
}

# leaves_nothing STATUS TEST: the status is that, the shell around it lives, and the output closes.
leaves_nothing() {
    briefly bash -c '{ "$0" "$1"; echo "status $?"; } 2>&1 | cat' "$BIN/mpi-test" "$2" >"$logs/status" &&
        grep -E "^status ($1)$" "$logs/status" && rm "$logs/status"
}

for path in ${LIBRARIES:+shm} $LIBRARIES tcp; do
    check "launcher: $path singletons meet" silent singletons_meet "$path"
    check "launcher: $path singleton spawns and publishes" silent alone "$path" odd_names spawn
    check "launcher: $path singleton's children are heard" last_words "$path"
done
check "launcher: singleton in two sessions" silent alone tcp names_in_two_sessions
check "launcher: singleton aborts" leaves_nothing 7 parent_aborts
check "launcher: singleton exits early" leaves_nothing 7 parent_exits
check "launcher: singleton's child aborts" leaves_nothing '[1-9][0-9]*' parent_of_aborting_child

without_own_mpiexec() {
    mkdir -p "$BIN/lone/lib"
    cp "$(ldd "$BIN/mpi-test" | awk '/libmpi\.so/ {print $3}')" "$BIN/lone/lib"
    LD_LIBRARY_PATH=$BIN/lone/lib alone tcp spawn
}
check "launcher: singleton without its mpiexec" says failing 'lone/lib/.*mpiexec.hydra did not start' without_own_mpiexec

# Wrappers

# wrapped_ranks_end 'WRAPPER': kills the proxy once the ranks have begun. They hold the lock for as long as they live.
wrapped_ranks_end() {
    briefly "$MPIEXEC" -n 2 sh -c 'echo $PPID >"$0.proxy"; flock --shared "$0" sh -c "$1 $2 outside_mpi; true"; true' \
        "$logs/wrapped" "$1" "$BIN/mpi-test" | {
        grep -q begun && kill -KILL "$(<"$logs/wrapped.proxy")" && flock --timeout 5 "$logs/wrapped" rm "$logs"/wrapped{,.proxy}
    }
}
for wrapper in env setsid "timeout 30"; do
    check "launcher: ranks behind $wrapper end with the proxy" wrapped_ranks_end "$wrapper"
done

# Spawns

check "launcher: odd arguments" silent within 30 launch tcp 1 odd_arguments
check "launcher: odd names" silent within 30 launch tcp 1 odd_names
check "launcher: some parents ignore error codes" silent within 30 launch tcp 2 some_ignore_error_codes
check "launcher: too many arguments" within 30 says succeeding 'at most 64 KiB' launch tcp 2 too_many_arguments
check "launcher: a child that does not exist" says succeeding /nonesuch within 30 ends_by_itself launch tcp 1 missing_child
check "launcher: spawns with -pmi-port" silent within 30 on tcp 1 -pmi-port "$BIN/mpi-test" spawn_again
check "launcher: spawn on a named host" silent within 30 launch tcp 1 spawn_on_named_host
for hosts in host1:2,host2:2 host1,host2,host3; do
    check_in_namespaces "launcher: spawns on $hosts" silent briefly "$top/test/hosts" none \
        env MPIR_CVAR_NEMESIS_NETMOD=tcp "$MPIEXEC" -hosts "$hosts" -n 1 "$BIN/mpi-test" spawn_again
done

# mpiexec itself

check "launcher: a rank exits before MPI_Init" within 30 ends_by_itself on tcp 1 "$BIN/mpi-test" outside_mpi : -n 1 false
check "launcher: a rank exits long before another's MPI_Init" within 30 ends_by_itself on tcp 1 \
    sh -c 'sleep 0.5; exec "$0" outside_mpi' "$BIN/mpi-test" : -n 1 false
check "launcher: fork after MPI_Finalize" silent launch tcp 2 fork_after_finalize
check "launcher: more ranks than the soft limit on descriptors" prints 64 \
    briefly prlimit --nofile=64:512 sh -c '"$0" -n 100 sh -c "ulimit -n; cat /dev/null" | uniq' "$MPIEXEC"
check "launcher: more ranks than the hard limit on descriptors" says failing 'ulimit -Hn' briefly prlimit --nofile=64 "$MPIEXEC" -n 100 true
check "launcher: no program" says failing 'executable' briefly "$MPIEXEC" -prepend-rank
check "launcher: a program on each line of a file" prints "a b" briefly "$MPIEXEC" -configfile <(printf '%s\n' "-n 1 echo a" "-n 1 echo b")
check "launcher: the longest value" says succeeding 'value=0{1020}' briefly "$MPIEXEC" -n 1 bash -c \
    'for request in "put kvsname=k key=k value=$(printf %01020d 0)" "get kvsname=k key=k" finalize; do
        echo "cmd=$request" >&"$PMI_FD" && head -n 1 <&"$PMI_FD"
    done'

# In place of srun, a script that runs the proxy here with no environment.
under_slurm() {
    printf '%s\n' '#!/bin/bash' 'until [[ $1 == *hydra_pmi_proxy* ]]; do shift; done' \
        'exec env -i SLURM_NODEID=0 SLURM_PROCID=0 "${1//\"}" "${@:2}"' >"$BIN/foreign/srun"
    chmod +x "$BIN/foreign/srun"
    briefly env MINE=passed SLURM_MINE=passed "$MPIEXEC" -launcher slurm -launcher-exec "$BIN/foreign/srun" -hosts localhost \
        /bin/sh -c 'echo "$MINE,$SLURM_MINE"'
}
check "launcher: the environment under Slurm" prints passed, under_slurm

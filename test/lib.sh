# shellcheck shell=bash
# Runs tests and counts them. Callers set BIN (the test programs) and MPIEXEC. With ONLY set, just
# the tests whose names match that regular expression run. Logs of failures stay in BIN/../logs.
passed=0 failed=0 skipped=0
seconds=${TRYST_TEST_SECONDS:-120}
logs=${TRYST_TEST_LOGS:-$BIN/../logs}
mkdir -p "$logs"
# hwloc's plugins, which libpmix brings along, load libraries that valgrind and the sanitizers find fault with.
export HWLOC_PLUGINS_PATH=/dev/null

# check NAME COMMAND...
check() {
    [[ $1 =~ ${ONLY:-} ]] || return 0
    local log=$logs/${1//[^a-zA-Z0-9]/-}.log start=$SECONDS
    if "${@:2}" >"$log" 2>&1 </dev/null; then
        passed=$((passed + 1))
        echo "ok    $1 ($((SECONDS - start)) s)"
        rm "$log"
    else
        failed=$((failed + 1))
        echo "FAIL  $1 ($((SECONDS - start)) s)"
        tail -n 15 "$log" | sed 's/^/      /'
    fi
}

# skip NAME REASON
skip() {
    [[ $1 =~ ${ONLY:-} ]] || return 0
    skipped=$((skipped + 1))
    echo "skip  $1: $2"
}

eager_max() {
    echo "MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE=$1 MPIR_CVAR_NEMESIS_SHM_EAGER_MAX_SZ=$1"
}

# settings_of PATH: how the ranks are to reach each other.
settings_of() {
    case $1 in
    shm) ;;
    *-tiny) echo "$(settings_of "${1%-tiny}") $(eager_max 64)" ;;
    tcp) echo MPIR_CVAR_NEMESIS_NETMOD=tcp ;;
    default) echo MPIR_CVAR_NOLOCAL=1 ;;
    *-mix) echo "MPIR_CVAR_NEMESIS_NETMOD=${1%-mix} MPIR_CVAR_NUM_CLIQUES=2" ;;
    *) echo "MPIR_CVAR_NEMESIS_NETMOD=$1 MPIR_CVAR_NOLOCAL=1" ;;
    esac
}

# on PATH RANKS [NAME=VALUE]... ARGUMENT...: runs mpiexec. Words in `program` go before the arguments.
program=()
on() {
    local settings ranks=$2
    read -ra settings <<<"$(settings_of "$1")"
    shift 2
    while [[ $1 == *=* ]]; do
        settings+=("$1")
        shift
    done
    timeout --kill-after=5 "$seconds" env "${settings[@]}" "$MPIEXEC" -n "$ranks" "${program[@]}" "$@"
}

# launch PATH RANKS [NAME=VALUE]... TEST...
launch() {
    local program=("$BIN/mpi-test")
    on "$@"
}

# wrapped 'COMMAND' PATH RANKS ...: as launch, with each rank under the command.
wrapped() {
    local program
    read -ra program <<<"$1"
    program+=("$BIN/mpi-test")
    on "${@:2}"
}

# A command that runs another as a user with few rights: root, too, without its capabilities.
ordinary=(prlimit --memlock=65536)
((EUID != 0)) || ordinary+=(setpriv --bounding-set=-all --inh-caps=-all)

# A job that succeeds prints nothing.
silent() {
    local output
    output=$("$@" 2>&1) && [[ -z $output ]] && return
    echo "$output"
    return 1
}

# mpi PATH RANKS [NAME=VALUE]... TEST...
mpi() {
    local name="$*"
    name=${name//"$BIN/"/}
    check "${name//MPIR_CVAR_/}" silent launch "$@"
}

# says succeeding|failing PATTERN COMMAND...
says() {
    local output outcome=succeeding
    output=$("${@:3}" 2>&1) || outcome=failing
    echo "$output"
    [[ $outcome == "$1" ]] && grep -qE "$2" <<<"$output"
}

# two_jobs SETTING ACCEPTING CONNECTING: the tests of two jobs, of which the second starts without mpiexec.
two_jobs() {
    local port=$logs/port status=0
    rm -f "$port"
    launch shm 2 "$1" "TRYST_TEST_PORT=$port" "$2" &
    until [[ -s $port ]] || ! kill -0 $! 2>/dev/null; do sleep 0.05; done
    timeout "$seconds" env "$1" "TRYST_TEST_PORT=$port" "$BIN/mpi-test" "$3" || [[ $3 == deserter ]] || status=1
    wait $! && rm "$port" && return $status
}

# check_in_namespaces NAME COMMAND...
check_in_namespaces() {
    if unshare --map-root-user --net --mount true 2>/dev/null; then
        check "$@"
    else
        skip "$1" "this user may not make namespaces"
    fi
}

# protocols PATH [NAME=VALUE]...: the tests that hold for every protocol.
protocols() {
    local protocol
    for protocol in ${PROTOCOLS:-auto get put split copy}; do
        mpi "$1" 2 "${@:2}" "MPIR_CVAR_TRYST_LMT=$protocol" sizes datatypes modes one_sided
        mpi "$1" 2 "${@:2}" "MPIR_CVAR_TRYST_LMT=$protocol" truncation cancel matched_probe freed_datatype crossing remapped read_only forked
    done
}

summary() {
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0 && passed > 0))
}

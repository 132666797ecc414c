# shellcheck shell=bash
# Runs tests and counts them. Callers set BIN (the test programs) and MPIEXEC. With ONLY set, just
# the tests whose names match that regular expression run. Logs of failures stay in BIN/../logs.
passed=0 failed=0 skipped=0
seconds=${TRYST_TEST_SECONDS:-120}
logs=${TRYST_TEST_LOGS:-$BIN/../logs}
mkdir -p "$logs"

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

# settings_of PATH: how the ranks are to reach each other.
settings_of() {
    case $1 in
    shm) ;;
    tcp) echo MPIR_CVAR_NEMESIS_NETMOD=tcp ;;
    default) echo MPIR_CVAR_NOLOCAL=1 ;;
    *-mix) echo "MPIR_CVAR_NEMESIS_NETMOD=${1%-mix} MPIR_CVAR_NUM_CLIQUES=2" ;;
    *) echo "MPIR_CVAR_NEMESIS_NETMOD=$1 MPIR_CVAR_NOLOCAL=1" ;;
    esac
}

# launch PATH RANKS [NAME=VALUE]... TEST...
launch() {
    local settings ranks=$2
    read -ra settings <<<"$(settings_of "$1")"
    shift 2
    while [[ $1 == *=* ]]; do
        settings+=("$1")
        shift
    done
    timeout --kill-after=5 "$seconds" env "${settings[@]}" "$MPIEXEC" -n "$ranks" "$BIN/mpi-test" "$@"
}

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

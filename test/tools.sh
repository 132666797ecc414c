# shellcheck shell=bash disable=SC2154
# Part of test/run: the settings, the reports and the tools.
tools=$(dirname "$MPIEXEC")

for bad in 'LMT=fast:split or copy' 'REPORT=2:1 or 0' 'BACKGROUND=auto:1 or 0' 'STUCK=soon:seconds' 'TIMEOUT=-1:seconds' 'TIMEOUT=64k:seconds'; do
    setting=MPIR_CVAR_TRYST_${bad%:*}
    check "bad ${bad%:*}" says failing "${setting%=*} is \"${setting#*=}\".*${bad#*:}" launch shm 2 "$setting" modes
done
mpi shm 2 "MPIR_CVAR_TRYST_REPORT= Off" "MPIR_CVAR_TRYST_STUCK=2 min" "MPIR_CVAR_TRYST_TIMEOUT=.5S " MPIR_CVAR_TRYST_LMT= modes
for typo in MPIR_CVAR_TRYST_LTM:LMT MPIR_CVAR_TRYST_TIME_OUT:TIMEOUT mpir_cvar_tryst_stuck:STUCK MPIR_CVAR_TRIST_REPORT:REPORT; do
    check "misspelt ${typo%:*}" says succeeding "${typo%:*} is no setting.*MPIR_CVAR_TRYST_${typo#*:}\?" launch shm 2 "${typo%:*}=1" modes
done

# says_all 'PATTERN\nPATTERN...' COMMAND...
says_all() {
    local output pattern
    output=$("${@:2}" 2>&1) || return
    echo "$output"
    while read -r pattern; do
        [[ $(grep -cE "$pattern" <<<"$output") == 1 ]] || ! echo "not once: $pattern" || return
    done <<<"$1"
}

for path in shm $LIBRARIES; do
    check "$path report" says_all 'between hosts: (nothing|UCX|libfabric)
0 to 262... bytes: eager
received by 2 of 2 ranks
put +0 +0$
get +24 +14400000$
0 fallbacks' launch "$path" 2 MPIR_CVAR_TRYST_REPORT=yes MPIR_CVAR_TRYST_LMT=get modes
    check "$path stuck" says_all 'receive of 100 bytes from rank 1, tag 42, on MPI_COMM_WORLD
send of 600000 bytes to rank 1, tag 43.*RTS sent
with rank 1: 1 rendezvous.*(fastbox has room|credits for [1-9])
rank 1 to join a collective|from rank 1, within a collective' launch "$path" 2 MPIR_CVAR_TRYST_STUCK=0.5 stuck
done

# info_holds JQ_CONDITION [NAME=VALUE]...
info_holds() {
    local json
    json=$(env "${@:2}" "$tools/tryst-info" --json) && echo "$json" && [[ $(jq "$1" <<<"$json") == true ]]
}
check "info as text" says_all 'tryst: +[0-9]
why: +[a-z]
MPIR_CVAR_TRYST_LMT: +auto +\(default\)
cross-memory attach:' "$tools/tryst-info"
check "info on settings" info_holds '.settings.MPIR_CVAR_TRYST_STUCK == {value: "5", source: "environment"} and .settings.UCX_X.value == "\"\\\n"' \
    MPIR_CVAR_TRYST_STUCK=5 UCX_X=$'"\\\n'
check "info on a bad setting" says failing 'fast.*split or copy' env MPIR_CVAR_TRYST_LMT=fast "$tools/tryst-info"
check "info on a bad argument" says failing 'unknown argument "--jsn"' "$tools/tryst-info" --jsn
check "info on too few descriptors" says succeeding 'remedy: +Raise .ulimit -n' prlimit --nofile=100 "$tools/tryst-info"
check "info with neither library" info_holds '.default.netmod == "tcp" and ([.libraries[].problem | length] | min > 0)' UCX_TLS=nonesuch FI_PROVIDER=nonesuch
if [[ $LIBRARIES == "ucx ofi" ]]; then
    PREFERRED=$preferred check "info picks as a job does" info_holds '.default.netmod == env.PREFERRED and .libraries.ucx.usable and (.libraries.ucx.devices | index("tcp/lo"))'
    check "info without libfabric" info_holds '.default.netmod == "ucx" and .settings.UCX_TCP_TX_SEG_SIZE.source == "Tryst"' FI_PROVIDER=nonesuch
fi

check "bench, every case" says_all '^case,bytes,microseconds
^latency,65536,[0-9]
^alltoall,100,' on shm 3 "$tools/tryst-bench" --csv 'Latency:1,64 KiB' fresh:100 rate:8 bandwidth:300k exchange:7 vector8:80 vector256:1k vector16k:32K \
    put:9 get:300k allreduce:80k alltoall:100
for bad in 'latency:1x|whole number' 'latency:|whole number' 'latency:4g|whole number' 'allreduce:7|multiple' 'speed|no such case'; do
    check "bench refuses ${bad%|*}" says failing "${bad#*|}" on shm 2 "$tools/tryst-bench" "${bad%|*}"
done

# Prints the leads from three rounds of one case and one of another, then their chart as text.
charted() (
    cd "$logs" || exit
    printf '%s\n' header Tryst,put,8,{1,9,2} Peer,put,8,{6,7,1} {Tryst,Peer},get,2048,5 |
        awk -F, -v "names=Tryst Peer" -f "$top/maint/leads.awk" | tee leads.txt &&
        sed 's/^set terminal.*/set terminal dumb/; /^set output/d' "$top/maint/chart.gnuplot" | gnuplot -e "peers = 1" - | sed 's/^/chart /' &&
        rm leads.txt
)
check "bench's leads and chart" says_all '"put 8 B" +3.00
"get 2 KiB" +1.00
"geometric mean" +1.73
^chart .*Peer' charted

check "the page of settings is up to date" diff "$top/docs/settings.md" <("$top/maint/settings-page")

# From the times that maint/bench took: each peer's median divided by Tryst's, and their geometric means.
function size(bytes) {
    return bytes % 1048576 == 0 ? bytes / 1048576 " MiB" : bytes % 1024 == 0 ? bytes / 1024 " KiB" : bytes " B"
}

function median(mpi, row,    n) {
    n = count[mpi, row]
    return (times[mpi, row, int((n + 1) / 2)] + times[mpi, row, int(n / 2) + 1]) / 2
}

NR > 1 {
    row = $2 " " size($3)
    if (!(row in known)) known[rows[++row_count] = row]
    for (i = ++count[$1, row]; i > 1 && times[$1, row, i - 1] > $4 + 0; i--)
        times[$1, row, i] = times[$1, row, i - 1]
    times[$1, row, i] = $4 + 0
}

END {
    mpi_count = split(names, mpis, " ")
    printf "%-22s", "lead"
    for (m = 2; m <= mpi_count; m++) printf " %12s", mpis[m]
    for (r = 1; r <= row_count + 1; r++) {
        printf "\n%-22s", "\"" (r > row_count ? "geometric mean" : rows[r]) "\""
        for (m = 2; m <= mpi_count; m++) {
            lead = r > row_count ? exp(logs[m] / row_count) : median(mpis[m], rows[r]) / median(mpis[1], rows[r])
            logs[m] += log(lead)
            printf " %12.2f", lead
        }
    }
    print ""
}

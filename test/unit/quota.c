/* CPU quotas of both versions of cgroups, in a made-up tree. */
#include "progress/quota.h"
#include "../check.h"

#include <sys/stat.h>
#include <unistd.h>

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && !fclose(file));
}

static bool is_below(unsigned cores, const char *membership)
{
    write_file("membership", membership);
    return tryst_quota_is_below(cores, "membership", ".");
}

/* Takes a folder to write in. */
int main(int argc, char **argv)
{
    CHECK(argc == 2 && !chdir(argv[1]));
    const char *const folders[] = {"job", "job/step", "free", "cpu", "cpu/job", "cpu/job/step"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        mkdir(folders[i], 0700);
    write_file("job/cpu.max", "250000 100000\n");
    write_file("job/step/cpu.max", "max 100000\n");
    write_file("cpu/job/cpu.cfs_quota_us", "50000\n");
    write_file("cpu/job/cpu.cfs_period_us", "50000\n");
    write_file("cpu/job/step/cpu.cfs_quota_us", "-1\n");
    write_file("cpu/job/step/cpu.cfs_period_us", "100000\n");

    CHECK(is_below(3, "0::/job/step\n") && !is_below(2, "0::/job/step\n"));
    CHECK(!is_below(100, "0::/free\n") && !is_below(100, "0::/\n"));
    const char *old = "3:cpuset:/\n2:cpu,cpuacct:/job/step\n0::/\n";
    CHECK(is_below(2, old) && !is_below(1, old));
    CHECK(!is_below(100, "3:cpuset:/job\n") && !is_below(100, "nonsense\n"));
    CHECK(!tryst_quota_is_below(100, "missing", "."));
    return 0;
}

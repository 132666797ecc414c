#include "quota.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Adds the file's first line, if there is such a file. */
static void append_file(char *text, size_t room, const char *folder, const char *name)
{
    char path[PATH_MAX] = "", line[64];
    tryst_append(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file))
        tryst_append(text, room, "%s", line);
    fclose(file);
}

/* Version 2 has the quota and the period in one file, and version 1 in two. */
static bool limits_to_below(unsigned cores, const char *folder)
{
    char numbers[128] = "", *period;
    append_file(numbers, sizeof numbers, folder, "cpu.max");
    append_file(numbers, sizeof numbers, folder, "cpu.cfs_quota_us");
    append_file(numbers, sizeof numbers, folder, "cpu.cfs_period_us");
    long quota = strtol(numbers, &period, 10); /* "max" or -1 for none */
    return quota > 0 && quota < cores * strtol(period, nullptr, 10);
}

/* A line is "ID:CONTROLLERS:GROUP". A container sees its own group at the top. */
static bool line_limits_to_below(unsigned cores, char *line, const char *root)
{
    char folder[PATH_MAX] = "";
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
    if (!group || (*controllers && !tryst_list_holds(controllers, "cpu")))
        return false;
    tryst_append(folder, sizeof folder, "%s%s%s/", root, *controllers ? "/cpu" : "", group);
    for (char *slash; (slash = strrchr(folder + strlen(root), '/'));) {
        *slash = '\0';
        if (limits_to_below(cores, folder))
            return true;
    }
    return false;
}

bool tryst_quota_is_below(unsigned cores, const char *membership, const char *root)
{
    char line[1024];
    bool below = false;
    FILE *file = fopen(membership, "re");
    if (!file)
        return false;
    while (!below && fgets(line, sizeof line, file))
        below = line_limits_to_below(cores, line, root);
    fclose(file);
    return below;
}

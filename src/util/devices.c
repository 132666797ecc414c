#include "devices.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#define CLASSES "/sys/class/"

static bool file_has(const char *path, const char *word)
{
    char text[64];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(text, sizeof text, file) && strstr(text, word);
    fclose(file);
    return found;
}

bool tryst_port_is_ethernet(const char *port)
{
    char path[256];
    int length = (int) strcspn(port, ":");
    snprintf(path, sizeof path, CLASSES "infiniband/%.*s/ports/%s/link_layer", length, port,
             port[length] ? port + length + 1 : "1");
    return file_has(path, "Ethernet");
}

bool tryst_find_active_device(char *name, size_t room)
{
    glob_t paths = {};
    bool found = false;
    glob(CLASSES "{infiniband/*/ports/*/state,cxi/cxi*}", GLOB_BRACE, nullptr, &paths);
    for (size_t i = 0; i < paths.gl_pathc && !found; i++) {
        const char *path = paths.gl_pathv[i], *device = strchr(path + strlen(CLASSES), '/') + 1;
        found = !strchr(device, '/') || file_has(path, ": ACTIVE");
        snprintf(name, room, "%.*s", (int) strcspn(device, "/"), device);
    }
    globfree(&paths);
    return found;
}

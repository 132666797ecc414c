#include "library.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>

/* UCX, and libraries that libfabric links, take over the application's signals as they load. */
static void *open_keeping_signals(const char *path)
{
    static const int taken[] = {SIGHUP, SIGINT, SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGTERM};
    struct sigaction actions[TRYST_COUNT_OF(taken)];
    for (size_t i = 0; i < TRYST_COUNT_OF(taken); i++)
        sigaction(taken[i], nullptr, &actions[i]);
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!getenv("UCX_HANDLE_ERRORS")) /* unless the user asks for that */
        for (size_t i = 0; i < TRYST_COUNT_OF(taken); i++)
            sigaction(taken[i], &actions[i], nullptr);
    return library;
}

bool tryst_library_load(const char *path, const struct tryst_symbol *symbols, size_t count,
                        struct tryst_survey *survey)
{
    void *library = open_keeping_signals(path);
    struct link_map *loaded;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded))
        return tryst_fail("%s. Install it, or add its folder to LD_LIBRARY_PATH", dlerror());
    tryst_append(survey->file, sizeof survey->file, "%s", loaded->l_name);
    for (size_t i = 0; i < count; i++) {
        void *function =
            dlsym(RTLD_DEFAULT, symbols[i].name); /* as if linked: tools may interpose */
        if (!function)
            return tryst_fail("%s lacks %s. Install a newer version", path, symbols[i].name);
        memcpy(symbols[i].pointer, &function, sizeof function);
    }
    return true;
}

#include "environment.h"

#include <stdlib.h>

#include "tryst/util.h"

enum { SUGGESTED_MAX = 8 };

static const char *suggested[SUGGESTED_MAX];
static size_t count;

void tryst_environment_suggest(const char *name, const char *value)
{
    TRYST_ASSERT(count < SUGGESTED_MAX);
    if (!getenv(name) && !setenv(name, value, 0))
        suggested[count++] = name;
}

void tryst_environment_restore(void)
{
    while (count)
        unsetenv(suggested[--count]);
}

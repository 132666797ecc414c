#include "environment.h"

#include <stdlib.h>

#include "tryst/util.h"

static const char *suggested[8];
static size_t count;

void tryst_environment_suggest(const char *name, const char *value)
{
    TRYST_ASSERT(count < TRYST_COUNT_OF(suggested));
    if (!getenv(name) && !setenv(name, value, 0))
        suggested[count++] = name;
}

void tryst_environment_restore(void)
{
    while (count)
        unsetenv(suggested[--count]);
}

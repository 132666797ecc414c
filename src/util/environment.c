#include "environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tryst/util.h"

enum { SUGGESTED_MAX = 8 };

static struct tryst_suggestion suggested[SUGGESTED_MAX + 1];

void tryst_environment_suggest(const char *name, const char *value)
{
    if (getenv(name) || setenv(name, value, 0))
        return;
    struct tryst_suggestion *entry = suggested;
    while (entry->name && strcmp(entry->name, name) != 0)
        entry++;
    TRYST_ASSERT(entry < suggested + SUGGESTED_MAX);
    *entry = (struct tryst_suggestion){.name = name, .is_set = true};
    snprintf(entry->value, sizeof entry->value, "%s", value);
}

void tryst_environment_restore(void)
{
    for (struct tryst_suggestion *entry = suggested; entry->name; entry++) {
        if (entry->is_set)
            unsetenv(entry->name);
        entry->is_set = false;
    }
}

const struct tryst_suggestion *tryst_environment_suggestions(void)
{
    return suggested;
}

#include "check.h"

#include <unistd.h>

char check_context[256];

void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s [%s]\n", file, line, condition, check_context);
    _exit(EXIT_FAILURE);
}

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tryst/util.h"

static char last_error[512];
void (*tryst_end_job)(void);

bool tryst_fail(const char *format, ...)
{
    char text[sizeof last_error]; /* the arguments may quote the last error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, sizeof text);
    return false;
}

const char *tryst_error(void)
{
    return last_error;
}

void tryst_fatal(const char *format, ...)
{
    char text[2 * sizeof last_error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "Tryst: %s\n", text);
    fflush(nullptr);
    if (tryst_end_job)
        tryst_end_job();
    _exit(EXIT_FAILURE); /* an exit handler might call MPI_Finalize */
}

#include <stdarg.h>
#include <stdio.h>

#include "tryst/support.h"

void tryst_append(char *text, size_t room, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, room - used, format, arguments);
    va_end(arguments);
}

void tryst_list_add(char *list, size_t room, const char *item)
{
    if (!tryst_list_holds(list, item))
        tryst_append(list, room, "%s%s", *list ? "," : "", item);
}

bool tryst_list_holds(const char *list, const char *item)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(item) && !strncmp(list, item, length))
            return true;
    }
    return false;
}

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "tryst/util.h"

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

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char) *text))
        text++;
    return text;
}

bool tryst_is_word(const char *text, const char *word)
{
    text = skip_spaces(text);
    return !strncasecmp(text, word, strlen(word)) && !*skip_spaces(text + strlen(word));
}

bool tryst_read_size(const char *text, size_t *size)
{
    static const char *const units[][3] = {
        {"", "b", "bytes"}, {"k", "kb", "kib"}, {"m", "mb", "mib"}, {"g", "gb", "gib"}};
    char *end;
    if (!isdigit((unsigned char) *skip_spaces(text)))
        return false;
    unsigned long long number = strtoull(text, &end, 10);
    for (size_t power = 0; power < TRYST_COUNT_OF(units); power++)
        for (size_t i = 0; i < TRYST_COUNT_OF(*units); i++)
            if (tryst_is_word(end, units[power][i]))
                return !ckd_mul(size, number, (size_t) 1 << 10 * power);
    return false;
}

/* FNV-1a. */
uint64_t tryst_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char) *text) * UINT64_C(0x100000001b3);
    return hash;
}

int tryst_compare_keys(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *) a, right = *(const uint64_t *) b;
    return (left > right) - (left < right);
}

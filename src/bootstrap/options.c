#include "options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { BACKGROUND, LMT, REPORT, STUCK, TIMEOUT, UNATTACHED, OPTIONS, NAME_MAX_LENGTH = 63 };

static const char *const names[] = {
    [BACKGROUND] = TRYST_OPTION_PREFIX "BACKGROUND",
    [LMT] = TRYST_OPTION_PREFIX "LMT",
    [REPORT] = TRYST_OPTION_PREFIX "REPORT",
    [STUCK] = TRYST_OPTION_PREFIX "STUCK",
    [TIMEOUT] = TRYST_OPTION_PREFIX "TIMEOUT",
    [UNATTACHED] = TRYST_OPTION_PREFIX "UNATTACHED",
};

static bool read_protocol(const char *text, enum tryst_protocol_id *protocol)
{
    for (enum tryst_protocol_id id = TRYST_AUTO; id <= TRYST_COPY; id++)
        if (tryst_is_word(text, tryst_protocol_name(id))) {
            *protocol = id;
            return true;
        }
    return false;
}

static bool read_switch(const char *text, bool *on)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    for (size_t i = 0; i < TRYST_COUNT_OF(words); i++)
        if (tryst_is_word(text, words[i])) {
            *on = i % 2;
            return true;
        }
    return false;
}

/* By hand, since strtod follows the program's locale. */
static bool read_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        double size;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    const char *end = text + strspn(text, " \t\r\n");
    double number = 0, scale = 1;
    unsigned digits = 0;
    for (; isdigit((unsigned char) *end); end++, digits++)
        number = 10 * number + (*end - '0');
    for (end += *end == '.'; isdigit((unsigned char) *end); end++, digits++)
        number += (*end - '0') * (scale /= 10);
    for (size_t i = 0; digits && number < 1e6 && i < TRYST_COUNT_OF(units); i++)
        if (tryst_is_word(end, units[i].name)) {
            *nanoseconds = (uint64_t) (number * units[i].size);
            return true;
        }
    return false;
}

bool tryst_options_set(struct tryst_options *options, const char *name, const char *value)
{
    const char *valid = "seconds, as in 30, 0.5 or 2m, or 0 for never";
    bool good;
    if (!strcmp(name, names[LMT])) {
        good = read_protocol(value, &options->protocol);
        valid = "auto, get, put, split or copy";
    } else if (strcmp(name, names[STUCK]) != 0 && strcmp(name, names[TIMEOUT]) != 0) {
        good = read_switch(value, !strcmp(name, names[BACKGROUND]) ? &options->background
                                  : !strcmp(name, names[REPORT])   ? &options->report
                                                                   : &options->unattached);
        valid = "1 or 0 (or yes, no, on, off, true, false)";
    } else {
        good = read_duration(value, strcmp(name, names[STUCK]) ? &options->timeout
                                                               : &options->stuck_after);
    }
    return good || tryst_is_word(value, "") ||
           tryst_fail("%s is \"%s\". Use %s", name, value, valid);
}

/* Letters to add, drop or change, whatever their case. */
static size_t distance(const char *typed, size_t length, const char *name)
{
    size_t row[NAME_MAX_LENGTH + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (toupper((unsigned char) typed[i - 1]) != *name);
            diagonal = row[i];
            row[i] = tryst_min(changed, tryst_min(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

void tryst_options_warn_of_misspellings(void)
{
    for (char **entry = environ; *entry; entry++) {
        size_t length = tryst_min(strcspn(*entry, "="), NAME_MAX_LENGTH), nearest = 0;
        for (size_t i = 1; i < OPTIONS; i++)
            if (distance(*entry, length, names[i]) < distance(*entry, length, names[nearest]))
                nearest = i;
        const char *name = names[nearest];
        bool exact = length == strlen(name) && !strncmp(*entry, name, length);
        if (!exact && (!strncasecmp(*entry, TRYST_OPTION_PREFIX, strlen(TRYST_OPTION_PREFIX)) ||
                       distance(*entry, length, name) <= 2))
            fprintf(stderr, "Tryst: %.*s is no setting, and is ignored. Did you mean %s?\n",
                    (int) length, *entry, name);
    }
}

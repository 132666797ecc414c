#include "output.h"

#include <unistd.h>

#include "tryst/util.h"

enum { DEPTH_MAX = 8, VALUE_COLUMN = 22, LINE_VALUE_COLUMN = 40 };

static FILE *out;
static bool as_json;
static int depth;
static struct level {
    enum { MEMBERS, LIST, LINE } kind;
    bool filled;
} levels[DEPTH_MAX];

static void print_json_string(const char *text)
{
    fputc('"', out);
    for (; *text; text++)
        if (*text == '"' || *text == '\\' || (unsigned char) *text < ' ')
            fprintf(out, "\\u%04x", (unsigned) *text);
        else
            fputc(*text, out);
    fputc('"', out);
}

static void begin_member(const char *name, int value_column)
{
    struct level *level = &levels[depth];
    if (as_json) {
        fprintf(out, "%s\n%*s", level->filled ? "," : "", 2 * depth + 2, "");
        if (name) {
            print_json_string(name);
            fputs(": ", out);
        }
    } else if (level->kind == MEMBERS) {
        fputs(depth || level->filled ? "\n" : "", out);
        fputs(!depth && level->filled ? "\n" : "", out);
        int width = fprintf(out, "%*s%s:", 2 * depth, "", name);
        if (value_column)
            fprintf(out, "%*s", width < value_column ? value_column - width : 1, "");
    } else if (level->filled) {
        fputs(level->kind == LIST ? ", " : "  ", out);
    }
    level->filled = true;
}

static void open_level(const char *name, struct level level, int value_column)
{
    begin_member(name, value_column);
    if (as_json)
        fputc(level.kind == LIST ? '[' : '{', out);
    levels[++depth] = level;
}

void output_open(const char *name, bool list)
{
    open_level(name, (struct level){.kind = list ? LIST : MEMBERS}, list ? VALUE_COLUMN : 0);
}

void output_open_line(const char *name)
{
    open_level(name, (struct level){.kind = LINE}, LINE_VALUE_COLUMN);
}

void output_close(void)
{
    if (as_json)
        fprintf(out, "\n%*s%c", 2 * depth, "", levels[depth].kind == LIST ? ']' : '}');
    depth--;
}

void output_text(const char *name, const char *value)
{
    bool aside = levels[depth].kind == LINE && levels[depth].filled;
    begin_member(name, VALUE_COLUMN);
    if (as_json)
        print_json_string(value);
    else
        fprintf(out, aside ? "(%s)" : "%s", *value ? value : "-");
}

void output_flag(const char *name, bool value)
{
    begin_member(name, VALUE_COLUMN);
    fputs(as_json ? value ? "true" : "false" : value ? "yes" : "no", out);
}

void output_begin(bool json)
{
    as_json = json;
    int own = dup(STDOUT_FILENO);
    out = own < 0 ? nullptr : fdopen(own, "w");
    if (!out)
        tryst_fatal("cannot write to standard output. Open it, or raise `ulimit -n`.");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (as_json)
        fputc('{', out);
}

bool output_end(void)
{
    output_close();
    fputc('\n', out);
    return !fclose(out);
}

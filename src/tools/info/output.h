/* Prints one tree of named values, indented for people or as JSON. */
#ifndef TRYST_OUTPUT_H
#define TRYST_OUTPUT_H

#include <stdio.h>

/* Standard output is ours alone from here on: what the libraries log there goes to standard error.
 */
void output_begin(bool json);
/* Returns whether all was written. */
bool output_end(void);

/* Members of a list have no names. For people, a list is one line. */
void output_open(const char *name, bool list);
/* Named members, of which people are shown just the values, on one line. */
void output_open_line(const char *name);
void output_close(void);
void output_text(const char *name, const char *value);
void output_flag(const char *name, bool value);

#endif

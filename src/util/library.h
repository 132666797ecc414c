/* Loads a network library when it is first needed: a job on one node never pays for that. */
#ifndef TRYST_LIBRARY_H
#define TRYST_LIBRARY_H

#include "tryst/fabric.h"

struct tryst_symbol {
    const char *name;
    void *pointer; /* to the function pointer that receives it */
};

/* For a list of functions, declares and fills a table `struct { LIST(TRYST_FUNCTION) } api`. */
#define TRYST_FUNCTION(name) typeof(name) *name; // NOLINT(bugprone-macro-parentheses)

/* The library stays loaded. False with tryst_error(). */
bool tryst_library_load(const char *path, const struct tryst_symbol *symbols, size_t count,
                        struct tryst_survey *survey);

#endif

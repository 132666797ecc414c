/* What Tryst needs of a machine, each tried for real where that can be done. */
#ifndef TRYST_CHECKS_H
#define TRYST_CHECKS_H

struct verdict {
    char found[160];
    const char *remedy; /* NULL if all is well */
};

/* Ends with an empty one. */
extern const struct check {
    const char *name;
    struct verdict (*run)(void);
} checks[];

#endif

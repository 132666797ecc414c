/* Settings that a library takes from the environment alone. They stand there only while it starts,
 * so that they reach neither its other users in the process, nor children. */
#ifndef TRYST_ENVIRONMENT_H
#define TRYST_ENVIRONMENT_H

struct tryst_suggestion {
    const char *name;
    char value[32];
    bool is_set;
};

/* The user's own value stays. The name must last. */
void tryst_environment_suggest(const char *name, const char *value);
void tryst_environment_restore(void);
/* All that were taken up so far. The last has no name. */
const struct tryst_suggestion *tryst_environment_suggestions(void);

#endif

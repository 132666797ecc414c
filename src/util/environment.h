/* Settings that a library takes from the environment alone. They stand there only while it starts,
 * so that they reach neither its other users in the process, nor children. */
#ifndef TRYST_ENVIRONMENT_H
#define TRYST_ENVIRONMENT_H

/* The user's own value stays. The name must last. */
void tryst_environment_suggest(const char *name, const char *value);
void tryst_environment_restore(void);

#endif

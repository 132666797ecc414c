/* A window of each flavor, full of zeros. */
#ifndef TRYST_TEST_WINDOWS_H
#define TRYST_TEST_WINDOWS_H

#include "harness.h"

enum flavor { ALLOCATED, CREATED, DYNAMIC, FLAVORS };

struct window {
    enum flavor flavor;
    MPI_Win handle;
    char *base;
    MPI_Aint starts[8]; /* the displacement of each rank's first byte */
};

struct window window_open(enum flavor flavor, size_t size);
void window_close(struct window *window);

#endif

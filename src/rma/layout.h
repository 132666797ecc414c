/* Where each rank's part of a window lies in the memory that a node shares. */
#ifndef TRYST_RMA_LAYOUT_H
#define TRYST_RMA_LAYOUT_H

#include "tryst/util.h"

#define TRYST_NO_OFFSET SIZE_MAX

struct tryst_window_part {
    size_t size, alignment;
    size_t may_pad; /* the parts follow each other closely unless all allow gaps */
    size_t offset;  /* TRYST_NO_OFFSET if it is empty, and not the first */
};

/* Sets the offsets, and returns the whole. Its size is SIZE_MAX if the sum overflows. */
struct tryst_window_part tryst_window_lay_out(struct tryst_window_part *parts, size_t count);

#endif

/* Reads and writes cookies. */
#ifndef TRYST_COOKIE_H
#define TRYST_COOKIE_H

#include "tryst/lmt.h"
#include "tryst/wire.h"

/* Two regions, a latch and the data, must fit in one cookie. */
constexpr size_t TRYST_KEY_MAX = TRYST_COOKIE_MAX / 2 - TRYST_LINE;

struct tryst_cookie {
    struct tryst_wire_trailer trailer;
    const char *body;
    size_t body_size;
};

struct tryst_cookie_writer {
    size_t size;
    char bytes[TRYST_COOKIE_MAX];
};

bool tryst_cookie_parse(struct tryst_cookie *cookie, const void *bytes, size_t size);
/* Takes the first region off the body. False if the body holds no whole one. */
bool tryst_cookie_take_region(struct tryst_cookie *cookie, struct tryst_wire_region *region,
                              const void **key);

bool tryst_cookie_has_room(const struct tryst_cookie_writer *writer, size_t key_size);
void tryst_cookie_add_region(struct tryst_cookie_writer *writer, size_t offset, size_t size,
                             const struct tryst_region *region);
void tryst_cookie_end(struct tryst_cookie_writer *writer, struct tryst_wire_trailer trailer);

#endif

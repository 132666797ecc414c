/* The format of cookies: a body, then a trailer. With the trailer last, the data of the copy
 * protocol starts where the transport aligned it. */
#ifndef TRYST_COOKIE_H
#define TRYST_COOKIE_H

#include "tryst/lmt.h"

/* Two windows, a latch and the data, must fit in one cookie. */
#define TRYST_KEY_MAX (TRYST_COOKIE_MAX / 2 - TRYST_LINE)

enum tryst_cookie_kind {
    TRYST_COOKIE_RTS,     /* value: the message's size; body: windows */
    TRYST_COOKIE_CTS,     /* value: the size to move; body: windows */
    TRYST_COOKIE_OFFER,   /* body: more windows */
    TRYST_COOKIE_RETURN,  /* value: windows that end by this offset are done with */
    TRYST_COOKIE_CLAIM,   /* this side has begun its share of a split */
    TRYST_COOKIE_TROUBLE, /* the sender cannot go on, and asks for copy */
    TRYST_COOKIE_DATA,    /* value: an offset; body: the data there */
};

/* How one side's data lies in memory. */
enum tryst_shape {
    TRYST_CONTIGUOUS,
    TRYST_SEGMENTED, /* in blocks worth a get or put each */
    TRYST_FINE,      /* in smaller ones, so it must be packed */
    TRYST_OPAQUE     /* out of reach of get and put */
};

enum tryst_cookie_flag {
    TRYST_COOKIE_LATCH = 1,     /* the first window is a split's latch, and no part of the data */
    TRYST_COOKIE_PAST_CACHE = 2 /* in a CTS for copy: write past the cache */
};

struct tryst_trailer {
    uint64_t value;
    uint8_t kind;
    uint8_t protocol; /* CTS */
    uint8_t shape;    /* RTS */
    uint8_t flags;
    uint32_t unused;
};

/* A part of the message that the peer may reach. In a body, its key follows it. */
struct tryst_window {
    uint64_t offset; /* in the message */
    uint64_t size;
    uint64_t address;
    uint64_t key_size;
};

struct tryst_cookie {
    struct tryst_trailer trailer;
    const char *body;
    size_t body_size;
};

struct tryst_cookie_writer {
    size_t size;
    char bytes[TRYST_COOKIE_MAX];
};

bool tryst_cookie_parse(struct tryst_cookie *cookie, const void *bytes, size_t size);
/* Takes the first window off the body. False if the body holds no whole one. */
bool tryst_cookie_take_window(struct tryst_cookie *cookie, struct tryst_window *window,
                              const void **key);

bool tryst_cookie_has_room(const struct tryst_cookie_writer *writer, size_t key_size);
void tryst_cookie_add_window(struct tryst_cookie_writer *writer, size_t offset, size_t size,
                             const struct tryst_region *region);
void tryst_cookie_end(struct tryst_cookie_writer *writer, struct tryst_trailer trailer);

#endif

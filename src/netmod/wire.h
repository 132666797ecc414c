/* What travels between hosts, in the byte order that they share. */
#ifndef TRYST_WIRE_H
#define TRYST_WIRE_H

#include <stdint.h>

enum { TRYST_WIRE_VERSION = 2, TRYST_WIRE_ADDRESSES = 7 };

/* Where a process's directory listens, on the interfaces that its library uses. */
struct tryst_wire_place {
    uint16_t port, count;
    uint32_t addresses[TRYST_WIRE_ADDRESSES]; /* IPv4, in network order */
};

/* How to reach a process. The library's own address follows. */
struct tryst_wire_address {
    uint64_t key;
    uint64_t job; /* the same for the ranks of one */
    uint32_t frame_max;
    uint32_t version;
    struct tryst_wire_place place;
};

enum tryst_frame_kind {
    TRYST_FRAME_HELLO,   /* the first of a channel: a tryst_wire_hello */
    TRYST_FRAME_RECORDS, /* records, each aligned to 8 bytes */
    TRYST_FRAME_CREDITS, /* nothing but its header */
    TRYST_FRAME_BYE      /* the last of a channel */
};

/* A channel is one direction of one link. Fabrics may reorder frames, so they are numbered. */
struct tryst_wire_frame {
    uint64_t key; /* the receiver's */
    uint64_t channel;
    uint32_t number;
    uint32_t credits : 28; /* returned */
    uint32_t kind : 4;
};

/* The sender's identity follows, then its address. */
struct tryst_wire_hello {
    uint64_t answers; /* the receiver's channel, if the sender has heard from it; else 0 */
    uint64_t identity_size;
};

/* The data follows, then the header. */
struct tryst_wire_record {
    uint32_t data_size;
    uint16_t header_size;
    uint16_t kind;
};

#endif

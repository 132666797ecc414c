/* All that Tryst sends to another process, in the byte order that they share. ch3's packets travel
 * inside records. Raise the version with any change here: processes compare it before they talk. */
#ifndef TRYST_WIRE_H
#define TRYST_WIRE_H

#include <stddef.h>
#include <stdint.h>

enum { TRYST_WIRE_VERSION = 6, TRYST_WIRE_ADDRESSES = 7 };

constexpr size_t TRYST_ADDRESS_MAX = 3072;

/* Addresses */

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

/* The directory: one question and one answer on a TCP connection */

struct tryst_wire_question {
    uint64_t key;
    uint32_t library, version; /* these and the key stay in place in every version */
    uint64_t leaving_job;      /* if not 0, no question: the job with this number is leaving */
};

struct tryst_wire_answer {
    uint32_t found;
    uint32_t size;
    char bytes[sizeof(struct tryst_wire_address) + TRYST_ADDRESS_MAX]; /* or else why not */
};

/* Frames */

enum tryst_frame_kind {
    TRYST_FRAME_CONNECT, /* the first of a link: a tryst_wire_connect */
    TRYST_FRAME_RECORDS, /* records, each aligned to 8 bytes */
    TRYST_FRAME_CREDITS, /* nothing but its header */
    TRYST_FRAME_BYE      /* the last of a link */
};

/* Each side gives its direction of a link an id. Fabrics may reorder frames, so they are numbered.
 */
struct tryst_wire_frame {
    uint64_t key; /* the receiver's */
    uint64_t link_id;
    uint32_t number;
    uint32_t credits : 28; /* returned */
    uint32_t kind : 4;
};

/* The sender's identity follows, then its address. */
struct tryst_wire_connect {
    uint64_t answers; /* the receiver's link_id, if the sender has heard from it; else 0 */
    uint64_t identity_size;
};

/* A rank of a process group, or a caller of a port if the group is empty. It ends with its text. */
struct tryst_wire_identity {
    int32_t number; /* the rank, or the port's tag */
    char group[508];
};

/* The data follows, then the header. A control record without a header refuses the link. */
struct tryst_wire_record {
    uint32_t data_size;
    uint16_t header_size;
    uint16_t kind;
};

/* Eager messages */

struct tryst_envelope {
    int32_t tag, source;
    uint32_t context;
};

/* In the context of a message whose sender waits for it to match. */
#define TRYST_SYNCHRONOUS (UINT32_C(1) << 31)

/* It ends before `size` if the record holds all the payload, and the rest would be 0. */
struct tryst_wire_message {
    struct tryst_envelope envelope;
    int32_t request; /* the sender's */
    uint64_t size;
    uint32_t ticket;   /* of an offer */
    uint16_t is_offer; /* the record's data is then only the payload's address */
    uint16_t sample;   /* if not 0, the receiver times its part and sends a receipt */
};

#define TRYST_SHORT_HEADER offsetof(struct tryst_wire_message, size)

struct tryst_wire_receipt {
    uint64_t work; /* nanoseconds */
    uint32_t sample;
    uint32_t takes_offers;
};

/* Collectives */

enum tryst_coll_verb {
    TRYST_COLL_DATA,       /* the record holds a piece */
    TRYST_COLL_SAMPLE,     /* the same, and a cell takes the time that reading it took */
    TRYST_COLL_CELL,       /* a cell of the sender's holds it; detail: its size */
    TRYST_COLL_RENDEZVOUS, /* for the rest; the record holds the cookie; detail: the sender's id */
    /* In these two, the offset says how often the call has been started. */
    TRYST_COLL_QUERY,
    TRYST_COLL_OVER /* nothing more will come */
};

/* It ends before `size` if the record holds all the data. */
struct tryst_wire_coll {
    struct tryst_envelope envelope; /* the call's number; the sender's rank and lane */
    uint32_t signature;
    uint64_t size, offset;
    uint32_t detail;
    uint8_t verb;
    uint8_t cell, reader, is_timed;
};

#define TRYST_SHORT_COLL_HEADER offsetof(struct tryst_wire_coll, size)

/* Windows */

enum tryst_rma_verb {
    /* Requests, which a target carries out in order. */
    TRYST_RMA_PUT,
    TRYST_RMA_GET,
    TRYST_RMA_ACCUMULATE, /* detail: the element */
    TRYST_RMA_FETCH,      /* the same, and the reply holds the old values */
    TRYST_RMA_LAYOUT,     /* of the next operation's data; displacement: the size of all pieces */
    TRYST_RMA_LOCK,       /* detail: whether it is exclusive */
    TRYST_RMA_FLUSH,
    TRYST_RMA_UNLOCK,
    TRYST_RMA_COMPLETE,
    TRYST_RMA_REGION, /* the reply holds a key, with its address for a displacement */
    /* These never wait. */
    TRYST_RMA_REPLY, /* to the oldest request that has none */
    TRYST_RMA_POST,
    TRYST_RMA_BARRIER /* detail: the round */
};

enum tryst_rma_flag {
    TRYST_RMA_HAS_LAYOUT = 1,
    TRYST_RMA_RENDEZVOUS = 2, /* the data is an RTS cookie; detail: the sender's request */
    TRYST_RMA_CONFIRM = 4,    /* in the last piece of a write: it counts as a flush too */
    TRYST_RMA_OUTSIDE = 8     /* in a reply: this access, or an earlier write, missed the window */
};

struct tryst_wire_rma {
    uint8_t verb, flags;
    uint8_t effect, operation; /* see src/datatype/reduction.h */
    uint32_t window;           /* the receiver's number for it */
    uint32_t source;           /* the sender's rank there */
    uint32_t detail;
    uint64_t displacement; /* in bytes */
    uint64_t offset, size; /* of this piece of the data */
};

/* Items lie `stride` apart, and their data between these bounds. Their typemap's levels follow. */
struct tryst_wire_layout {
    int64_t stride, low, high;
};

/* See src/datatype/typemap.h. Any offsets follow, and then any starts. */
struct tryst_wire_level {
    uint64_t kind, size, blocks, count, part_size;
    int64_t offset, stride;
};

/* Cookies: a body, then a trailer. With the trailer last, the data of the copy protocol starts
 * where the transport aligned it. */

enum tryst_cookie_kind {
    TRYST_COOKIE_RTS,       /* value: the message's size; body: regions */
    TRYST_COOKIE_CTS,       /* value: the size to move; body: regions */
    TRYST_COOKIE_OFFER,     /* body: more regions */
    TRYST_COOKIE_RETURN,    /* value: regions that end by this offset are done with */
    TRYST_COOKIE_CLAIM,     /* this side has begun its share of a split */
    TRYST_COOKIE_FALL_BACK, /* the sender cannot go on, and asks for copy */
    TRYST_COOKIE_DATA,      /* value: an offset; body: the data there */
};

/* How one side's data lies in memory. */
enum tryst_shape {
    TRYST_CONTIGUOUS,
    TRYST_SEGMENTED, /* in blocks worth a get or put each */
    TRYST_FINE,      /* in smaller ones, so it must be packed */
    TRYST_OPAQUE     /* out of reach of get and put */
};

enum tryst_cookie_flag {
    TRYST_COOKIE_LATCH = 1, /* the first region is a split's latch, and no part of the data */
    /* In a CTS for copy: */
    TRYST_COOKIE_PAST_CACHE = 2,          /* the sender writes into the fastbox past the cache */
    TRYST_COOKIE_RECEIVES_PAST_CACHE = 4, /* the receiver writes into its buffer that way */
    TRYST_COOKIE_IN_ONE_STEP = 8          /* the sender packs straight into the fastbox */
};

struct tryst_wire_trailer {
    uint64_t value;
    uint8_t kind;
    uint8_t protocol; /* CTS */
    uint8_t shape;    /* RTS */
    uint8_t flags;
    uint32_t unused;
};

/* A part of the message that the peer may reach. In a body, its key follows it. */
struct tryst_wire_region {
    uint64_t offset; /* in the message */
    uint64_t size;
    uint64_t address;
    uint64_t key_size;
};

enum tryst_latch_mark { TRYST_LATCH_FREE, TRYST_LATCH_CLAIMING, TRYST_LATCH_CLAIMED };

/* The peer gets and puts these. Single bytes, so that no transport can show half of a change. */
struct tryst_wire_latch {
    _Atomic uint8_t mark, taken;
};

#endif

/* The ordered stream of packets to one peer: cuts payloads into records, queues what finds no room,
 * lets a burst share frames, and reports each send once it has left. */
#ifndef TRYST_STREAM_H
#define TRYST_STREAM_H

#include "coalescing.h"
#include "tryst/buffer.h"
#include "tryst/transport.h"

/* A packet: its header, and its body. All of it must stay in place
 * until `done`, which is never called from inside tryst_stream_queue or tryst_stream_follow. */
struct tryst_send {
    STAILQ_ENTRY(tryst_send) next;
    const void *header;
    uint8_t header_size;
    uint8_t kind; /* of its first record */
    bool begun;
    bool past_cache;
    uint32_t ticket; /* of an offer */
    uint64_t *work;  /* if not NULL, the time that the copying takes is added here */
    struct tryst_buffer body;
    union {
        size_t written;    /* of the payload */
        uint64_t leaving;  /* later: the link's count to wait for */
        uint64_t patience; /* before: how long an offer may wait to be taken */
    };
    void (*done)(struct tryst_send *send, bool sent);
};

struct tryst_stream {
    struct tryst_link *link;
    struct tryst_streams *set;
    STAILQ_HEAD(, tryst_send) queued, leaving, offered;
    bool aborted, busy;
    bool offers_fail; /* the receiver could not get one */
    TAILQ_ENTRY(tryst_stream) business;
    struct tryst_burst burst;
    uint32_t next_ticket;
    uint64_t offers_wait_since; /* the receiver has read none since */
};

struct tryst_streams {
    TAILQ_HEAD(, tryst_stream) busy;
    unsigned busy_count;
    struct tryst_coalescing coalescing;
};

void tryst_streams_init(struct tryst_streams *set);
void tryst_stream_init(struct tryst_stream *stream, struct tryst_streams *set,
                       struct tryst_link *link);

/* A busy stream takes part in tryst_streams_progress. */
void tryst_stream_set_busy(struct tryst_stream *stream, bool busy);

/* Whether no packet waits to be written. */
static inline bool tryst_stream_is_clear(const struct tryst_stream *stream)
{
    return !stream->aborted && STAILQ_EMPTY(&stream->queued);
}

/* Whether a payload is best copied, into one record. */
static inline bool tryst_stream_fits_record(const struct tryst_stream *stream, size_t size)
{
    return size <= TRYST_RECORD_MIN || (size <= tryst_link_piece_size(stream->link, size) &&
                                        !tryst_link_borrows(stream->link, size));
}

/* Writes a packet that fits one record, if nothing is ahead of it and there is room. */
static inline bool tryst_stream_write(struct tryst_stream *stream, enum tryst_record_kind kind,
                                      const void *header, size_t header_size, const void *data,
                                      size_t size)
{
    struct tryst_link *link = stream->link;
    return tryst_stream_is_clear(stream) && tryst_stream_fits_record(stream, size) &&
           link->transport->write(link, kind, header, header_size, data, size);
}

static inline bool tryst_stream_has_left(const struct tryst_stream *stream)
{
    return stream->link->departed == stream->link->published;
}

/* Calls `done` when all that was written so far has left. */
void tryst_stream_follow(struct tryst_stream *stream, struct tryst_send *send);

/* Takes any packet. Unless it may wait for the next progress call, writes what it can now, and
 * returns true if the packet has left already; `done` is then not called. */
bool tryst_stream_queue(struct tryst_stream *stream, struct tryst_send *send, bool may_wait);

/* Fails every send. */
void tryst_stream_abort(struct tryst_stream *stream);
/* Writes what is queued, as far as there is room. It calls no `done`, so it needs no poll. */
void tryst_streams_write(struct tryst_streams *set);
/* Returns whether anything happened. */
bool tryst_streams_progress(struct tryst_streams *set);

static inline bool tryst_stream_is_idle(const struct tryst_stream *stream)
{
    return tryst_stream_is_clear(stream) && STAILQ_EMPTY(&stream->leaving) &&
           STAILQ_EMPTY(&stream->offered);
}

#endif

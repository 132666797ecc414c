#include "stream.h"

#include "eager_choice.h"
#include "offers.h"

void tryst_streams_init(struct tryst_streams *set)
{
    *set = (struct tryst_streams){};
    TAILQ_INIT(&set->busy);
}

void tryst_stream_init(struct tryst_stream *stream, struct tryst_streams *set,
                       struct tryst_link *link)
{
    *stream = (struct tryst_stream){.link = link, .set = set};
    STAILQ_INIT(&stream->queued);
    STAILQ_INIT(&stream->leaving);
    STAILQ_INIT(&stream->offered);
}

void tryst_stream_set_busy(struct tryst_stream *stream, bool busy)
{
    if (busy == stream->busy)
        return;
    stream->busy = busy;
    if (busy) {
        TAILQ_INSERT_TAIL(&stream->set->busy, stream, business);
        stream->set->busy_count++;
    } else {
        TAILQ_REMOVE(&stream->set->busy, stream, business);
        stream->set->busy_count--;
    }
}

void tryst_stream_follow(struct tryst_stream *stream, struct tryst_send *send)
{
    send->leaving = stream->link->published;
    STAILQ_INSERT_TAIL(&stream->leaving, send, next);
    tryst_stream_set_busy(stream, true);
}

static void fill(struct tryst_link *link, char *room, struct tryst_send *send, size_t size)
{
    size_t offset = send->written;
    if (send->work)
        *send->work += tryst_timed_pack(&send->body, offset, room, size, send->past_cache);
    else if (send->past_cache)
        tryst_buffer_pack_in_steps(&send->body, offset, room, size, true);
    else
        tryst_link_fill(link, room, &send->body, offset, size);
}

static bool write_record(struct tryst_link *link, struct tryst_send *send, size_t size)
{
    size_t header_size = send->begun ? 0 : send->header_size;
    char *room = link->transport->claim(link, header_size, size);
    if (!room)
        return false;
    if (size)
        fill(link, room, send, size);
    link->transport->publish(link, send->begun ? TRYST_RECORD_MORE : send->kind, send->header,
                             header_size, size);
    send->begun = true;
    send->written += size;
    return true;
}

/* Returns whether it wrote anything. */
static bool write_queued(struct tryst_stream *stream)
{
    bool wrote = false;
    struct tryst_send *send;
    while (!stream->aborted && (send = STAILQ_FIRST(&stream->queued))) {
        size_t total = send->body.size;
        size_t piece = tryst_link_piece_size(stream->link, total);
        if (!write_record(stream->link, send, tryst_min(piece, total - send->written)))
            break;
        wrote = true;
        if (send->written == total) {
            STAILQ_REMOVE_HEAD(&stream->queued, next);
            tryst_stream_follow(stream, send);
        }
    }
    if (wrote)
        tryst_link_flush(stream->link);
    return wrote;
}

bool tryst_stream_queue(struct tryst_stream *stream, struct tryst_send *send, bool may_wait)
{
    TRYST_ASSERT(send->done && send->header_size <= TRYST_HEADER_MAX);
    send->begun = false;
    send->written = 0;
    STAILQ_INSERT_TAIL(&stream->queued, send, next);
    tryst_stream_set_busy(stream, true);
    if (may_wait)
        return false;
    write_queued(stream);
    if (STAILQ_FIRST(&stream->leaving) != send || !tryst_stream_has_left(stream))
        return false;
    STAILQ_REMOVE_HEAD(&stream->leaving, next);
    tryst_stream_set_busy(stream, !STAILQ_EMPTY(&stream->offered));
    return true;
}

/* A callback may send again. */
static bool report_departures(struct tryst_stream *stream, uint64_t departed, bool sent)
{
    bool any = false;
    struct tryst_send *send;
    while ((send = STAILQ_FIRST(&stream->leaving)) && send->leaving <= departed) {
        STAILQ_REMOVE_HEAD(&stream->leaving, next);
        send->done(send, sent);
        any = true;
    }
    return any;
}

void tryst_stream_abort(struct tryst_stream *stream)
{
    stream->aborted = true;
    tryst_offers_void(stream);
    do {
        STAILQ_CONCAT(&stream->leaving, &stream->queued);
        STAILQ_CONCAT(&stream->leaving, &stream->offered);
    } while (report_departures(stream, UINT64_MAX, false));
    tryst_stream_set_busy(stream, false);
}

void tryst_streams_write(struct tryst_streams *set)
{
    struct tryst_stream *stream;
    TAILQ_FOREACH (stream, &set->busy, business)
        write_queued(stream);
}

bool tryst_streams_progress(struct tryst_streams *set)
{
    bool any = false;
    for (unsigned left = set->busy_count; left > 0 && set->busy_count; left--) {
        struct tryst_stream *stream = TAILQ_FIRST(&set->busy);
        any |= !STAILQ_EMPTY(&stream->offered) && tryst_offers_settle(stream);
        any |= write_queued(stream);
        any |= report_departures(stream, stream->link->departed, true);
        tryst_stream_set_busy(stream, false);
        tryst_stream_set_busy(stream, !STAILQ_EMPTY(&stream->leaving) ||
                                          !STAILQ_EMPTY(&stream->offered) ||
                                          (!stream->aborted && !STAILQ_EMPTY(&stream->queued)));
    }
    return any;
}

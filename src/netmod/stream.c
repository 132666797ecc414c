#include "stream.h"

void tryst_streams_init(struct tryst_streams *set)
{
    *set = (struct tryst_streams){.habits = tryst_habits_unknown()};
    TAILQ_INIT(&set->busy);
}

void tryst_stream_init(struct tryst_stream *stream, struct tryst_streams *set,
                       struct tryst_link *link)
{
    *stream = (struct tryst_stream){.link = link, .set = set};
    STAILQ_INIT(&stream->queued);
    STAILQ_INIT(&stream->leaving);
}

static void set_busy(struct tryst_stream *stream, bool busy)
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
    set_busy(stream, true);
}

static bool write_record(struct tryst_link *link, struct tryst_send *send, size_t size)
{
    size_t header_size = send->begun ? 0 : send->header_size;
    char *room = link->transport->claim(link, header_size, size);
    if (!room)
        return false;
    size_t of_prefix = 0;
    if (send->written < send->prefix_size) {
        of_prefix = tryst_min(size, send->prefix_size - send->written);
        memcpy(room, send->prefix + send->written, of_prefix);
    }
    if (size && !of_prefix)
        tryst_link_fill(link, room, &send->body, send->written - send->prefix_size, size);
    else if (size > of_prefix)
        tryst_buffer_pack(&send->body, send->written + of_prefix - send->prefix_size,
                          room + of_prefix, size - of_prefix);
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
    while (!stream->paused && (send = STAILQ_FIRST(&stream->queued))) {
        size_t total = send->prefix_size + send->body.size;
        size_t piece = tryst_link_piece_size(stream->link, total);
        if (!write_record(stream->link, send, tryst_min(piece, total - send->written)))
            break;
        wrote = true;
        if (send->written == total) {
            stream->paused = send->kind == TRYST_RECORD_FETCH;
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
    send->begun = false;
    send->written = 0;
    STAILQ_INSERT_TAIL(&stream->queued, send, next);
    set_busy(stream, true);
    if (may_wait)
        return false;
    write_queued(stream);
    if (STAILQ_FIRST(&stream->leaving) != send || !tryst_stream_has_left(stream))
        return false;
    STAILQ_REMOVE_HEAD(&stream->leaving, next);
    set_busy(stream, false);
    return true;
}

void tryst_stream_resume(struct tryst_stream *stream)
{
    stream->paused = false;
    set_busy(stream, true);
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
    stream->paused = true;
    do {
        STAILQ_CONCAT(&stream->leaving, &stream->queued);
    } while (report_departures(stream, UINT64_MAX, false));
    set_busy(stream, false);
}

bool tryst_streams_progress(struct tryst_streams *set)
{
    bool any = false;
    for (unsigned left = set->busy_count; left > 0 && set->busy_count; left--) {
        struct tryst_stream *stream = TAILQ_FIRST(&set->busy);
        any |= write_queued(stream);
        any |= report_departures(stream, stream->link->departed, true);
        set_busy(stream, false);
        set_busy(stream, !STAILQ_EMPTY(&stream->leaving) ||
                             (!stream->paused && !STAILQ_EMPTY(&stream->queued)));
    }
    return any;
}

#include "stuck.h"

#include "netmod/mpich/queues.h"

enum { LINES_MAX = 8 }; /* of each kind */

static void print_number(FILE *out, const char *name, int number, int wildcard)
{
    if (number == wildcard)
        fprintf(out, "any %s", name);
    else
        fprintf(out, "%s %d", name, number);
}

static void print_request(FILE *out, const MPIR_Request *request, bool sending, size_t size)
{
    const MPIDI_Message_match *match = &request->dev.match;
    const MPIR_Comm *comm = request->comm;
    bool matched = !sending && tryst_request_of((MPIR_Request *) request)->transfer;
    fprintf(out, "  %s of %zu bytes", sending ? "send" : "receive", size);
    if (!comm)
        return;
    fputs(sending ? " to " : " from ", out);
    print_number(out, "rank", matched ? request->status.MPI_SOURCE : match->parts.rank,
                 MPI_ANY_SOURCE);
    if (match->parts.context_id != (sending ? comm->context_id : comm->recvcontext_id)) {
        fputs(match->parts.tag < 0 ? ", for a partitioned request" : ", within a collective", out);
    } else {
        fputs(", ", out);
        print_number(out, "tag", matched ? request->status.MPI_TAG : match->parts.tag, MPI_ANY_TAG);
    }
    fprintf(out, ", on %s", comm->name[0] ? comm->name : "a communicator without a name");
}

static void print_posted_receives(FILE *out)
{
    size_t count = 0;
    struct tryst_match_entry *entry;
    TAILQ_FOREACH (entry, &tryst_posted.entries, order) {
        MPIR_Request *request = tryst_request_at(entry);
        MPI_Aint unit;
        if (count++ >= LINES_MAX)
            continue;
        MPIR_Datatype_get_size_macro(request->dev.datatype, unit);
        print_request(out, request, false, (size_t) (unit * request->dev.user_count));
        fputs(": no message has matched\n", out);
    }
    if (count > LINES_MAX)
        fprintf(out, "  and %zu more receives\n", count - LINES_MAX);
}

static void print_transfer(void *out, const struct tryst_transfer_state *state)
{
    print_request(out, state->owner, state->sending, state->size);
    fprintf(out, ": %s, %s\n", state->protocol, state->step);
}

static void print_peer(FILE *out, struct tryst_peer *peer)
{
    struct tryst_link *link = peer->stream.link;
    size_t transfers = tryst_lmt_show_transfers(peer->lmt, LINES_MAX, print_transfer, out);
    size_t packets = 0, bytes = 0;
    const struct tryst_send *send;
    STAILQ_FOREACH (send, &peer->stream.queued, next) {
        packets++;
        bytes += send->body.size;
    }
    if (!transfers && tryst_stream_is_idle(&peer->stream))
        return;
    fprintf(out, "  with rank %d%s: %zu rendezvous, %zu packets of %zu bytes queued; ",
            peer->vc ? peer->vc->pg_rank : 0, peer->foreign ? " of another job" : "", transfers,
            packets, bytes);
    if (link->transport->shared_memory)
        fprintf(out, "its fastbox %s\n",
                link->transport->claim(link, 0, link->record_max) ? "has room" : "is full");
    else
        fprintf(out, "credits for %zu bytes, %llu frames yet to leave\n",
                tryst_network_credits(link),
                (unsigned long long) (link->published - link->departed));
}

void tryst_stuck_print(const struct tryst_peers *peers, const struct tryst_goal *goal,
                       uint64_t waited)
{
    char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size); /* one write, so that ranks do not mix their lines */
    if (!out)
        return;
    fprintf(out, "Tryst: rank %d on %s has waited %.1f s for:\n", MPIR_Process.rank,
            MPID_nem_hostname, (double) waited / TRYST_SECOND);
    long heading = ftell(out);
    if (goal && goal->describe)
        goal->describe(goal->context, out);
    tryst_coll_describe(&peers->coll, out, LINES_MAX);
    print_posted_receives(out);
    struct tryst_peer *peer;
    LIST_FOREACH (peer, &peers->all, siblings)
        print_peer(out, peer);
    if (ftell(out) == heading)
        fputs(peers->finalizing
                  ? "  the other ranks to call MPI_Finalize\n"
                  : "  a packet: in a probe, a synchronous send, a one-sided call, or "
                    "to close a connection\n",
              out);
    fclose(out);
    fputs(text, stderr);
    tryst_free(text);
}

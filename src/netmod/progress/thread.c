#include "thread.h"

#include "loop.h"
#include "netmod/mpich/queues.h"
#include "progress/wait_policy.h"
#include "tryst/counters.h"

/* About what it costs to be woken: a peer's next request may come sooner. */
constexpr uint64_t LINGER = 10 * TRYST_MICROSECOND;
/* For a record that was being written while the fastboxes were armed. */
constexpr uint64_t SETTLE = TRYST_MICROSECOND;
constexpr uint64_t LONGEST_TURN = TRYST_MILLISECOND;
constexpr uint64_t SHORTEST_SLEEP = 20 * TRYST_MICROSECOND;
/* Of unexpected messages. Beyond it their senders wait, as they would with no thread. */
constexpr size_t INTAKE_MAX = 16 * TRYST_MIB;

static struct {
    struct tryst_peers *peers;
    struct tryst_background background;
    bool is_armed, has_served;
    uint64_t sleep_time;
    size_t intake, unexpected; /* bytes that it has added, and messages in the queue by then */
} thread;

static bool is_pending_with(const struct tryst_peer *peer)
{
    return peer->arrival.request || !LIST_EMPTY(&peer->awaiting_payload) ||
           tryst_lmt_peer_has_transfers(peer->lmt);
}

static bool is_any_pending(void)
{
    const struct tryst_peer *peer;
    if (thread.peers->streams.busy_count || tryst_posted.count || tryst_progress_hooks_due ||
        thread.peers->coll.active_count || tryst_windows_need_progress(&thread.peers->windows))
        return true;
    LIST_FOREACH (peer, &thread.peers->all, siblings)
        if (is_pending_with(peer))
            return true;
    return false;
}

/* It takes the messages that the program has received since to be of average size. */
static bool has_room_for_intake(void)
{
    if (tryst_unexpected.count < thread.unexpected)
        thread.intake = thread.intake / thread.unexpected * tryst_unexpected.count;
    thread.unexpected = tryst_unexpected.count;
    return thread.intake + thread.peers->coll.early_bytes < INTAKE_MAX;
}

/* An eager message could as well have waited for the program. */
static bool poll_and_count(void)
{
    size_t before = tryst_unexpected.count, bytes_before = tryst_counters.eager_bytes;
    unsigned long long messages_before = tryst_counters.eager_messages;
    bool any = tryst_progress_poll_for_program();
    thread.has_served |= any && tryst_counters.eager_messages == messages_before;
    if (tryst_unexpected.count > before)
        thread.intake += tryst_counters.eager_bytes - bytes_before +
                         (tryst_unexpected.count - before) * sizeof(MPIR_Request);
    return any;
}

static void disarm(void)
{
    if (thread.is_armed)
        tryst_poller_disarm(thread.peers->poller);
    thread.is_armed = false;
}

/* The time-out is for whatever rings no bell: it starts short, and grows while nothing happens. */
static struct tryst_background_turn plan_sleep(void)
{
    struct tryst_poller *poller = thread.peers->poller;
    bool is_armed = tryst_poller_may_sleep(poller);
    int network_fd = is_armed ? tryst_poller_network_fd(poller) : -1;
    bool is_restless = tryst_poller_is_restless(poller, network_fd);
    uint64_t time = is_restless ? tryst_min(thread.sleep_time, TRYST_LONGEST_RESTLESS_SLEEP)
                                : tryst_max(thread.sleep_time, TRYST_MILLISECOND);
    thread.sleep_time = tryst_min(4 * time, TRYST_LONGEST_SLEEP);
    return (struct tryst_background_turn){.outcome = TRYST_WORK_PENDING,
                                          .watched = {poller->bell.fd, network_fd},
                                          .longest_sleep = time};
}

static struct tryst_background_turn serve(void)
{
    struct tryst_poller *poller = thread.peers->poller;
    uint64_t start = tryst_now(), poll_until = start;
    bool has_worked = false;
    while (has_room_for_intake() && is_any_pending()) {
        bool any = poll_and_count();
        uint64_t now = tryst_now();
        tryst_counters.background_turns += any && !has_worked;
        has_worked |= any;
        if (tryst_lock_is_wanted(&tryst_global_lock))
            return (struct tryst_background_turn){.outcome = TRYST_PROGRAM_WAITS};
        if (now - start > LONGEST_TURN) /* MPI_Finalize may be waiting for its own lock */
            return (struct tryst_background_turn){.outcome = TRYST_WORK_PENDING,
                                                  .watched = {-1, -1},
                                                  .longest_sleep = SHORTEST_SLEEP};
        if (any) {
            disarm();
            thread.sleep_time = SHORTEST_SLEEP;
            poll_until = now + LINGER;
        } else if (now >= poll_until && !thread.is_armed) {
            /* A rank that computes must not interrupt its neighbours each time that it does. */
            tryst_doorbell_silence(&poller->bell);
            tryst_poller_arm(poller, TRYST_ARM_SOON);
            tryst_poller_may_sleep(poller); /* UCX says no at first if it has had events */
            thread.is_armed = true;
            poll_until = tryst_now() + SETTLE;
        } else if (now >= poll_until) {
            return plan_sleep();
        }
    }
    return (struct tryst_background_turn){.outcome = TRYST_NOTHING_PENDING};
}

static struct tryst_background_turn take_turn(void)
{
    disarm();
    if (tryst_progress_has_waiter())
        return (struct tryst_background_turn){.outcome = TRYST_PROGRAM_WAITS};
    if (!thread.background.has_taken_over)
        thread.sleep_time = SHORTEST_SLEEP;
    thread.has_served = false;
    struct tryst_background_turn turn = serve();
    if (!has_room_for_intake()) /* sends may be waiting for a poll */
        tryst_streams_write(&thread.peers->streams);
    turn.has_served = thread.has_served;
    return turn;
}

void tryst_progress_thread_stop(void)
{
    tryst_background_stop(&thread.background);
}

bool tryst_progress_thread_start(struct tryst_peers *peers)
{
    static bool stops_at_exit;
    struct tryst_crowd crowd = peers->poller->crowd;
    struct tryst_background_setup setup = {.lock = &tryst_global_lock,
                                           .gate = &MPIR_init_lock,
                                           .polls = &peers->poller->polls,
                                           .ranks_per_core =
                                               (crowd.ranks + crowd.cores - 1) / crowd.cores,
                                           .take_turn = take_turn,
                                           .hand_back = disarm};
    thread = (typeof(thread)){.peers = peers};
    /* A program may exit without MPI_Finalize, and the libraries then take themselves apart. */
    stops_at_exit = stops_at_exit || !atexit(tryst_progress_thread_stop);
    peers->background = &thread.background;
    return tryst_background_start(&thread.background, &setup);
}

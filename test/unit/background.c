/* The hand-over between the program's threads and the progress thread, under ThreadSanitizer. Work
 * is a count that a turn clears, and requests from a peer are bytes in a pipe. */
#include "progress/background.h"

#include <fcntl.h>
#include <unistd.h>

#include "../check.h"

enum { THREADS = 2, ROUNDS = 100 };

static struct tryst_lock lock;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static struct tryst_background background;
static _Atomic unsigned polls, served, requests_served;
static int requests[2];
/* Under the lock: */
static unsigned posted, turns_since_return, returns;

static struct tryst_background_turn take_turn(void)
{
    char request;
    CHECK(tryst_lock_is_own(&lock));
    turns_since_return++;
    tryst_background_note_poll(&background);
    served = posted;
    while (read(requests[0], &request, 1) == 1)
        requests_served++;
    return (struct tryst_background_turn){
        TRYST_WORK_PENDING, {requests[0], -1}, 100 * TRYST_SECOND, true};
}

static void hand_back(void)
{
    CHECK(tryst_lock_is_own(&lock) && turns_since_return);
    turns_since_return = 0;
    returns++;
}

/* Returns the number of the work that it leaves. */
static unsigned call(bool holds_send)
{
    tryst_lock_acquire(&lock);
    CHECK(!turns_since_return);
    unsigned work = ++posted;
    polls++;
    if (holds_send)
        tryst_background_hold_send(&background, tryst_now() + 100 * TRYST_MICROSECOND);
    else
        tryst_background_note_poll(&background);
    tryst_lock_release(&lock);
    return work;
}

static void await(const _Atomic unsigned *count, unsigned least)
{
    for (uint64_t start = tryst_now(); *count < least; usleep(50))
        CHECK(tryst_now() - start < 20 * TRYST_SECOND);
}

static void *communicate_and_compute(void *seed)
{
    uint64_t state = *(uint64_t *) seed;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t calls = draw(&state, 3000); calls; calls--)
            call(!draw(&state, 100));
        await(&served, call(draw(&state, 2)));
    }
    return nullptr;
}

int main(void)
{
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS] = {1, 2};
    tryst_lock_init(&lock);
    CHECK(!pipe2(requests, O_NONBLOCK));
    CHECK(tryst_background_start(&background, &(struct tryst_background_setup){
                                                  &lock, &gate, &polls, 1, take_turn, hand_back}));
    CONTEXT("work that the program leaves gets a turn");
    communicate_and_compute(&seeds[0]);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], nullptr, communicate_and_compute, &seeds[i]));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);

    CONTEXT("a held send gets a turn, although polls never seem to stop");
    for (int round = 0; round < ROUNDS; round++) {
        unsigned work = call(true);
        for (uint64_t start = tryst_now(); served < work; polls++)
            CHECK(tryst_now() - start < 20 * TRYST_SECOND);
    }

    CONTEXT("a request wakes the thread");
    await(&served, call(false));
    for (unsigned i = 1; i <= ROUNDS; i++) {
        CHECK(write(requests[1], "", 1) == 1);
        await(&requests_served, i);
    }

    CONTEXT("the gate keeps it out");
    pthread_mutex_lock(&gate);
    CHECK(write(requests[1], "", 1) == 1);
    usleep(20000);
    CHECK(requests_served == ROUNDS && returns >= ROUNDS);
    pthread_mutex_unlock(&gate);
    await(&requests_served, ROUNDS + 1);

    tryst_background_stop(&background);
    tryst_background_stop(&background);
    tryst_lock_destroy(&lock);
    return 0;
}

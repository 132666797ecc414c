/* Threads that take the lock in runs long enough to earn the bias, under ThreadSanitizer. */
#include "progress/lock.h"

#include <unistd.h>

#include "../check.h"
#include "tryst/counters.h"

enum { THREADS = 3, RUNS = 150, RUN_LENGTH = 3000 };

static struct tryst_lock lock;
static volatile unsigned long total;

static void *count(void *seed)
{
    uint64_t state = *(uint64_t *) seed;
    for (int run = 0; run < RUNS; run++) {
        for (int i = 0; i < RUN_LENGTH; i++) {
            tryst_lock_acquire(&lock);
            if (i % 1000 == 999) {
                tryst_lock_acquire(&lock);
                tryst_lock_share(&lock);
                tryst_lock_release(&lock);
            }
            CHECK(tryst_lock_is_own(&lock));
            total = total + 1;
            tryst_lock_release(&lock);
        }
        usleep((unsigned) draw(&state, 3000));
    }
    return nullptr;
}

int main(void)
{
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS] = {1, 2, 3};
    tryst_lock_init(&lock);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], nullptr, count, &seeds[i]));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    CHECK(total == (unsigned long) THREADS * RUNS * RUN_LENGTH);
    CHECK(tryst_counters.lock_biases > 1);
    tryst_lock_destroy(&lock);
    return 0;
}

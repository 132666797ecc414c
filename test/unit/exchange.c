/* Merging through the process manager, with a thread for each rank. */
#include <netinet/in.h>
#include <pthread.h>

#include "../check.h"
#include "bootstrap/exchange.h"
#include "bootstrap/interfaces.h"

enum { RANKS = 600, RANKS_PER_NODE = 2, NODES = RANKS / RANKS_PER_NODE, BRIDGE = 0x0A000001 };

static pthread_barrier_t all;
static struct {
    struct tryst_sightings bytes;
    unsigned barriers; /* before it was put */
} store[RANKS];
static int node_roots[NODES];
static thread_local int own;
static thread_local unsigned barriers, gets_made;

static bool put(const char *topic, const void *bytes, size_t size)
{
    CHECK(*topic && size <= sizeof store[own].bytes);
    memcpy(&store[own].bytes, bytes, size);
    store[own].barriers = barriers;
    return true;
}

static bool barrier(void)
{
    pthread_barrier_wait(&all);
    barriers++;
    return true;
}

static bool get(int rank, const char *topic, void *bytes, size_t *size)
{
    CHECK(*topic && store[rank].barriers + 1 == barriers);
    memcpy(bytes, &store[rank].bytes, *size);
    gets_made++;
    return true;
}

static void add(void *sum, const void *other)
{
    *(long *) sum += *(const long *) other;
}

/* Two nodes that are far apart in the tree have a bridge. */
static void *run_rank(void *rank)
{
    own = *(int *) rank;
    int node = own % RANKS_PER_NODE ? -1 : own / RANKS_PER_NODE;
    struct tryst_exchange exchange = {own, RANKS, NODES, node_roots, node, put, barrier, get};
    long sum = own;
    CHECK(tryst_exchange_merge(&exchange, TRYST_EACH_RANK, "sum", &sum, sizeof sum, add) &&
          tryst_exchange_share(&exchange, "sum", &sum, sizeof sum));
    CHECK(sum == (long) RANKS * (RANKS - 1) / 2 && gets_made <= 16 + 1 && barriers == 3 + 1);
    barrier();

    struct tryst_sightings seen = {
        .count = node == 40 || node == NODES - 1 ? 2 : 1,
        .list = {{htonl(0x0A010002 + (uint32_t) (node / 200 << 8 | node % 200)), (uint32_t) node},
                 {htonl(BRIDGE), (uint32_t) node}}};
    CHECK(tryst_exchange_merge(&exchange, TRYST_EACH_NODE, "seen", &seen, sizeof seen,
                               tryst_interfaces_merge));
    CHECK(own > 0 || (seen.shared.count == 1 && seen.shared.list[0] == htonl(BRIDGE)));
    return nullptr;
}

int main(void)
{
    static pthread_t threads[RANKS];
    static int ranks[RANKS];
    pthread_barrier_init(&all, nullptr, RANKS);
    for (int node = 0; node < NODES; node++)
        node_roots[node] = node * RANKS_PER_NODE;
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank] = rank;
        CHECK(!pthread_create(&threads[rank], nullptr, run_rank, &ranks[rank]));
    }
    for (int rank = 0; rank < RANKS; rank++)
        pthread_join(threads[rank], nullptr);
    return 0;
}

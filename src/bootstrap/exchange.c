#include "exchange.h"

#include <stdlib.h>

#include "tryst/util.h"

/* Member m has the children from m * CHILDREN + 1 on. */
enum { CHILDREN = 16 };

static int depth_of(long member)
{
    return member > 0 ? depth_of((member - 1) / CHILDREN) + 1 : (int) member;
}

bool tryst_exchange_merge(const struct tryst_exchange *exchange, enum tryst_contributors who,
                          const char *topic, void *value, size_t size,
                          void (*merge)(void *value, const void *other))
{
    long own = who == TRYST_EACH_NODE ? exchange->node : exchange->rank;
    long count = who == TRYST_EACH_NODE ? exchange->nodes : exchange->size;
    void *other = tryst_alloc(size);
    bool is_sound = true;
    for (int depth = depth_of(count - 1); is_sound && depth > 0; depth--) {
        is_sound =
            (depth_of(own) != depth || exchange->put(topic, value, size)) && exchange->barrier();
        if (depth_of(own) != depth - 1)
            continue;
        for (long child = own * CHILDREN + 1;
             is_sound && child <= (own + 1) * CHILDREN && child < count; child++) {
            int rank = who == TRYST_EACH_NODE ? exchange->node_roots[child] : (int) child;
            is_sound = exchange->get(rank, topic, other, &(size_t){size});
            if (is_sound)
                merge(value, other);
        }
    }
    free(other);
    return is_sound;
}

/* Rank 0 puts nothing while merging, so the topic may be the same. */
bool tryst_exchange_share(const struct tryst_exchange *exchange, const char *topic, void *value,
                          size_t size)
{
    return exchange->rank == 0 ? exchange->put(topic, value, size) && exchange->barrier()
                               : exchange->barrier() && exchange->get(0, topic, value, &size);
}

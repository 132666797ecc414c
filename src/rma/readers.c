#include "readers.h"

#include <stdlib.h>

struct tryst_read_window {
    LIST_ENTRY(tryst_read_window) siblings;
    int window;
    unsigned replies, postponed_unlocks;
};

static struct tryst_read_window *find(const struct tryst_readers *readers, int window)
{
    struct tryst_read_window *entry;
    LIST_FOREACH (entry, readers, siblings)
        if (entry->window == window)
            break;
    return entry;
}

void tryst_readers_add(struct tryst_readers *readers, int window)
{
    struct tryst_read_window *entry = find(readers, window);
    if (!entry) {
        entry = tryst_alloc_zeroed(sizeof *entry);
        entry->window = window;
        LIST_INSERT_HEAD(readers, entry, siblings);
    }
    entry->replies++;
}

unsigned tryst_readers_remove(struct tryst_readers *readers, int window)
{
    struct tryst_read_window *entry = find(readers, window);
    TRYST_ASSERT(entry && entry->replies > 0);
    if (--entry->replies)
        return 0;
    unsigned unlocks = entry->postponed_unlocks;
    LIST_REMOVE(entry, siblings);
    free(entry);
    return unlocks;
}

bool tryst_readers_postpone_unlock(struct tryst_readers *readers, int window)
{
    struct tryst_read_window *entry = find(readers, window);
    if (entry)
        entry->postponed_unlocks++;
    return entry;
}

/* All that Tryst's processes share in memory. Zeros are a valid start for each of these. Raise the
 * version with any change here: processes compare it before they attach.
 *
 * A node's segment holds a collective buffer for each rank, then a mailbox for each, then
 * the fastboxes by reader. */
#ifndef TRYST_SHM_LAYOUT_H
#define TRYST_SHM_LAYOUT_H

#include <sched.h>
#include <sys/types.h>

#include "tryst/util.h"

enum { TRYST_SHM_VERSION = 5 };

/* Processors fetch lines in pairs, and some have lines this long. */
constexpr size_t TRYST_APART = 2 * TRYST_LINE;

/* Collective buffers: see src/coll/cells.h. One rank writes each. */

enum { TRYST_COLL_CELLS = 64, TRYST_COLL_READERS_MAX = 16 };
constexpr size_t TRYST_COLL_CELL_SIZE = 32 * TRYST_KIB;

struct tryst_coll_cell {
    alignas(TRYST_APART) _Atomic bool unread[TRYST_COLL_READERS_MAX];
    uint64_t work; /* the first reader's nanoseconds, if it was asked */
    alignas(TRYST_APART) char data[TRYST_COLL_CELL_SIZE];
};

struct tryst_coll_buffer {
    alignas(4 * TRYST_KIB) struct tryst_coll_cell cells[TRYST_COLL_CELLS];
};

/* Mailboxes: see src/transport/shm/shm.c. */

/* How to reach a process, and to check that its number means the same one here. */
struct tryst_process {
    pid_t pid;
    uint64_t token, token_address;
};

struct tryst_doorbell_name {
    char path[6]; /* a zero and five digits, as Linux assigns them */
};

/* hwloc's smallest NUMA node or package, and last cache, that hold a rank's cores. */
struct tryst_domain {
    uint32_t memory, cache;
};

struct tryst_mailbox {
    struct tryst_domain domain;
    cpu_set_t cores; /* that the rank may run on */
    struct tryst_process process;
    struct tryst_doorbell_name doorbell;
    alignas(TRYST_APART) _Atomic bool asleep;
    _Atomic uint64_t announcements[]; /* a bit for each writer */
};

/* Fastboxes: see src/transport/shm/fastbox.h. */

/* Where a record's data lies. */
enum { TRYST_IN_SLOT, TRYST_IN_RING, TRYST_IN_FIRST_CELL };

struct tryst_slot {
    /* In the ring, the record's number there, from 1; else see tryst_reply_stamp. */
    alignas(TRYST_LINE) _Atomic uint32_t stamp;
    uint8_t kind : 3, place : 5;
    uint8_t header_size;
    uint16_t data_size;
    char body[TRYST_LINE - 8];
};

struct tryst_reply_slot {
    alignas(TRYST_APART) struct tryst_slot slot;
    char more_body[TRYST_LINE];
};

/* An offer's word holds its ticket, a multiple of TRYST_OFFER_STATES, plus one of these. */
enum tryst_offer_state {
    TRYST_OFFER_OPEN,
    TRYST_OFFER_TAKEN,
    TRYST_OFFER_READ,
    TRYST_OFFER_VOID, /* withdrawn, or it could not be read */
    TRYST_OFFER_STATES
};

enum { TRYST_OFFERS_MAX = 32 };

/* The ring of bulk data follows the slots, and the cells follow that. Its writer is the first to
 * hold its reply slot and its cells. */
struct tryst_fastbox {
    alignas(TRYST_APART) _Atomic uint32_t slots_read;
    _Atomic uint32_t bulk_read;
    alignas(TRYST_APART) _Atomic bool watched;
    alignas(TRYST_APART) _Atomic uint32_t offers[TRYST_OFFERS_MAX];
    struct tryst_reply_slot reply;
    alignas(TRYST_APART) struct tryst_slot slots[];
};

/* Windows: see src/rma/locks.h. A block of a pool holds one of these for each rank of the node. */

#define TRYST_LOCK_EXCLUSIVE (UINT32_C(1) << 30)
#define TRYST_LOCK_CONTENDED (UINT32_C(1) << 31)

struct tryst_window_control {
    alignas(TRYST_APART) _Atomic uint32_t epoch_lock; /* those bits, and its shared holders */
    _Atomic bool accumulating;
    alignas(TRYST_LINE) uint64_t base; /* of its part, in its own process */
};

/* What another process needs in order to map a block of a pool: see src/transport/shm/pool.h. */
struct tryst_block_name {
    int64_t segment; /* negative if there is no block */
    uint64_t segment_size, segment_alignment, offset;
};

#endif

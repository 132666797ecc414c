/* All that Tryst's processes share in memory. Zeros are a valid start for each of these. Raise the
 * version with any change here: processes compare it before they attach.
 *
 * A node's segment holds a tryst_node with a collective buffer for each rank, then a mailbox for
 * each, then the fastboxes by reader. */
#ifndef TRYST_SHM_LAYOUT_H
#define TRYST_SHM_LAYOUT_H

#include <sys/types.h>

#include "tryst/util.h"

enum { TRYST_SHM_VERSION = 4 };

/* Processors fetch lines in pairs, and some have lines this long. */
constexpr size_t TRYST_APART = 2 * TRYST_LINE;

/* Collective buffers: see src/coll/shared.h. One rank writes each. */

#define TRYST_FLAGGED_MAX 16
constexpr size_t TRYST_SHORT_DATA_MAX = 16 * TRYST_KIB;
constexpr size_t TRYST_COLL_SLOT_SIZE = 512 * TRYST_KIB;

struct tryst_coll_slot {
    alignas(TRYST_APART) _Atomic uint64_t flag; /* the owner's round, and the context */
    uint64_t signature;
    alignas(16) char short_data[TRYST_SHORT_DATA_MAX];    /* for all; starts in the flag's line */
    alignas(TRYST_LINE) char parts[TRYST_COLL_SLOT_SIZE]; /* one for each member */
    alignas(TRYST_LINE) char result[TRYST_COLL_SLOT_SIZE / 2];
};

enum tryst_coll_kind { TRYST_COLL_ALLREDUCE, TRYST_COLL_ALLTOALL, TRYST_COLL_KINDS };

enum { TRYST_COLL_SIZE_CLASSES = 12 };

struct tryst_coll_buffer {
    /* How the groups that its owner leads are to store: see src/coll/store_choice.h. */
    alignas(TRYST_APART) _Atomic bool past_cache[TRYST_COLL_KINDS][TRYST_COLL_SIZE_CLASSES];
    alignas(TRYST_APART) uint32_t
        rounds_seen[TRYST_FLAGGED_MAX]; /* the owner's note of each local rank's last round */
    struct tryst_coll_slot slots[2][2]; /* [whether by flags][round % 2] */
};

struct tryst_node {
    alignas(4 * TRYST_KIB) _Atomic bool threaded;
    struct tryst_coll_buffer coll_buffers[];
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

struct tryst_mailbox {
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

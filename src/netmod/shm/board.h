/* Collectives over boards. A board is shared memory that one rank writes and all of its node read.
 *
 * Data crosses in rounds, each ending in a barrier. A board has two faces: while the others read
 * one, its owner writes the next round on the other.
 *
 * If a whole node of a few ranks meets, the boards are the barrier too: each rank signs its face
 * and waits for all signatures. Other meetings bring their own barrier, and use other faces. */
#ifndef TRYST_BOARD_H
#define TRYST_BOARD_H

#include "tryst/buffer.h"

#define TRYST_SIGNERS_MAX 16
#define TRYST_NOTE_MAX (16 * TRYST_KIB)
#define TRYST_FACE_SIZE (512 * TRYST_KIB)

struct tryst_face {
    _Alignas(2 * TRYST_LINE) _Atomic uint64_t signature; /* the owner's round, and the topic */
    _Alignas(16) char note[TRYST_NOTE_MAX];           /* for all, and starting in the same line */
    _Alignas(TRYST_LINE) char parts[TRYST_FACE_SIZE]; /* one for each member */
    _Alignas(TRYST_LINE) char result[TRYST_FACE_SIZE / 2];
};

/* Memory of all zeros is a board. */
struct tryst_board {
    uint32_t rounds_seen[TRYST_SIGNERS_MAX]; /* the owner's note of each local rank's last round */
    struct tryst_face faces[2][2];           /* [whether signed][round % 2] */
};

/* The ranks that take part in one collective. A process takes part in one at a time. */
struct tryst_meeting {
    struct tryst_board *boards;  /* the node's */
    const unsigned *local_ranks; /* of the members */
    unsigned count, own;
    bool signs;
    uint32_t topic; /* tells this group's rounds from those that another group gave up */
    /* If it signs, waits for tryst_board_all_signed; else a barrier. False ends the collective. */
    bool (*wait)(struct tryst_meeting *meeting);
    /* For allreduce: a commutative operation, on `count` elements. */
    void (*combine)(struct tryst_meeting *meeting, const void *operand, void *result, size_t count);
    /* Zero at first: */
    bool met;
    uint32_t rounds;
    uint32_t unsigned_members; /* one bit each */
};

bool tryst_board_all_signed(struct tryst_meeting *meeting);

/* One round of a meeting that signs. Afterwards notes[i] is what member i gave. */
bool tryst_board_share(struct tryst_meeting *meeting, const void *own, size_t size,
                       const void **notes);
/* `own` may be `result`. Each element is reduced by one member, so all get the same bits. */
void tryst_board_allreduce(struct tryst_meeting *meeting, const char *own, char *result,
                           size_t count, size_t element_size);
/* One buffer for each member, all of one size. In place, out[i] and in[i] are the same memory. */
void tryst_board_alltoall(struct tryst_meeting *meeting, struct tryst_buffer *out,
                          struct tryst_buffer *in, bool in_place);

#endif

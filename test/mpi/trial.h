/* A trial is one collective call, drawn from a seed, with all that is needed to judge its result.
 * All data are 32-bit words. trial.c draws and judges, trial_groups.c makes the communicators,
 * trial_buffers.c lays the words out in memory, and trial_calls.c calls MPI. */
#ifndef TRYST_TEST_TRIAL_H
#define TRYST_TEST_TRIAL_H

#include "harness.h"

enum { MAX_MEMBERS = 32, MAX_BLOCKS = 2 * MAX_MEMBERS };

enum collective {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    COLLECTIVES
};

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* The same on every rank. */
static inline uint32_t hash(uint64_t seed, uint64_t a, uint64_t b)
{
    uint64_t mixed = seed * UINT64_C(0x9E3779B97F4A7C15) + a;
    mixed = (mixed ^ mixed >> 31) * UINT64_C(0xBF58476D1CE4E5B9) + b;
    mixed = (mixed ^ mixed >> 29) * UINT64_C(0x94D049BB133111EB);
    return (uint32_t) (mixed >> 32);
}

/* A run of the words that the world rank `from` has for the purpose `label`. */
struct message {
    int from, label;
    size_t first, length;
};

enum group_kind { INTRA, INTER, CARTESIAN, GRAPH, DISTRIBUTED_GRAPH, GROUP_KINDS };

struct group {
    enum group_kind kind;
    MPI_Comm comm;      /* null on the ranks that are left out */
    int me, size, side; /* `side` tells the two groups of an intercommunicator apart */
    int peer_count, peers[MAX_MEMBERS]; /* the world ranks of the remote, or only, group */
    /* The edges of a topology. Each has one label at both ends. `from` may be MPI_PROC_NULL. */
    int in_degree, out_degree;
    struct message in[MAX_BLOCKS], out[MAX_BLOCKS];
};

struct group group_open(enum group_kind kind, uint64_t seed);

enum shape_kind {
    PLAIN, /* MPI_UNSIGNED */
    PADDED,
    RAISED,   /* contiguous, from a positive lower bound */
    LOWERED,  /* contiguous, from a negative one */
    BACKWARD, /* with a negative extent */
    PAIR,     /* this and the following hold two words */
    STRIDED,
    SWAPPED,
    COLUMN, /* of a matrix, so items interleave */
    EMPTY,  /* holds no words */
    SHAPE_KINDS
};

/* A datatype, in words, all of which lie `shift` bytes further on. */
struct shape {
    enum shape_kind kind;
    int width;
    MPI_Aint offsets[2], extent, shift;
};

/* Where a word lies, counting from the buffer argument. */
uint32_t *shape_word(const struct shape *shape, void *base, size_t index);

/* The arguments that say how a buffer is divided into blocks. */
struct division {
    MPI_Datatype types[MAX_BLOCKS];
    struct {
        int counts[MAX_BLOCKS], displacements[MAX_BLOCKS];
    } narrow;
    struct {
        MPI_Count counts[MAX_BLOCKS];
        MPI_Aint displacements[MAX_BLOCKS];
    } wide;
};

enum spacing {
    REGULAR, /* one count and one type */
    VARYING, /* counts and displacements, as in the v calls */
    TYPED    /* types too, as in the w calls */
};

/* What one rank sends or receives: a block for each message. */
struct buffer {
    bool significant;
    int blocks;
    struct message messages[MAX_BLOCKS];
    /* The rest is set by buffer_open. */
    void *base;
    struct division division;
    struct shape shapes[MAX_BLOCKS];
    MPI_Aint starts[MAX_BLOCKS]; /* in bytes from the base */
    uint32_t *memory, *expected;
    size_t words;
};

/* The shape is drawn, unless the buffer must be `like` another. `plain` asks for MPI_UNSIGNED. */
void buffer_open(struct buffer *buffer, enum spacing spacing, bool plain, const struct buffer *like,
                 uint64_t seed);
/* Fills all memory, the gaps too, and expects it to stay so. */
void buffer_reset(struct buffer *buffer);
void buffer_write(struct buffer *buffer, int block, size_t index, uint32_t word);
void buffer_expect(struct buffer *buffer, int block, size_t index, uint32_t word);
/* Accepts whatever the block holds. */
void buffer_excuse(struct buffer *buffer, int block);
bool buffer_is_right(const struct buffer *buffer);
/* Frees the types and spoils the arrays. */
void buffer_forget_division(struct buffer *buffer);
void buffer_close(struct buffer *buffer);

struct call {
    enum collective collective;
    enum form form;
    bool wide; /* the variant that takes MPI_Count */
    void *from, *to;
    const struct division *sent, *received;
    MPI_Op op;
    int root;
    MPI_Comm comm;
};

/* The request is null if the form is blocking. */
MPI_Request call_collective(const struct call *call);

#endif

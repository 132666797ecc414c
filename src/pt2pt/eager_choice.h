/* The sender's choice of a method for eager messages to one peer in its node. For some messages,
 * both sides time their copying, and the receiver sends its time back in a receipt. These samples
 * feed a chooser for each size. */
#ifndef TRYST_EAGER_CHOICE_H
#define TRYST_EAGER_CHOICE_H

#include "tryst/chooser.h"
#include "tryst/transport.h"
#include "tryst/wire.h"

/* Smaller messages are a few cache lines, which all methods move at once. */
constexpr size_t TRYST_EAGER_CHOICE_MIN = TRYST_KIB;

enum tryst_eager_method { TRYST_EAGER_COPY, TRYST_EAGER_PAST_CACHE, TRYST_EAGER_OFFER };
enum { TRYST_EAGER_CLASSES = 9, TRYST_EAGER_SAMPLES = 4 };

struct tryst_eager_class {
    unsigned untimed_left; /* before the next sample */
    enum tryst_eager_method best, best_copy;
    struct tryst_chooser chooser;
};

struct tryst_eager_sample {
    struct tryst_eager_class *class; /* NULL if no receipt is due */
    enum tryst_eager_method method;
    bool crowded;
    size_t size, pieces;
    uint64_t work, received_before;
};

/* Zero at first. */
struct tryst_eager_choice {
    struct tryst_eager_class *classes;
    uint64_t received; /* bytes of eager messages from the peer; the user adds them up */
    bool takes_offers;
    unsigned receipts_due;
    struct tryst_eager_sample samples[TRYST_EAGER_SAMPLES];
};

struct tryst_eager_plan {
    enum tryst_eager_method method;
    uint16_t sample; /* for the header */
    uint64_t *work;  /* for the send */
};

/* `crowded` says that other processes want this core. */
struct tryst_eager_plan tryst_eager_choice_plan(struct tryst_eager_choice *choice,
                                                const struct tryst_link *link, size_t size,
                                                bool may_offer, bool crowded);
/* In the place of an offer that cannot be made. */
struct tryst_eager_plan tryst_eager_choice_replan(struct tryst_eager_choice *choice, size_t size,
                                                  struct tryst_eager_plan offer);
/* How long an offer should wait: about what copying would take. */
uint64_t tryst_eager_choice_patience(const struct tryst_eager_choice *choice, size_t size);
/* False if no such receipt is due. */
bool tryst_eager_choice_learn(struct tryst_eager_choice *choice, struct tryst_wire_receipt receipt);
void tryst_eager_choice_free(struct tryst_eager_choice *choice);

/* These return the nanoseconds that the shared memory took. Packing is left out of that, since
 * messages of one size may have any datatypes. */
uint64_t tryst_timed_pack(struct tryst_buffer *buffer, size_t offset, void *to, size_t size,
                          bool past_cache);
uint64_t tryst_timed_unpack(struct tryst_buffer *buffer, size_t offset, const void *from,
                            size_t size);

#endif

/* The transport between nodes, over any fabric: packs records into numbered frames, puts those back
 * in order, holds senders to their credits, and opens and closes links. */
#ifndef TRYST_NETWORK_H
#define TRYST_NETWORK_H

#include "tryst/fabric.h"

struct tryst_address {
    size_t size;
    char bytes[sizeof(struct tryst_wire_address) + TRYST_ADDRESS_MAX];
};

struct tryst_network;

struct tryst_network_callbacks {
    struct tryst_listener listener;
    /* A process with this identity makes contact. Returns the link to it, new or old, or NULL to be
     * asked again after the next poll. */
    struct tryst_link *(*connect_requested)(void *context, const void *identity, size_t size,
                                            uint64_t waited);
};

struct tryst_network_setup {
    const struct tryst_network_callbacks *callbacks;
    void *context;
    uint64_t job;                  /* the same on its ranks */
    bool outlives_ranks;           /* the job goes on when one dies */
    unsigned long long *packets;   /* counts those received */
    struct tryst_wire_place place; /* without addresses, peers send it no keepalives */
};

struct tryst_network *tryst_network_open(struct tryst_fabric *fabric,
                                         const struct tryst_network_setup *setup);
/* Closes the fabric and frees every link. */
void tryst_network_close(struct tryst_network *network);
void tryst_network_address(const struct tryst_network *network, struct tryst_address *address);

/* Returns whether anything happened. */
bool tryst_network_poll(struct tryst_network *network);
/* To be called a few times a second, with the time since then that was spent inside MPI. Ends the
 * process if the library has long been short of descriptors. */
void tryst_network_check_descriptors(struct tryst_network *network, uint64_t elapsed);
/* Whether it waits for something that may not wake a sleeper. */
bool tryst_network_is_restless(const struct tryst_network *network);

/* The link has no room until it is connected, by the call below or by the peer's connect request.
 * The peer will be shown this identity. */
struct tryst_link *tryst_network_add_link(struct tryst_network *network, const void *identity,
                                          size_t size);
bool tryst_network_connect(struct tryst_link *link, const struct tryst_address *address);
/* Says goodbye, once; returns whether the peer has too, and nothing is under way any more. */
bool tryst_network_part(struct tryst_link *link);
/* Sends nothing more. Returns whether the fabric is done with all data that was lent to it. */
bool tryst_network_halt(struct tryst_link *link);
/* For a halted link: ends what is under way, if the library can. Not from inside a poll. */
void tryst_network_sever(struct tryst_link *link);
/* For a failure detector. Whether a frame has come since the last call, or none is to be expected.
 */
bool tryst_network_is_alive(struct tryst_link *link);
/* Returns where to send a keepalive. On a device it sends an empty frame instead, which the peer's
 * device acknowledges or ours gives up on. */
const struct tryst_wire_place *tryst_network_check_on(struct tryst_link *link);
void tryst_network_give_up(struct tryst_link *link, bool cut);
/* For reports. */
const struct tryst_transport *tryst_network_transport(const struct tryst_network *network);
size_t tryst_network_credits(struct tryst_link *link);
/* Appends, as far as it is known, " from 192.0.2.1 to 192.0.2.2". */
void tryst_network_describe_ends(struct tryst_link *link, char *text, size_t room);
/* The listener hears no more of it. Not from inside a poll. */
void tryst_network_remove_link(struct tryst_link *link);

#endif

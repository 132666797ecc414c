/* Lets a process of another job ask this one for its network address, over a TCP socket.
 *
 * Port names and business cards hold only the way to that socket. So they stay short whatever the
 * library's address, and a job on one node loads no library until another job really calls. */
#ifndef TRYST_DIRECTORY_H
#define TRYST_DIRECTORY_H

#include "transport/net/network.h"

#define TRYST_HOST_MAX 160

struct tryst_card {
    char host[TRYST_HOST_MAX];
    uint16_t port;
    uint64_t key;
};

struct tryst_directory_callbacks {
    /* Another job wants our address in this library. False with tryst_error(). */
    bool (*asked)(unsigned library, struct tryst_address *address);
    /* The address is NULL on failure, with tryst_error(). */
    void (*answered)(void *asker, const struct tryst_address *address);
    void (*job_left)(uint64_t job);
};

struct tryst_directory {
    const struct tryst_directory_callbacks *callbacks;
    struct tryst_card card;
    uint64_t timeout; /* for a called host to answer; 0 for none */
    uint32_t version; /* of all layouts; a caller with another is refused */
    int listener;
    int events; /* readable when a poll has work */
    LIST_HEAD(, tryst_call) calls;
};

/* Listens on a port of that range, or on any if it is 0 to 0. */
bool tryst_directory_open(struct tryst_directory *directory,
                          const struct tryst_directory_callbacks *callbacks, const char *host_name,
                          int lowest_port, int highest_port, uint64_t timeout, uint32_t version);
void tryst_directory_close(struct tryst_directory *directory);

/* The answer comes when that process next polls. False with tryst_error(). */
bool tryst_directory_ask(struct tryst_directory *directory, const struct tryst_card *card,
                         unsigned library, void *asker);
/* Tells that process that this job's exit will be no death. False if its host is out of reach. */
bool tryst_directory_announce_leaving(const struct tryst_directory *directory,
                                      const struct tryst_card *card, uint64_t job);
/* Where to send keepalives to that process. False with tryst_error(). */
bool tryst_directory_locate(const struct tryst_directory *directory, const struct tryst_card *card,
                            struct tryst_wire_place *place);
void tryst_directory_cancel(struct tryst_directory *directory, const void *asker);
/* Returns whether anything happened. */
bool tryst_directory_poll(struct tryst_directory *directory);

#endif

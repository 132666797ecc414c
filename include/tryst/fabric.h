/* What a network library offers: reliable frames in any order, and access to peers' memory.
 * src/netmod/network.c makes a transport of it. */
#ifndef TRYST_FABRIC_H
#define TRYST_FABRIC_H

#include <net/if.h>

#include "tryst/transport.h"

#define TRYST_ADDRESS_MAX (3 * TRYST_KIB)
/* The frame size over sockets. With all headers it fills two of the kernel's 64 KiB packets. */
#define TRYST_SOCKET_FRAME (128 * TRYST_KIB - 256)
/* Other packets to the same peer wait behind one get or put. */
#define TRYST_NETWORK_RMA_MAX (64 * TRYST_MIB)
#define TRYST_NETWORK_SEGMENT_MIN (64 * TRYST_KIB)

/* A send buffer. */
struct tryst_frame {
    char *bytes; /* frame_max of them */
    size_t size;
    bool last;         /* the process may exit once this one is reported sent */
    void *scratch[12]; /* the fabric's own; zero at first, and kept from send to send */
};

struct tryst_fabric_listener {
    /* The bytes live for the call only. The listener may send, but not connect. */
    void (*arrived)(struct tryst_fabric_listener *listener, const void *bytes, size_t size);
    /* The frame needs nothing more of this process. On failure tryst_error() says why. */
    void (*sent)(struct tryst_frame *frame, bool succeeded);
    void (*lost)(struct tryst_fabric_listener *listener, void *endpoint);
};

/* Which fabric is better where several work. */
enum tryst_fabric_grade {
    TRYST_GRADE_UNUSABLE,
    TRYST_GRADE_SOFTWARE, /* sockets */
    TRYST_GRADE_GENERIC,  /* an RDMA device through an interface that fits all */
    TRYST_GRADE_NATIVE    /* an RDMA device through its own interface */
};

struct tryst_fabric {
    struct tryst_memory memory;
    struct tryst_fabric_listener *listener; /* set by the user, before the first poll */
    enum tryst_fabric_grade grade;
    size_t frame_max; /* at least 4 KiB */
    const void *address;
    size_t address_size;
    int wait_fd; /* readable when a poll has work, once armed; -1 if there is none */

    /* Returns an endpoint, or NULL with tryst_error(). A foreign peer belongs to another job, and
     * may exit long before this process. */
    void *(*connect)(struct tryst_fabric *fabric, const void *address, size_t size, bool foreign);
    void (*disconnect)(struct tryst_fabric *fabric, void *endpoint);
    enum tryst_status (*send)(struct tryst_fabric *fabric, void *endpoint,
                              struct tryst_frame *frame);
    /* Comes before a frame's memory is freed. */
    void (*forget)(struct tryst_fabric *fabric, struct tryst_frame *frame);
    /* Returns whether anything happened. */
    bool (*poll)(struct tryst_fabric *fabric);
    /* False if there is work, so that waiting on wait_fd would be wrong. */
    bool (*arm)(struct tryst_fabric *fabric);
    /* Ends all operations, with no callbacks. Frames may then be forgotten. */
    void (*stop)(struct tryst_fabric *fabric);
    void (*close)(struct tryst_fabric *fabric);
};

#define TRYST_INTERFACES_MAX 32

/* What a fabric should know of the job that it serves. */
struct tryst_job {
    size_t ranks;
    size_t avoided_count;
    char avoided[TRYST_INTERFACES_MAX][IF_NAMESIZE]; /* interfaces that lead to no other host */
};

static inline bool tryst_job_avoids(const struct tryst_job *job, const char *interface)
{
    for (size_t i = 0; i < job->avoided_count; i++)
        if (!strcmp(job->avoided[i], interface))
            return true;
    return false;
}

/* Each returns NULL, with tryst_error(), if its library is missing or finds no network. */
struct tryst_fabric *tryst_ucx_open(const struct tryst_job *job);
struct tryst_fabric *tryst_ofi_open(const struct tryst_job *job);

#endif

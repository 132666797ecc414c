/* What a network library offers: reliable frames in any order, and access to peers' memory.
 * src/transport/net makes a transport of it. */
#ifndef TRYST_FABRIC_H
#define TRYST_FABRIC_H

#include <sys/uio.h>

#include "tryst/transport.h"
#include "tryst/wire.h"

#define TRYST_LIST_MAX 512
/* The frame size over sockets. With all headers it fills two of the kernel's 64 KiB packets. */
constexpr size_t TRYST_SOCKET_FRAME = 128 * TRYST_KIB - 256;
/* Other packets to the same peer wait behind one get or put. */
constexpr size_t TRYST_NETWORK_RMA_MAX = 64 * TRYST_MIB;
constexpr size_t TRYST_NETWORK_SEGMENT_MIN = 64 * TRYST_KIB;

/* A send buffer. */
struct tryst_frame {
    char *bytes; /* frame_max of them */
    size_t size;
    /* Where the fabric gathers: in place of those at `loan_offset`, these bytes are sent. */
    struct iovec loan;
    size_t loan_offset;
    bool last;         /* the process may exit once this one is reported sent */
    bool is_keepalive; /* or it may be one, so its failure must be reported */
    void *scratch[12]; /* the fabric's own; zero at first, and kept from send to send */
};

enum { TRYST_FRAME_PIECES = 3 };

/* A frame with a loan, in order. */
static inline void tryst_frame_pieces(const struct tryst_frame *frame, struct iovec *pieces)
{
    size_t rest = frame->loan_offset + frame->loan.iov_len;
    pieces[0] = (struct iovec) {frame->bytes, frame->loan_offset};
    pieces[1] = frame->loan;
    pieces[2] = (struct iovec) {frame->bytes + rest, frame->size - rest};
}

struct tryst_fabric_listener {
    /* The bytes live for the call only. The listener may send, but not connect. */
    void (*arrived)(struct tryst_fabric_listener *listener, const void *bytes, size_t size);
    /* The frame needs nothing more of this process. On failure tryst_error() says why. */
    void (*sent)(struct tryst_frame *frame, bool succeeded);
    void (*lost)(struct tryst_fabric_listener *listener, void *endpoint);
};

/* What carries its frames. */
enum tryst_fabric_grade {
    TRYST_GRADE_SOFTWARE, /* sockets */
    TRYST_GRADE_GENERIC,  /* an RDMA device through an interface that fits all */
    TRYST_GRADE_NATIVE    /* an RDMA device through its own interface */
};

struct tryst_fabric {
    struct tryst_memory memory;
    struct tryst_fabric_listener *listener; /* set by the user, before the first poll */
    enum tryst_fabric_grade grade;
    bool passed_over_device; /* for the sake of `sockets_only` */
    bool is_ethernet;        /* UCX: all its RDMA ports are */
    bool roundabout;         /* the library takes a slow way to its sockets */
    char description[TRYST_LIST_MAX];
    char interfaces[TRYST_LIST_MAX]; /* a list of those that its sockets use */
    size_t frame_max;                /* at least 4 KiB */
    bool gathers; /* it sends a frame from several places without copying them together */
    const void *address;
    size_t address_size;
    int wait_fd; /* readable when a poll has work, once armed; -1 if there is none */

    /* Returns an endpoint, or NULL with tryst_error(). A foreign peer belongs to another job, and
     * may exit long before this process. */
    void *(*connect)(struct tryst_fabric *fabric, const void *address, size_t size, bool foreign);
    void (*disconnect)(struct tryst_fabric *fabric, void *endpoint);
    /* Makes the library give up all that is under way on the endpoint, and touch none of that
     * memory again. It may or may not report them. Not from inside a poll. NULL if the library
     * cannot. */
    void (*sever)(struct tryst_fabric *fabric, void *endpoint);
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

struct tryst_pci_address {
    int domain, bus, device, function;
};

/* What a fabric should know of the job that it serves. */
struct tryst_job {
    size_t ranks, local_rank;
    bool (*is_near)(struct tryst_pci_address device); /* to this rank's cores; may be NULL */
    bool outlives_ranks;                              /* it goes on when one dies */
    bool sockets_only;                                /* no RDMA device is to be used */
    char avoided[TRYST_LIST_MAX]; /* the interfaces that lead to no other host */
};

#define TRYST_DEVICES_ONLY                                                                         \
    "its settings leave only RDMA devices, and those need 64 MiB of locked memory and a device "   \
    "on every rank. Raise `ulimit -l`, or allow TCP"

/* What opening a library found out. Each is empty if it got no further. */
struct tryst_survey {
    char file[256], version[32];
    bool has_device;    /* it picked an RDMA device */
    char devices[2048]; /* a list of transport/device */
};

/* Each returns NULL, with tryst_error(), if its library is missing or finds no network. */
struct tryst_fabric *tryst_ucx_open(const struct tryst_job *job, struct tryst_survey *survey);
struct tryst_fabric *tryst_ofi_open(const struct tryst_job *job, struct tryst_survey *survey);

#endif

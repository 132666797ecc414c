#include "directory.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONNECT_MILLISECONDS = 10000, UNANSWERED_MAX = 256 };

struct tryst_call {
    LIST_ENTRY(tryst_call) siblings;
    int fd;
    void *asker; /* NULL if the other side asks */
    size_t received;
    union {
        struct tryst_wire_question question;
        struct tryst_wire_answer answer;
    };
};

static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        tryst_fail("cannot open a socket: %s. Raise `ulimit -n`", strerror(errno));
    return fd;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static bool watch(struct tryst_directory *directory, int fd, struct tryst_call *call)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = call};
    return !epoll_ctl(directory->events, EPOLL_CTL_ADD, fd, &event);
}

static bool listen_in_range(struct tryst_directory *directory, int lowest, int highest)
{
    for (int port = lowest; port <= highest; port++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t) port)};
        socklen_t size = sizeof address;
        if (bind(directory->listener, (struct sockaddr *) &address, size))
            continue;
        if (listen(directory->listener, SOMAXCONN) ||
            getsockname(directory->listener, (struct sockaddr *) &address, &size))
            break;
        directory->card.port = ntohs(address.sin_port);
        return true;
    }
    return tryst_fail("cannot listen on a port from %d to %d: %s. Widen MPIR_CVAR_CH3_PORT_RANGE",
                      lowest, highest, strerror(errno));
}

bool tryst_directory_open(struct tryst_directory *directory,
                          const struct tryst_directory_callbacks *callbacks, const char *host_name,
                          int lowest_port, int highest_port, uint64_t timeout, uint32_t version)
{
    *directory = (struct tryst_directory){
        .callbacks = callbacks, .card.key = tryst_random(), .timeout = timeout, .version = version};
    snprintf(directory->card.host, sizeof directory->card.host, "%s", host_name);
    directory->events = epoll_create1(EPOLL_CLOEXEC);
    directory->listener = open_socket();
    /* A keepalive says nothing, and so never enters the queue, which a busy process would let fill.
     */
    set_option(directory->listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 60);
    if (directory->listener >= 0 && listen_in_range(directory, lowest_port, highest_port) &&
        (watch(directory, directory->listener, nullptr) ||
         tryst_fail("cannot watch a socket: %s. Raise `ulimit -n`", strerror(errno))))
        return true;
    tryst_directory_close(directory);
    return false;
}

static void hang_up(struct tryst_directory *directory, struct tryst_call *call)
{
    LIST_REMOVE(call, siblings);
    /* Closing alone is not enough while a forked child holds the socket. */
    epoll_ctl(directory->events, EPOLL_CTL_DEL, call->fd, nullptr);
    close(call->fd);
    free(call);
}

void tryst_directory_close(struct tryst_directory *directory)
{
    for (struct tryst_call *call = LIST_FIRST(&directory->calls), *next; call; call = next) {
        next = LIST_NEXT(call, siblings);
        hang_up(directory, call);
    }
    close(directory->listener);
    close(directory->events);
}

static bool add_call(struct tryst_directory *directory, int fd, void *asker)
{
    struct tryst_call *call = tryst_alloc_zeroed(sizeof *call);
    call->fd = fd;
    call->asker = asker;
    LIST_INSERT_HEAD(&directory->calls, call, siblings);
    if (watch(directory, fd, call))
        return true;
    tryst_fail("cannot watch a socket: %s", strerror(errno));
    hang_up(directory, call);
    return false;
}

/* Returns 0 or an errno. The peer's kernel accepts at once, whatever the peer is doing. */
static int connect_in_time(int fd, const struct sockaddr_in *address)
{
    if (connect(fd, (const struct sockaddr *) address, sizeof *address) && errno != EINPROGRESS)
        return errno;
    struct pollfd writable = {fd, POLLOUT, 0};
    uint64_t deadline = tryst_now() + CONNECT_MILLISECONDS * TRYST_MILLISECOND;
    while (poll(&writable, 1, CONNECT_MILLISECONDS / 10) <= 0)
        if (tryst_now() > deadline)
            return ETIMEDOUT;
    int error;
    socklen_t size = sizeof error;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) ? errno : error;
}

static bool resolve(const struct tryst_directory *directory, const struct tryst_card *card,
                    struct sockaddr_in *address)
{
    *address =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (strcmp(card->host, directory->card.host) != 0) {
        struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
        int error = getaddrinfo(card->host, nullptr, &hints, &found);
        if (error)
            return tryst_fail("%s: %s. Start that job with mpiexec's -iface", card->host,
                              gai_strerror(error));
        memcpy(address, found->ai_addr, sizeof *address);
        freeaddrinfo(found);
    }
    address->sin_port = htons(card->port);
    return true;
}

bool tryst_directory_locate(const struct tryst_directory *directory, const struct tryst_card *card,
                            struct tryst_wire_place *place)
{
    struct sockaddr_in address;
    if (!resolve(directory, card, &address))
        return false;
    *place = (struct tryst_wire_place){card->port, 1, {address.sin_addr.s_addr}};
    return true;
}

/* Returns the socket, or -1 with tryst_error() and errno. */
static int put_question(const struct tryst_directory *directory, const struct tryst_card *card,
                        struct tryst_wire_question question)
{
    struct sockaddr_in address;
    int fd = resolve(directory, card, &address) ? open_socket() : -1;
    if (fd < 0)
        return -1;
    /* The answer may take as long as the peer computes, unless the link is cut meanwhile. */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, directory->timeout > 0);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT,
               (int) tryst_min(directory->timeout / TRYST_MILLISECOND, INT32_MAX));
    int error = connect_in_time(fd, &address);
    if (!error && send(fd, &question, sizeof question, MSG_NOSIGNAL) < 0)
        error = errno;
    if (!error)
        return fd;
    close(fd);
    tryst_fail("%s:%u: %s. Check that its job still runs", card->host, card->port, strerror(error));
    errno = error;
    return -1;
}

bool tryst_directory_ask(struct tryst_directory *directory, const struct tryst_card *card,
                         unsigned library, void *asker)
{
    int fd = put_question(directory, card,
                          (struct tryst_wire_question){card->key, library, directory->version, 0});
    return fd >= 0 && add_call(directory, fd, asker);
}

bool tryst_directory_announce_leaving(const struct tryst_directory *directory,
                                      const struct tryst_card *card, uint64_t job)
{
    int fd = put_question(directory, card,
                          (struct tryst_wire_question){card->key, 0, directory->version, job});
    return fd >= 0 ? !close(fd) : errno == ECONNREFUSED;
}

void tryst_directory_cancel(struct tryst_directory *directory, const void *asker)
{
    struct tryst_call *call;
    LIST_FOREACH (call, &directory->calls, siblings)
        if (call->asker == asker) {
            hang_up(directory, call);
            return;
        }
}

static void answer(struct tryst_directory *directory, const struct tryst_call *call)
{
    if (call->received < sizeof call->question || call->question.key != directory->card.key)
        return;
    if (call->question.leaving_job) {
        directory->callbacks->job_left(call->question.leaving_job);
        return;
    }
    struct tryst_address address;
    struct tryst_wire_answer answer = {};
    if (call->question.version != directory->version)
        tryst_fail(
            "it runs another version of Tryst or of MPICH. Use one installation for both jobs");
    else
        answer.found = directory->callbacks->asked(call->question.library, &address);
    answer.size = (uint32_t) (answer.found ? address.size : strlen(tryst_error()));
    memcpy(answer.bytes, answer.found ? address.bytes : tryst_error(), answer.size);
    send(call->fd, &answer, sizeof answer, MSG_NOSIGNAL); /* a new socket has room for it */
}

static bool read_answer(const struct tryst_call *call, struct tryst_address *address)
{
    if (call->received < sizeof call->answer || call->answer.size > sizeof address->bytes)
        return tryst_fail("it hung up. Check that its job still runs");
    if (!call->answer.found)
        return tryst_fail("%.*s", (int) call->answer.size, call->answer.bytes);
    address->size = call->answer.size;
    memcpy(address->bytes, call->answer.bytes, address->size);
    return true;
}

static bool is_of_another_version(const struct tryst_directory *directory,
                                  const struct tryst_call *call)
{
    return call->received >= offsetof(struct tryst_wire_question, leaving_job) &&
           call->question.version != directory->version;
}

static void hear(struct tryst_directory *directory, struct tryst_call *call)
{
    size_t wanted = call->asker ? sizeof call->answer : sizeof call->question;
    ssize_t count =
        recv(call->fd, (char *) &call->answer + call->received, wanted - call->received, 0);
    if (count > 0)
        call->received += (size_t) count;
    if (!call->asker && is_of_another_version(directory, call))
        call->received = wanted; /* its questions may be shorter */
    if (count > 0 ? call->received < wanted : count < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    void *asker = call->asker;
    struct tryst_address address;
    bool found = asker && read_answer(call, &address);
    if (!asker)
        answer(directory, call);
    hang_up(directory, call);
    if (asker)
        directory->callbacks->answered(asker, found ? &address : nullptr);
}

/* Callers that never say anything must not use up the descriptors. */
static void take_call(struct tryst_directory *directory)
{
    struct tryst_call *call, *oldest = nullptr;
    unsigned unanswered = 0;
    LIST_FOREACH (call, &directory->calls, siblings)
        if (!call->asker) {
            oldest = call;
            unanswered++;
        }
    if (unanswered == UNANSWERED_MAX)
        hang_up(directory, oldest);
    int fd = accept4(directory->listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        add_call(directory, fd, nullptr);
    else if (errno == EMFILE)
        tryst_fatal("no descriptor is left for a call from another job. Raise `ulimit -n`.");
}

bool tryst_directory_poll(struct tryst_directory *directory)
{
    bool any = false;
    for (struct epoll_event event; epoll_wait(directory->events, &event, 1, 0) == 1; any = true) {
        if (event.data.ptr)
            hear(directory, event.data.ptr);
        else
            take_call(directory);
    }
    return any;
}

/* Feeds libFuzzer's bytes to the decoders of addresses, frames and cookies. An input is a series of
 * items, each a byte that says what it is, two of length, and then its bytes. */
#include "../check.h"
#include "transport/net/network.h"
#include "tryst/lmt.h"

enum { MESSAGE_SIZE = 5000, FRAME_MAX = 4096 };

static struct tryst_network *network;
static struct tryst_link *first_link, *second_link;
static struct tryst_transfer *transfers[2]; /* [whether it sends] */
static struct tryst_buffer buffers[2];
static volatile char sink;

/* So that ASan sees a range that runs past its block. */
static void touch(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sink = ((const char *) bytes)[i];
}

static bool expose(struct tryst_memory *memory, void *base, size_t size, unsigned access,
                   struct tryst_region *region)
{
    (void) memory, (void) access;
    touch(base, size);
    *region = (struct tryst_region){};
    return true;
}

static void withdraw(struct tryst_memory *memory, struct tryst_region *region)
{
    (void) memory, (void) region;
}

static enum tryst_status start(struct tryst_memory *memory, struct tryst_link *link,
                               struct tryst_rma *rma)
{
    (void) memory, (void) link;
    touch(rma->local, rma->size);
    touch(rma->key, rma->key_size);
    return TRYST_DONE;
}

static void *connect_to(struct tryst_fabric *fabric, const void *address, size_t size, bool foreign)
{
    (void) foreign;
    touch(address, size);
    return fabric;
}

static void disconnect(struct tryst_fabric *fabric, void *endpoint)
{
    (void) fabric, (void) endpoint;
}

static enum tryst_status send_frame(struct tryst_fabric *fabric, void *endpoint,
                                    struct tryst_frame *frame)
{
    (void) fabric, (void) endpoint;
    CHECK(frame->size <= FRAME_MAX);
    return TRYST_DONE;
}

static void forget(struct tryst_fabric *fabric, struct tryst_frame *frame)
{
    (void) fabric, (void) frame;
}

static bool poll_nothing(struct tryst_fabric *fabric)
{
    return !fabric;
}

static void stop(struct tryst_fabric *fabric)
{
    (void) fabric;
}

static struct tryst_fabric fabric = {
    .memory = {TRYST_RMA_BY_CALLER, 1000, 1000, expose, withdraw, start},
    .frame_max = FRAME_MAX,
    .address = "here",
    .address_size = 4,
    .connect = connect_to,
    .disconnect = disconnect,
    .send = send_frame,
    .forget = forget,
    .poll = poll_nothing,
    .stop = stop,
    .close = stop};

static bool take_record(struct tryst_link *link, const struct tryst_record *record)
{
    CHECK(link && record->header_size <= TRYST_HEADER_MAX);
    touch(record->header, record->header_size);
    touch(record->data, record->data_size);
    return true;
}

static void broken(struct tryst_link *link)
{
    CHECK(link);
}

static struct tryst_link *connect_requested(void *context, const void *identity, size_t size,
                                            uint64_t waited)
{
    (void) waited;
    (void) context;
    touch(identity, size);
    return second_link;
}

static void write_header(void *owner, enum tryst_packet packet, size_t cookie_size, void *header)
{
    (void) owner, (void) packet, (void) cookie_size, (void) header;
}

static void finished(void *owner, bool succeeded)
{
    (void) succeeded;
    *(struct tryst_transfer **) owner = nullptr;
}

/* The fuzzer could not guess the key, nor soon the head of a connect request's address. */
static void take_frame(char *bytes, size_t size)
{
    struct tryst_address own;
    tryst_network_address(network, &own);
    size_t heads = sizeof(struct tryst_wire_frame) + sizeof(struct tryst_wire_connect);
    memcpy(bytes, own.bytes, tryst_min(size, sizeof(uint64_t)));
    if (size > heads + own.size && size % 2)
        memcpy(bytes + heads, own.bytes, own.size);
    fabric.listener->arrived(fabric.listener, bytes, size);
    tryst_network_poll(network);
}

/* False once the peer would have been given up. */
static bool take_item(struct tryst_lmt_peer *peer, unsigned kind, char *bytes, size_t size)
{
    struct tryst_transfer **transfer = &transfers[kind / 8 % 2];
    struct tryst_address address = {.size = tryst_min(size, sizeof address.bytes)};
    switch (kind % 8) {
    case 0:
        memcpy(address.bytes, bytes, address.size);
        tryst_network_connect(second_link, &address);
        return true;
    case 1:
    case 2:
        take_frame(bytes, size);
        return true;
    case 3:
        if (!transfers[0])
            transfers[0] =
                tryst_lmt_receive(peer, &transfers[0], &buffers[0], MESSAGE_SIZE, bytes, size);
        return true;
    case 4:
        if (*transfer)
            tryst_lmt_handle_done(*transfer);
        return true;
    default:
        return !*transfer || tryst_lmt_handle_cookie(*transfer, bytes, size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    static const struct tryst_network_callbacks network_callbacks = {{take_record, broken},
                                                                     connect_requested};
    static const struct tryst_lmt_callbacks lmt_callbacks = {0, write_header, finished};
    static unsigned long long packets;
    struct tryst_address own;
    char cookie[TRYST_COOKIE_MAX];
    size_t cookie_size;
    if (!size)
        return 0;
    network =
        tryst_network_open(&fabric, &(struct tryst_network_setup){.callbacks = &network_callbacks,
                                                                  .packets = &packets});
    first_link = tryst_network_add_link(network, "", 0);
    second_link = tryst_network_add_link(network, "", 0);
    tryst_network_address(network, &own);
    CHECK(tryst_network_connect(first_link, &own));
    struct tryst_lmt *lmt = tryst_lmt_open(&lmt_callbacks, input[0] % (TRYST_COPY + 1));
    struct tryst_lmt_peer *peer = tryst_lmt_add_peer(lmt, first_link);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffers[i] = tryst_buffer_contiguous(tryst_alloc_zeroed(MESSAGE_SIZE), MESSAGE_SIZE);
    transfers[1] = tryst_lmt_send(peer, &transfers[1], &buffers[1], cookie, &cookie_size);

    bool trusted = true;
    for (size_t at = 1, length; trusted && at + 3 <= size; at += 3 + length) {
        length = tryst_min(input[at + 1] | (size_t) (input[at + 2] % 16) << 8, size - at - 3);
        char *bytes = memcpy(tryst_alloc(length + !length), input + at + 3, length);
        trusted = take_item(peer, input[at], bytes, length);
        free(bytes);
        for (int turns = 0; trusted && turns < 20 && tryst_lmt_progress(lmt); turns++)
            continue;
    }
    tryst_lmt_remove_peer(peer);
    tryst_network_close(network);
    tryst_lmt_close(lmt);
    free(buffers[0].base);
    free(buffers[1].base);
    return 0;
}

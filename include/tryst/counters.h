/* What Tryst counts. Each is an MPI_T performance variable, tryst_NAME. */
#ifndef TRYST_COUNTERS_H
#define TRYST_COUNTERS_H

#define TRYST_COUNTERS(X)                                                                          \
    X(shm_packets, "Packets received through fastboxes")                                           \
    X(ucx_packets, "Packets received through UCX")                                                 \
    X(ofi_packets, "Packets received through libfabric")                                           \
    X(eager_messages, "Messages received by the eager protocol")                                   \
    X(get_messages, "Messages received by the get protocol")                                       \
    X(put_messages, "Messages received by the put protocol")                                       \
    X(split_messages, "Messages received by the split protocol")                                   \
    X(copy_messages, "Messages received by the copy protocol")                                     \
    X(eager_bytes, "Bytes received by the eager protocol")                                         \
    X(get_bytes, "Bytes received by the get protocol")                                             \
    X(put_bytes, "Bytes received by the put protocol")                                             \
    X(split_bytes, "Bytes received by the split protocol")                                         \
    X(copy_bytes, "Bytes received by the copy protocol")                                           \
    X(rma_read_bytes, "Bytes this rank read from the memory of others")                            \
    X(rma_write_bytes, "Bytes this rank wrote to the memory of others")                            \
    X(staged_bytes, "Bytes that passed through this rank's pipeline buffers")                      \
    X(eager_gets, "Large payloads received by rendezvous outside MPI's own")                       \
    X(takeovers, "Shares of a split that this rank moved for a busy peer")                         \
    X(fallbacks, "Messages received by copy because the chosen protocol was impossible")           \
    X(regions_exposed, "Regions of memory opened to peers")                                        \
    X(regions_withdrawn, "Regions of memory closed again")                                         \
    X(links_opened, "Links to processes on other nodes or in other jobs")                          \
    X(addresses_fetched, "Addresses of peers fetched from the process manager")                    \
    X(frames_sent, "Frames handed to the network library")                                         \
    X(credit_stalls, "Times that sending had to wait for credits")                                 \
    X(fastbox_stalls, "Packets that had to wait for room in a fastbox")                            \
    X(board_collectives, "Collectives that went by the boards")                                    \
    X(sleeps, "Times that this rank slept while waiting")

struct tryst_counters {
#define TRYST_COUNTER_FIELD(name, description) unsigned long long name;
    TRYST_COUNTERS(TRYST_COUNTER_FIELD)
#undef TRYST_COUNTER_FIELD
};

extern struct tryst_counters tryst_counters;

#endif

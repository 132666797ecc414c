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
    X(staged_bytes, "Bytes that passed through this rank's bounce buffers")                        \
    X(eager_gets, "Payloads of one-sided calls received by rendezvous")                            \
    X(mapped_operations, "One-sided calls done by loads and stores")                               \
    X(direct_operations, "One-sided calls done by cross-memory attach or by a device")             \
    X(window_requests, "One-sided calls sent to their target as messages")                         \
    X(past_cache_sends, "Eager messages written past the cache")                                   \
    X(offers_read, "Eager messages that their receiver read from this rank's memory")              \
    X(offers_withdrawn, "Eager messages that were offered, and then copied after all")             \
    X(takeovers, "Shares of a split that this rank moved for a busy peer")                         \
    X(fallbacks, "Messages received by copy because the chosen protocol was impossible")           \
    X(regions_exposed, "Regions of memory opened to peers")                                        \
    X(regions_withdrawn, "Regions of memory closed again")                                         \
    X(links_opened, "Links to processes on other nodes or in other jobs")                          \
    X(addresses_fetched, "Addresses of peers fetched from the process manager")                    \
    X(pmi_gets, "Values that Tryst read from the process manager")                                 \
    X(lent_bytes, "Bytes that the network library sent from where the program has them")           \
    X(frames_sent, "Frames handed to the network library")                                         \
    X(credit_stalls, "Times that sending had to wait for credits")                                 \
    X(fastbox_stalls, "Packets that had to wait for room in a fastbox")                            \
    X(direct_sends, "Eager messages written at once, in one record")                               \
    X(direct_receives, "Eager messages that found their receive posted")                           \
    X(lock_biases, "Times that the global lock was biased to a thread")                            \
    X(collectives, "Collectives that Tryst ran")                                                   \
    X(board_collectives, "Of those, the ones that wrote this rank's collective buffer")            \
    X(past_cache_collectives, "Of those, the ones that wrote past the cache")                      \
    X(collective_rounds, "Rounds of collectives")                                                  \
    X(collective_messages, "Messages that collectives sent to other nodes")                        \
    X(collective_bytes, "Bytes that collectives sent to other nodes")                              \
    X(collective_allocations, "Times that a collective had to allocate memory")                    \
    X(background_turns, "Times that the progress thread had work")                                 \
    X(sleeps, "Times that this rank slept while waiting")

struct tryst_counters {
#define TRYST_COUNTER_FIELD(name, description) unsigned long long name;
    TRYST_COUNTERS(TRYST_COUNTER_FIELD)
#undef TRYST_COUNTER_FIELD
};

extern struct tryst_counters tryst_counters;

#endif

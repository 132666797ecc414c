/* MPI's partitioned calls, made of ordinary messages in the collective context, under negative tags
 * that nothing else uses.
 *
 * MPI_Psend_init sends a setup message, which MPI_Precv_init receives: so the two match in order.
 * It names the tag of all that follows. For each run of partitions that become ready, the sender
 * then sends a notice, with the data in it or, if that is long, in the next message. The receiver
 * listens for notices from its MPI_Start until it has heard of every partition. */
#include <limits.h>

#include "netmod/mpich/request.h"

enum { DATA_IN_NOTICE_MAX = 4096 };

struct setup {
    uint64_t partition_size;
    int32_t partitions, tag;
};

struct notice {
    int32_t first, count;
    char data[];
};

struct partitioned {
    MPIR_Request *request;
    char *base;
    MPI_Aint count; /* of a partition */
    size_t partition_size;
    struct setup sender;
    struct operation *setup; /* while it is under way */
    int error;               /* the first; it holds for all later rounds */
    /* In a round: */
    int unannounced; /* of the sender's partitions */
    size_t under_way;
    size_t missing[]; /* for each partition: the bytes yet to arrive, or 1 until it is ready */
};

/* One message. */
struct operation {
    struct partitioned *owner; /* NULL if a setup message has outlived it */
    void (*end)(struct operation *operation);
    size_t offset, size; /* of the data that is received */
    bool is_staged;      /* in the bytes here */
    alignas(max_align_t) char bytes[];
};

static struct partitioned *partitioned_of(const MPIR_Request *request)
{
    return request->dev.real_user_buf;
}

static bool is_sender(const struct partitioned *own)
{
    return own->request->kind == MPIR_REQUEST_KIND__PART_SEND;
}

static size_t total_size(const struct partitioned *own)
{
    return own->partition_size * (size_t) own->request->u.part.partitions;
}

static struct operation *create_operation(struct partitioned *own, size_t room,
                                          void (*end)(struct operation *operation))
{
    struct operation *operation = tryst_alloc(sizeof *operation + room);
    *operation = (struct operation){.owner = own, .end = end};
    return operation;
}

static void note_error(struct partitioned *own, int error)
{
    if (own && !own->error)
        own->error = error;
}

static int end_operation(MPIR_Request *request)
{
    struct operation *operation = request->dev.real_user_buf;
    note_error(operation->owner, request->status.MPI_ERROR);
    operation->end(operation);
    return MPI_SUCCESS;
}

/* Returns true if the operation is over already. If not, its `end` follows. */
static bool transfer(struct operation *operation, void *data, MPI_Aint count, MPI_Datatype type,
                     int tag)
{
    struct partitioned *own = operation->owner;
    MPIR_Comm *comm = own->request->comm;
    MPIR_Request *request;
    int rank = own->request->dev.match.parts.rank;
    int mpi_errno =
        is_sender(own)
            ? MPID_Isend(data, count, type, rank, tag, comm, MPIR_CONTEXT_COLL_OFFSET, &request)
            : MPID_Irecv(data, count, type, rank, tag, comm, MPIR_CONTEXT_COLL_OFFSET, &request);
    note_error(own, mpi_errno);
    if (mpi_errno)
        return true;
    bool is_over = MPIR_Request_is_complete(request);
    if (is_over) {
        note_error(own, request->status.MPI_ERROR);
    } else {
        request->dev.real_user_buf = operation;
        request->dev.request_completed_cb = end_operation;
    }
    MPIR_Request_free(request);
    return is_over;
}

static void start_transfer(struct operation *operation, void *data, MPI_Aint count,
                           MPI_Datatype type, int tag)
{
    if (transfer(operation, data, count, type, tag))
        operation->end(operation);
}

/* The round holds one count of `under_way` until all partitions are announced. */
static void release_round(struct partitioned *own)
{
    if (--own->under_way)
        return;
    if (own->error)
        own->request->status.MPI_ERROR = own->error;
    tryst_defer_error(MPID_Request_complete(own->request));
}

/* The sender */

static void end_send(struct operation *operation)
{
    struct partitioned *own = operation->owner;
    tryst_free(operation);
    release_round(own);
}

static void send_partitions(struct partitioned *own, int first, int count)
{
    MPI_Datatype type = own->request->dev.datatype;
    MPI_Aint extent, packed = 0;
    MPIR_Datatype_get_extent_macro(type, extent);
    void *data = MPIR_get_contig_ptr(own->base, first * own->count * extent);
    size_t size = own->partition_size * (size_t) count;
    bool is_short = size <= DATA_IN_NOTICE_MAX;
    struct operation *operation =
        create_operation(own, sizeof(struct notice) + (is_short ? size : 0), end_send);
    struct notice *notice = (void *) operation->bytes;
    *notice = (struct notice){first, count};
    if (is_short && size)
        MPIR_Typerep_pack(data, count * own->count, type, 0, notice->data, (MPI_Aint) size, &packed,
                          MPIR_TYPEREP_FLAG_NONE);
    own->under_way += is_short ? 1 : 2;
    start_transfer(operation, notice, (MPI_Aint) sizeof *notice + packed, TRYST_BYTE,
                   own->sender.tag);
    if (!is_short)
        start_transfer(create_operation(own, 0, end_send), data, count * own->count, type,
                       own->sender.tag);
}

/* Partitions given by a list, or else as a range. */
struct selection {
    const int *list;
    int first, count;
};

static int selected(struct selection selection, int index)
{
    return selection.list ? selection.list[index] : selection.first + index;
}

/* All or none. */
static bool mark_ready(struct partitioned *own, struct selection selection)
{
    for (int i = 0; i < selection.count; i++) {
        int partition = selected(selection, i);
        bool exists = partition >= 0 && partition < own->request->u.part.partitions;
        if (!exists || !own->missing[partition]) {
            while (i-- > 0)
                own->missing[selected(selection, i)] = 1;
            return tryst_fail(exists ? "partition %d is ready already. Mark each once after "
                                       "MPI_Start"
                                     : "the request has no partition %d",
                              partition);
        }
        own->missing[partition] = 0;
    }
    return true;
}

static int make_ready(MPIR_Request *request, struct selection selection)
{
    struct partitioned *own = partitioned_of(request);
    if (!mark_ready(own, selection))
        return tryst_mpi_error(MPI_ERR_ARG);
    if (!selection.count || request->dev.match.parts.rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    for (int i = 0, run; i < selection.count; i += run) {
        int first = selected(selection, i);
        for (run = 1; i + run < selection.count && selected(selection, i + run) == first + run;)
            run++;
        send_partitions(own, first, run);
    }
    /* The program may now compute for long, with no other call that would move the data. */
    bool is_moving = own->under_way > 1;
    own->unannounced -= selection.count;
    if (!own->unannounced)
        release_round(own);
    return is_moving ? MPID_Progress_poke() : MPI_SUCCESS;
}

int MPID_Pready_range(int partition_low, int partition_high, MPIR_Request *sreq)
{
    return make_ready(
        sreq, (struct selection){nullptr, partition_low, partition_high - partition_low + 1});
}

int MPID_Pready_list(int length, const int array_of_partitions[], MPIR_Request *sreq)
{
    return make_ready(sreq, (struct selection){array_of_partitions, 0, length});
}

/* The receiver */

/* `staged` is NULL if the data is in place. What lies past the buffer is dropped. */
static void deliver(struct partitioned *own, size_t offset, size_t size, const char *staged)
{
    size_t end = tryst_min(offset + size, total_size(own));
    MPI_Aint unpacked;
    if (own->error || offset >= end)
        return;
    if (staged)
        MPIR_Typerep_unpack(staged, (MPI_Aint) (end - offset), own->base,
                            own->count * own->request->u.part.partitions,
                            own->request->dev.datatype, (MPI_Aint) offset, &unpacked,
                            MPIR_TYPEREP_FLAG_NONE);
    for (size_t partition = offset / own->partition_size; offset < end; partition++) {
        size_t part = tryst_min(end, (partition + 1) * own->partition_size) - offset;
        own->missing[partition] -= part;
        offset += part;
    }
}

static void end_data(struct operation *operation)
{
    struct partitioned *own = operation->owner;
    deliver(own, operation->offset, operation->size,
            operation->is_staged ? operation->bytes : nullptr);
    tryst_free(operation);
    release_round(own);
}

/* In place, unless the sender's partitions end inside an item of this side's datatype. */
static void receive_data(struct partitioned *own, size_t offset, size_t size)
{
    MPI_Datatype type = own->request->dev.datatype;
    MPI_Aint extent, item_size;
    MPIR_Datatype_get_extent_macro(type, extent);
    MPIR_Datatype_get_size_macro(type, item_size);
    bool is_staged = !item_size || offset + size > total_size(own) || offset % (size_t) item_size ||
                     size % (size_t) item_size;
    struct operation *operation = create_operation(own, is_staged ? size : 0, end_data);
    operation->offset = offset;
    operation->size = size;
    operation->is_staged = is_staged;
    own->under_way++;
    if (is_staged)
        start_transfer(operation, operation->bytes, (MPI_Aint) size, TRYST_BYTE, own->sender.tag);
    else
        start_transfer(operation,
                       MPIR_get_contig_ptr(own->base, (MPI_Aint) offset / item_size * extent),
                       (MPI_Aint) size / item_size, type, own->sender.tag);
}

static void take_notice(struct partitioned *own, const struct notice *notice)
{
    if (own->error)
        return;
    size_t offset = own->sender.partition_size * (size_t) notice->first;
    size_t size = own->sender.partition_size * (size_t) notice->count;
    own->unannounced -= notice->count;
    if (size <= DATA_IN_NOTICE_MAX)
        deliver(own, offset, size, notice->data);
    else
        receive_data(own, offset, size);
}

static void listen_for_notices(struct operation *operation)
{
    struct partitioned *own = operation->owner;
    while (own->unannounced && !own->error) {
        if (!transfer(operation, operation->bytes, sizeof(struct notice) + DATA_IN_NOTICE_MAX,
                      TRYST_BYTE, own->sender.tag))
            return;
        take_notice(own, (void *) operation->bytes);
    }
    tryst_free(operation);
    release_round(own);
}

static void end_notice(struct operation *operation)
{
    take_notice(operation->owner, (void *) operation->bytes);
    listen_for_notices(operation);
}

static void begin_receiving(struct partitioned *own)
{
    size_t sent = own->sender.partition_size * (size_t) own->sender.partitions;
    if (sent > total_size(own)) {
        tryst_fail("the sender's partitions have %zu bytes in all, and these hold %zu", sent,
                   total_size(own));
        own->request->status.MPI_ERROR = tryst_mpi_error(MPI_ERR_TRUNCATE);
    }
    MPIR_STATUS_SET_COUNT(own->request->status, tryst_min(sent, total_size(own)));
    own->unannounced = own->sender.partitions;
    listen_for_notices(
        create_operation(own, sizeof(struct notice) + DATA_IN_NOTICE_MAX, end_notice));
}

int MPID_Parrived(MPIR_Request *rreq, int partition, int *flag)
{
    const size_t *missing = &partitioned_of(rreq)->missing[partition];
    int mpi_errno = *missing && !MPIR_Request_is_complete(rreq) ? MPID_Progress_poke() : 0;
    *flag = !*missing || MPIR_Request_is_complete(rreq);
    return mpi_errno;
}

/* Both */

static void end_setup(struct operation *operation)
{
    struct partitioned *own = operation->owner;
    bool is_awaited = own && !is_sender(own) && own->under_way;
    if (own)
        own->setup = nullptr;
    if (own && !own->error)
        memcpy(&own->sender, operation->bytes, sizeof own->sender);
    tryst_free(operation);
    if (is_awaited)
        begin_receiving(own);
}

static MPIR_Request *create(MPIR_Request_kind_t kind, const void *base, int partitions,
                            MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm)
{
    static unsigned made;
    MPIR_Request *request = MPIR_Request_create(kind);
    MPI_Aint item_size;
    MPIR_cc_set(&request->cc, 0);
    MPIR_Part_request_inactivate(request);
    request->u.part.partitions = partitions = MPL_MAX(partitions, 0);
    request->dev.match.parts.rank = request->status.MPI_SOURCE = rank;
    request->status.MPI_TAG = rank == MPI_PROC_NULL ? MPI_ANY_TAG : tag;
    MPIR_STATUS_SET_COUNT(request->status, 0);
    tryst_request_set_comm(request, comm);
    MPIR_Comm_save_inactive_request(comm, request);
    request->dev.datatype = count ? type : TRYST_BYTE;
    tryst_request_hold_type(request);
    MPIR_Datatype_get_size_macro(request->dev.datatype, item_size);

    struct partitioned *own = tryst_alloc(sizeof *own + (size_t) partitions * sizeof *own->missing);
    size_t size = (size_t) (count * item_size);
    int own_tag = INT_MIN | MPIR_TAG_COLL_BIT | (int) (made++ % (unsigned) MPIR_TAG_COLL_BIT);
    *own = (struct partitioned){request, (char *) base, count, size,
                                .sender = {size, partitions, own_tag}};
    request->dev.real_user_buf = own;
    if (rank != MPI_PROC_NULL) {
        own->setup = create_operation(own, sizeof own->sender, end_setup);
        start_transfer(own->setup, memcpy(own->setup->bytes, &own->sender, sizeof own->sender),
                       sizeof own->sender, TRYST_BYTE, INT_MIN | tag);
    }
    return request;
}

int MPID_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                    int dest, int tag, MPIR_Comm *comm, MPIR_Info *info, MPIR_Request **request)
{
    (void) info;
    TRYST_RETURN_IF_TOO_MANY_REQUESTS(true);
    *request = create(MPIR_REQUEST_KIND__PART_SEND, buf, partitions, (MPI_Aint) count, datatype,
                      dest, tag, comm);
    return MPI_SUCCESS;
}

int MPID_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source,
                    int tag, MPIR_Comm *comm, MPIR_Info *info, MPIR_Request **request)
{
    (void) info;
    TRYST_RETURN_IF_TOO_MANY_REQUESTS(true);
    *request = create(MPIR_REQUEST_KIND__PART_RECV, buf, partitions, (MPI_Aint) count, datatype,
                      source, tag, comm);
    return MPI_SUCCESS;
}

void tryst_partitioned_start(MPIR_Request *request)
{
    struct partitioned *own = partitioned_of(request);
    for (int i = 0; i < request->u.part.partitions; i++)
        own->missing[i] = is_sender(own) ? 1 : own->partition_size;
    MPIR_Part_request_activate(request);
    MPIR_cc_set(&request->cc, 1);
    MPIR_Request_add_ref(request);
    request->status.MPI_ERROR = MPI_SUCCESS;
    own->under_way = 1;
    own->unannounced = request->u.part.partitions;
    if (request->dev.match.parts.rank == MPI_PROC_NULL || (is_sender(own) && !own->unannounced))
        release_round(own);
    else if (!is_sender(own) && !own->setup)
        begin_receiving(own);
}

void tryst_partitioned_free(MPIR_Request *request)
{
    struct partitioned *own = partitioned_of(request);
    if (own->setup)
        own->setup->owner = nullptr;
    tryst_free(own);
}

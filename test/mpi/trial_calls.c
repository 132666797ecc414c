/* The six variants of each collective. */
#include "trial.h"

#define IN_FORM(blocking, nonblocking, persistent, ...)                                            \
    (call->form == BLOCKING      ? blocking(__VA_ARGS__)                                           \
     : call->form == NONBLOCKING ? nonblocking(__VA_ARGS__, request)                               \
                                 : persistent(__VA_ARGS__, MPI_INFO_NULL, request))

/* ARGUMENTS is a macro that takes the name of a member of struct division. */
#define CALL(Name, name, ARGUMENTS)                                                                \
    (call->wide                                                                                    \
         ? IN_FORM(MPI_##Name##_c, MPI_I##name##_c, MPI_##Name##_init_c, ARGUMENTS(wide),          \
                   call->comm)                                                                     \
         : IN_FORM(MPI_##Name, MPI_I##name, MPI_##Name##_init, ARGUMENTS(narrow), call->comm))

#define ONE(division, size) (division)->size.counts[0], (division)->types[0]
#define MANY(division, size) (division)->size.counts, (division)->size.displacements
#define SEND(size) call->from, ONE(call->sent, size)
#define SEND_V(size) call->from, MANY(call->sent, size), call->sent->types[0]
#define RECEIVE(size) call->to, ONE(call->received, size)
#define RECEIVE_V(size) call->to, MANY(call->received, size), call->received->types[0]

#define FOR_BCAST(size) RECEIVE(size), call->root
#define FOR_GATHER(size) SEND(size), RECEIVE(size), call->root
#define FOR_GATHERV(size) SEND(size), RECEIVE_V(size), call->root
#define FOR_SCATTERV(size) SEND_V(size), RECEIVE(size), call->root
#define FOR_ALLGATHER(size) SEND(size), RECEIVE(size)
#define FOR_ALLGATHERV(size) SEND(size), RECEIVE_V(size)
#define FOR_ALLTOALLV(size) SEND_V(size), RECEIVE_V(size)
#define FOR_ALLTOALLW(size)                                                                        \
    call->from, MANY(call->sent, size), call->sent->types, call->to, MANY(call->received, size),   \
        call->received->types
#define FOR_NEIGHBOR_ALLTOALLW(size)                                                               \
    call->from, call->sent->size.counts, call->sent->wide.displacements, call->sent->types,        \
        call->to, call->received->size.counts, call->received->wide.displacements,                 \
        call->received->types
#define FOR_ALLREDUCE(size) call->from, RECEIVE(size), call->op
#define FOR_REDUCE(size) FOR_ALLREDUCE(size), call->root
#define FOR_REDUCE_SCATTER(size)                                                                   \
    call->from, call->to, call->received->size.counts, call->received->types[0], call->op

static int dispatch(const struct call *call, MPI_Request *request)
{
    switch (call->collective) {
    case BARRIER:
        return IN_FORM(MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, call->comm);
    case BCAST:
        return CALL(Bcast, bcast, FOR_BCAST);
    case GATHER:
        return CALL(Gather, gather, FOR_GATHER);
    case GATHERV:
        return CALL(Gatherv, gatherv, FOR_GATHERV);
    case SCATTER:
        return CALL(Scatter, scatter, FOR_GATHER);
    case SCATTERV:
        return CALL(Scatterv, scatterv, FOR_SCATTERV);
    case ALLGATHER:
        return CALL(Allgather, allgather, FOR_ALLGATHER);
    case ALLGATHERV:
        return CALL(Allgatherv, allgatherv, FOR_ALLGATHERV);
    case ALLTOALL:
        return CALL(Alltoall, alltoall, FOR_ALLGATHER);
    case ALLTOALLV:
        return CALL(Alltoallv, alltoallv, FOR_ALLTOALLV);
    case ALLTOALLW:
        return CALL(Alltoallw, alltoallw, FOR_ALLTOALLW);
    case REDUCE:
        return CALL(Reduce, reduce, FOR_REDUCE);
    case ALLREDUCE:
        return CALL(Allreduce, allreduce, FOR_ALLREDUCE);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter, reduce_scatter, FOR_REDUCE_SCATTER);
    case REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, reduce_scatter_block, FOR_ALLREDUCE);
    case SCAN:
        return CALL(Scan, scan, FOR_ALLREDUCE);
    case EXSCAN:
        return CALL(Exscan, exscan, FOR_ALLREDUCE);
    case NEIGHBOR_ALLGATHER:
        return CALL(Neighbor_allgather, neighbor_allgather, FOR_ALLGATHER);
    case NEIGHBOR_ALLGATHERV:
        return CALL(Neighbor_allgatherv, neighbor_allgatherv, FOR_ALLGATHERV);
    case NEIGHBOR_ALLTOALL:
        return CALL(Neighbor_alltoall, neighbor_alltoall, FOR_ALLGATHER);
    case NEIGHBOR_ALLTOALLV:
        return CALL(Neighbor_alltoallv, neighbor_alltoallv, FOR_ALLTOALLV);
    case NEIGHBOR_ALLTOALLW:
        return CALL(Neighbor_alltoallw, neighbor_alltoallw, FOR_NEIGHBOR_ALLTOALLW);
    default:
        return MPI_ERR_ARG;
    }
}

MPI_Request call_collective(const struct call *call)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int error = dispatch(call, &request), length;
    if (error) {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(error, text, &length);
        fprintf(stderr, "%s\n", text);
    }
    CHECK(error == MPI_SUCCESS);
    return request;
}

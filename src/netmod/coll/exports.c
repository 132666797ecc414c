/* A blocking collective that repeats a recent one has passed MPICH's checks then, and those cost as
 * much as a short call. Any other goes to its PMPI twin. See netmod/pt2pt/calls.h. */
#include "forms.h"
#include "netmod/pt2pt/calls.h"

#ifdef TRYST_EXPORTS_CALLS

/* A tool may have changed these since. */
#define TAKES(NAME)                                                                                \
    (TRYST_IS_AUTOMATIC(NAME) && MPIR_CVAR_##NAME##_DEVICE_COLLECTIVE &&                           \
     MPIR_CVAR_DEVICE_COLLECTIVES != MPIR_CVAR_DEVICE_COLLECTIVES_none)

/* Unless it returns NULL, it has entered the call. */
[[gnu::always_inline]] static inline struct tryst_collective *
recall(bool is_taken, MPI_Comm handle, enum tryst_coll_kind kind, const void *from, int from_count,
       MPI_Datatype from_type, const void *to, int to_count, MPI_Datatype to_type, MPI_Op op,
       int root)
{
    MPIR_Comm *comm = tryst_plain_comm(handle);
    if (!comm || !is_taken)
        return nullptr;
    TRYST_MAKE_INTERNAL(from_type);
    TRYST_MAKE_INTERNAL(to_type);
    tryst_call_enter();
    struct tryst_collective *recent = tryst_collective_recall(
        tryst_key_of(comm, kind, from, from_count, from_type, to, to_count, to_type, op, root));
    if (!recent)
        tryst_call_leave(nullptr, nullptr, MPI_SUCCESS);
    return recent;
}

static inline int run(struct tryst_collective *collective, const char *name)
{
    MPIR_Comm *comm = collective->key.comm;
    return tryst_call_leave(comm, name, tryst_collective_run(collective));
}

int MPI_Barrier(MPI_Comm comm)
{
    struct tryst_collective *recent = recall(TAKES(BARRIER), comm, TRYST_BARRIER, nullptr, 0,
                                             MPI_BYTE, nullptr, 0, MPI_BYTE, MPI_NO_OP, 0);
    return recent ? run(recent, "MPI_Barrier") : PMPI_Barrier(comm);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    struct tryst_collective *recent = recall(TAKES(BCAST), comm, TRYST_BROADCAST, nullptr, 0,
                                             MPI_BYTE, buffer, count, datatype, MPI_NO_OP, root);
    return recent ? run(recent, "MPI_Bcast") : PMPI_Bcast(buffer, count, datatype, root, comm);
}

int MPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct tryst_collective *recent =
        recall(TAKES(GATHER), comm, TRYST_GATHER, sendbuf, sendcount, sendtype, recvbuf, recvcount,
               recvtype, MPI_NO_OP, root);
    return recent ? run(recent, "MPI_Gather")
                  : PMPI_Gather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root,
                                comm);
}

int MPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct tryst_collective *recent =
        recall(TAKES(SCATTER), comm, TRYST_SCATTER, sendbuf, sendcount, sendtype, recvbuf,
               recvcount, recvtype, MPI_NO_OP, root);
    return recent ? run(recent, "MPI_Scatter")
                  : PMPI_Scatter(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root,
                                 comm);
}

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct tryst_collective *recent =
        recall(TAKES(ALLGATHER), comm, TRYST_ALLGATHER, sendbuf, sendcount, sendtype, recvbuf,
               recvcount, recvtype, MPI_NO_OP, 0);
    return recent
               ? run(recent, "MPI_Allgather")
               : PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct tryst_collective *recent =
        recall(TAKES(ALLTOALL), comm, TRYST_ALLTOALL, sendbuf, sendcount, sendtype, recvbuf,
               recvcount, recvtype, MPI_NO_OP, 0);
    return recent ? run(recent, "MPI_Alltoall")
                  : PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm)
{
    struct tryst_collective *recent = recall(TAKES(REDUCE), comm, TRYST_REDUCE, sendbuf, count,
                                             datatype, recvbuf, count, datatype, op, root);
    return recent ? run(recent, "MPI_Reduce")
                  : PMPI_Reduce(sendbuf, recvbuf, count, datatype, op, root, comm);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    struct tryst_collective *recent = recall(TAKES(ALLREDUCE), comm, TRYST_ALLREDUCE, sendbuf,
                                             count, datatype, recvbuf, count, datatype, op, 0);
    return recent ? run(recent, "MPI_Allreduce")
                  : PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm)
{
    struct tryst_collective *recent = recall(TAKES(SCAN), comm, TRYST_SCAN, sendbuf, count,
                                             datatype, recvbuf, count, datatype, op, 0);
    return recent ? run(recent, "MPI_Scan")
                  : PMPI_Scan(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm)
{
    struct tryst_collective *recent = recall(TAKES(EXSCAN), comm, TRYST_EXSCAN, sendbuf, count,
                                             datatype, recvbuf, count, datatype, op, 0);
    return recent ? run(recent, "MPI_Exscan")
                  : PMPI_Exscan(sendbuf, recvbuf, count, datatype, op, comm);
}

#endif

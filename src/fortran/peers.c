#include "sections.h"

int tryst_peer_count(MPI_Comm comm, int *count)
{
    int inter = *count = 0;
    PMPI_Comm_test_inter(comm, &inter);
    return inter ? PMPI_Comm_remote_size(comm, count) : PMPI_Comm_size(comm, count);
}

static int degree(MPI_Comm comm, bool outgoing)
{
    int topology = MPI_UNDEFINED, in = 0, out = 0, rank, weighted;
    PMPI_Topo_test(comm, &topology);
    switch (topology) {
    case MPI_CART:
        PMPI_Cartdim_get(comm, &in);
        return 2 * in;
    case MPI_GRAPH:
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, &in);
        return in;
    case MPI_DIST_GRAPH:
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
        return outgoing ? out : in;
    default:
        return 0;
    }
}

int tryst_indegree(MPI_Comm comm, int *count)
{
    *count = degree(comm, false);
    return MPI_SUCCESS;
}

int tryst_outdegree(MPI_Comm comm, int *count)
{
    *count = degree(comm, true);
    return MPI_SUCCESS;
}

/* The communicators of trials: some of the ranks, often out of order. */
#include "trial.h"

static void make_cartesian(struct group *group, MPI_Comm members, uint64_t seed)
{
    int dimensions = 1 + (int) draw(&seed, 3), sizes[3] = {}, periodic[3];
    for (int i = 0; i < dimensions; i++)
        periodic[i] = draw(&seed, 3) > 0;
    MPI_Dims_create(group->size, dimensions, sizes);
    MPI_Cart_create(members, dimensions, sizes, periodic, false, &group->comm);
    group->in_degree = group->out_degree = 2 * dimensions;
    for (int edge = 0; edge < 2 * dimensions; edge++) {
        int ends[2];
        MPI_Cart_shift(group->comm, edge / 2, 1, &ends[0], &ends[1]);
        int other = ends[edge % 2];
        /* What is sent upwards arrives from below, even where both neighbours are one rank. */
        group->out[edge] = (struct message){.from = rank, .label = edge};
        group->in[edge] = (struct message){
            .from = other == MPI_PROC_NULL ? other : group->peers[other], .label = edge ^ 1};
    }
}

/* Up to two, from a rank to itself too. */
static int edges_between(const struct group *group, uint64_t seed, int from, int to)
{
    bool swap = group->kind == GRAPH && from > to;
    return (int) (hash(seed, swap ? to : from, swap ? from : to) % 5 / 2);
}

static void make_graph(struct group *group, MPI_Comm members, uint64_t seed)
{
    int sources[MAX_BLOCKS], targets[MAX_BLOCKS];
    for (int other = 0; other < group->size; other++) {
        for (int i = 0; i < edges_between(group, seed, other, group->me); i++) {
            sources[group->in_degree] = other;
            group->in[group->in_degree++] =
                (struct message){.from = group->peers[other], .label = 2 * group->me + i};
        }
        for (int i = 0; i < edges_between(group, seed, group->me, other); i++) {
            targets[group->out_degree] = other;
            group->out[group->out_degree++] =
                (struct message){.from = rank, .label = 2 * other + i};
        }
    }
    if (group->kind == DISTRIBUTED_GRAPH) {
        MPI_Dist_graph_create_adjacent(members, group->in_degree, sources, MPI_UNWEIGHTED,
                                       group->out_degree, targets, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                       false, &group->comm);
        return;
    }
    int ends[MAX_MEMBERS], edges[MAX_MEMBERS * MAX_BLOCKS], count = 0;
    for (int from = 0; from < group->size; from++) {
        for (int to = 0; to < group->size; to++)
            for (int i = 0; i < edges_between(group, seed, from, to); i++)
                edges[count++] = to;
        ends[from] = count;
    }
    MPI_Graph_create(members, group->size, ends, edges, false, &group->comm);
}

struct group group_open(enum group_kind kind, uint64_t seed)
{
    CHECK(ranks >= 2 && ranks <= MAX_MEMBERS);
    int order[MAX_MEMBERS] = {}, place = 0;
    bool shuffled = draw(&seed, 2);
    for (int i = 0; i < ranks; i++) {
        int other = shuffled ? (int) draw(&seed, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    while (order[place] != rank)
        place++;

    int fewest = kind == INTER ? 2 : 1;
    int total = draw(&seed, 4) ? fewest + (int) draw(&seed, ranks - fewest + 1) : ranks;
    int border = kind == INTER ? 1 + (int) draw(&seed, total - 1) : total;
    struct group group = {.kind = kind, .comm = MPI_COMM_NULL, .side = place >= border};
    MPI_Comm members;
    MPI_Comm_split(WORLD, place < total ? group.side : MPI_UNDEFINED, place, &members);
    if (members == MPI_COMM_NULL)
        return group;
    MPI_Comm_rank(members, &group.me);
    MPI_Comm_size(members, &group.size);
    bool peers_follow = kind == INTER && !group.side;
    group.peer_count = peers_follow ? total - border : border;
    memcpy(group.peers, order + (peers_follow ? border : 0), group.peer_count * sizeof *order);

    if (kind == INTRA)
        MPI_Comm_dup(members, &group.comm);
    else if (kind == INTER)
        MPI_Intercomm_create(members, 0, WORLD, group.peers[0], 0, &group.comm);
    else if (kind == CARTESIAN)
        make_cartesian(&group, members, seed);
    else
        make_graph(&group, members, seed);
    MPI_Comm_free(&members);
    MPI_Comm_set_errhandler(group.comm, MPI_ERRORS_RETURN);
    return group;
}

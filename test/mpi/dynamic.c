/* Jobs that meet, and MPI that starts more than once. */
#include <dirent.h>
#include <malloc.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

static void swap_with_all(MPI_Comm comm, int others)
{
    int own;
    MPI_Comm_rank(comm, &own);
    for (int step = 0; step < others; step++) {
        int other = (step + others - own % others) % others;
        struct data out = data_open(ODD_BLOCKS, 400000), in = data_open(CONTIGUOUS, 400000);
        data_fill(&out, (uint64_t) own);
        MPI_Sendrecv(out.base, 1, out.type, other, 0, in.base, 1, in.type, other, 0, comm,
                     MPI_STATUS_IGNORE);
        data_check(&in, (uint64_t) other, in.size);
        data_close(&out);
        data_close(&in);
    }
}

static void talk_and_part(MPI_Comm *other_job, bool high)
{
    MPI_Comm merged;
    int size;
    MPI_Intercomm_merge(*other_job, high, &merged);
    MPI_Comm_size(merged, &size);
    swap_with_all(merged, size);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(other_job);
}

TEST(spawned)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    CHECK(parent != MPI_COMM_NULL);
    talk_and_part(&parent, true);
}

static void spawn(int children)
{
    MPI_Comm other_job;
    MPI_Comm_spawn(program, (char *[]){"spawned", nullptr}, children, MPI_INFO_NULL, 0, WORLD,
                   &other_job, MPI_ERRCODES_IGNORE);
    talk_and_part(&other_job, false);
}

TEST(spawn)
{
    spawn(2);
    spawn(1);
}

/* Once the library has seen the last child go. */
static int open_descriptors(void)
{
    int count = 0, found;
    for (int i = 0; i < 300; i++, usleep(1000))
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
    DIR *listing = opendir("/proc/self/fd");
    CHECK(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

/* A library's pool may grow by a step at any time, but a leak shows in every stretch. */
TEST(spawn_cycles)
{
    size_t least_growth = SIZE_MAX;
    for (int i = 0; i < 10; i++)
        spawn(1);
    int descriptors = open_descriptors(), descriptors_now = 0;
    for (int stretch = 0; stretch < 4; stretch++) {
        size_t before = mallinfo2().uordblks;
        for (int i = 0; i < 25; i++)
            spawn(1);
        descriptors_now = open_descriptors();
        size_t after = mallinfo2().uordblks, growth = after > before ? after - before : 0;
        least_growth = growth < least_growth ? growth : least_growth;
    }
    CONTEXT("%d to %d descriptors, %zu more bytes", descriptors, descriptors_now, least_growth);
    CHECK(descriptors_now <= descriptors + 2 && least_growth < 16 * KIB);
}

static void expect_port_error(const char *port)
{
    MPI_Comm comm;
    int class;
    CONTEXT("%.200s", port);
    MPI_Error_class(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &comm), &class);
    CHECK(class == MPI_ERR_PORT);
}

/* Each must fail at once, long before the time-out of MPI_Comm_connect. */
TEST(bad_port)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Close_port(port);
    }
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    if (rank == 1) {
        expect_port_error("tag#0$nonsense#1$");
        expect_port_error(port);
        char *key = strstr(port, "tryst#") + strlen("tryst#");
        *key = *key == '0' ? '1' : '0';
        expect_port_error(port);
    }
    MPI_Barrier(WORLD);
}

/* A refused session must leave nothing initialised, or the launcher takes the exit for a death. */
static void be_refused_a_session(void)
{
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "nonesuch");
    CHECK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session) != MPI_SUCCESS);
    MPI_Info_free(&info);
}

/* Each refusal polls, and so many idle polls yield. */
TEST_STARTING_MPI(strict_finalize)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "strict_finalize", "1");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    for (int i = 0; i < 2000; i++)
        CHECK(MPI_Session_finalize(&session) != MPI_SUCCESS);
    MPI_Group_free(&group);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS);
}

TEST_STARTING_MPI(sessions)
{
    be_refused_a_session();
    for (unsigned long left = number_setting("TRYST_TEST_COUNT", 3); left; left--) {
        struct session own_session = session_open();
        MPI_Comm comm = own_session.comm;
        int size;
        MPI_Comm_size(comm, &size);
        swap_with_all(comm, size);

        /* A fine-grained eager message in several records takes one of ch3's pooled buffers. */
        int own;
        MPI_Comm_rank(comm, &own);
        struct data data = data_open(TINY_BLOCKS, 60000);
        if (own == 0)
            data_fill(&data, 5);
        if (own == 0)
            MPI_Ssend(data.base, 1, data.type, 1, 1, comm);
        if (own == 1)
            MPI_Recv(data.base, 1, data.type, 0, 1, comm, MPI_STATUS_IGNORE);
        data_check(&data, 5, own < 2 ? data.size : 0);
        data_close(&data);
        session_close(&own_session);
    }
}

static void *open_and_close_sessions(void *is_over)
{
    for (MPI_Session session; !atomic_load((atomic_bool *) is_over); MPI_Session_finalize(&session))
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    return nullptr;
}

/* Both take two locks, and must take them in one order. */
TEST_STARTING_MPI(sessions_in_threads)
{
    struct session own = session_open();
    atomic_bool is_over = false;
    pthread_t other;
    CHECK(!pthread_create(&other, nullptr, open_and_close_sessions, &is_over));
    for (int i = 0; i < 3000; i++) {
        MPI_Comm comm;
        CHECK(!MPI_Comm_create_from_group(own.group, "threads", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                          &comm));
        MPI_Comm_free(&comm);
    }
    is_over = true;
    pthread_join(other, nullptr);
    session_close(&own);
}

void open_port_by_file(char *port)
{
    if (rank != 0)
        return;
    FILE *file = fopen(needed_setting("TRYST_TEST_PORT"), "w");
    MPI_Open_port(MPI_INFO_NULL, memset(port, 0, MPI_MAX_PORT_NAME));
    CHECK(file && fwrite(port, MPI_MAX_PORT_NAME, 1, file) == 1 && !fclose(file));
}

MPI_Comm connect_by_file(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other_job;
    if (rank == 0) {
        FILE *file = fopen(needed_setting("TRYST_TEST_PORT"), "r");
        CHECK(file && fread(port, sizeof port, 1, file) == 1 && !fclose(file));
    }
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other_job);
    return other_job;
}

/* This and `connect` run as separate jobs. */
TEST(accept)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other_job;
    open_port_by_file(port);
    for (int round = 0; round < 5; round++) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other_job);
        talk_and_part(&other_job, false);
    }
    if (rank == 0)
        MPI_Close_port(port);
}

TEST(connect)
{
    for (int round = 0; round < 5; round++) {
        MPI_Comm other_job = connect_by_file();
        talk_and_part(&other_job, true);
    }
}

TEST(join)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *generic = (struct sockaddr *) &address;
    socklen_t size = sizeof address;
    int own = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(own >= 0);
    CHECK(rank == 1 ||
          (!bind(own, generic, size) && !listen(own, 1) && !getsockname(own, generic, &size)));
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    CHECK(rank == 0 || !connect(own, generic, size));
    MPI_Comm joined;
    MPI_Comm_join(rank == 0 ? accept(own, nullptr, nullptr) : own, &joined);
    talk_and_part(&joined, rank);
}

/* The others are in MPI_Finalize before the last rank has sent anything. */
TEST(late_reduce)
{
    int late = getpid() % ranks, sum = 0, one = 1;
    if (rank == late || rank == ranks - 1)
        usleep((useconds_t) getpid() * 7919 % 6000);
    MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
    CHECK(rank != 0 || sum == ranks);
}

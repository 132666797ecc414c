/* Peers that die, links that are cut, and peers that only seem so. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "harness.h"

enum { STEPS = 4 };

static void *unused_pages(size_t size)
{
    void *pages = calloc(size, 1);
    CHECK(pages);
    return pages;
}

/* No rank may die while another is still in MPI_Init, or in a collective. */
static void await_all_outside_mpi(void)
{
    flags_open();
    flag_raise(rank);
    for (int other = 0; other < ranks; other++)
        CHECK(flag_await(other, 60));
}

/* Returns once it is gone: until then, its windows answer. */
static void end_last_rank(void)
{
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, ranks - 1, WORLD);
    struct pollfd victim = {.fd = pidfd_open(pid, 0), .events = POLLIN};
    CHECK(victim.fd >= 0);
    await_all_outside_mpi();
    if (rank == ranks - 1)
        _exit(EXIT_FAILURE);
    while (poll(&victim, 1, -1) < 0) /* the launcher announces a death by a signal */
        CHECK(errno == EINTR);
    close(victim.fd);
}

/* Starts its side of a transfer with rank 0, and gives it this many turns. */
static void take_steps(bool sending, int steps)
{
    struct data data = data_open(rank % 3 ? CONTIGUOUS : ODD_BLOCKS, 64 * MIB);
    MPI_Request request;
    int done;
    MPI_Recv(nullptr, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
    if (sending)
        MPI_Isend(data.base, 1, data.type, 0, 0, WORLD, &request);
    else if (steps > 0)
        MPI_Irecv(data.base, 1, data.type, 0, 0, WORLD, &request);
    for (int step = 1; step < steps; step++, usleep(1000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static int transfer_with(int victim, bool sending, void *bytes)
{
    int class;
    MPI_Send(nullptr, 0, MPI_BYTE, victim, 1, WORLD);
    MPI_Error_class(sending
                        ? MPI_Send(bytes, 64 * MIB, MPI_BYTE, victim, 0, WORLD)
                        : MPI_Recv(bytes, 64 * MIB, MPI_BYTE, victim, 0, WORLD, MPI_STATUS_IGNORE),
                    &class);
    return class;
}

/* Needs fault tolerance, and 2 + 2 * STEPS ranks. All but the first two exit in mid-transfer, as
 * sender or receiver, each at another step. */
TEST(survivors)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    await_all_outside_mpi();
    if (rank >= 2) {
        take_steps(rank % 2, rank / 2 - 1);
        _exit(EXIT_FAILURE);
    }
    void *bytes = unused_pages(64 * MIB);
    for (int victim = 2; rank == 0 && victim < ranks; victim++) {
        CONTEXT("victim %d", victim);
        /* The transfer may have ended in time, unless the receiver never began. */
        MPI_Request unanswered[2];
        for (size_t i = 0; i < COUNT_OF(unanswered); i++)
            MPI_Issend(bytes, 8, MPI_BYTE, victim, 3, WORLD, &unanswered[i]);
        int class = transfer_with(victim, victim % 2 == 0, bytes);
        CHECK(class == MPIX_ERR_PROC_FAILED || (class == MPI_SUCCESS && victim != 2));
        for (size_t i = 0; i < COUNT_OF(unanswered); i++) {
            MPI_Error_class(MPI_Wait(&unanswered[i], MPI_STATUS_IGNORE), &class);
            CHECK(class == MPIX_ERR_PROC_FAILED);
        }
        CHECK(transfer_with(victim, true, bytes) == MPIX_ERR_PROC_FAILED);
        CHECK(transfer_with(victim, false, bytes) == MPIX_ERR_PROC_FAILED);
    }
    free(bytes);
    struct data out = data_open(ODD_BLOCKS, MIB), in = data_open(CONTIGUOUS, MIB);
    data_fill(&out, (uint64_t) rank);
    CHECK(!MPI_Sendrecv(out.base, 1, out.type, 1 - rank, 2, in.base, 1, in.type, 1 - rank, 2, WORLD,
                        MPI_STATUS_IGNORE));
    data_check(&in, 1 - (uint64_t) rank, MIB);
    data_close(&out);
    data_close(&in);
    if (rank == 0)
        puts("the survivors carried on");
    fflush(stdout);
}

/* Needs fault tolerance. Rank 0 hears of the death only within MPI_Finalize. */
TEST(late_death)
{
    await_all_outside_mpi();
    if (rank == 1) {
        usleep(200000);
        _exit(EXIT_FAILURE);
    }
    MPI_Finalize();
    puts("the survivors carried on");
    exit(EXIT_SUCCESS);
}

/* Never ends by itself. In the midst of a transfer, at the step TRYST_TEST_STEP, or with
 * TRYST_TEST_AT_ONCE before any contact, rank 1 runs the command TRYST_TEST_BLOW, or exits with
 * TRYST_TEST_EXIT, or else is killed. */
TEST(struck)
{
    int step = (int) number_setting("TRYST_TEST_STEP", 0);
    if (rank == 1) {
        if (!getenv("TRYST_TEST_AT_ONCE"))
            take_steps(step % 2, step / 2);
        if (getenv("TRYST_TEST_EXIT"))
            _exit(3);
        if (getenv("TRYST_TEST_BLOW"))
            run_shell(needed_setting("TRYST_TEST_BLOW"));
        else
            CHECK(!raise(SIGKILL));
    } else if (rank == 0) {
        usleep(getenv("TRYST_TEST_AT_ONCE") ? 500000 : 0);
        void *bytes = unused_pages(64 * MIB);
        transfer_with(1, step % 2 == 0, bytes);
        free(bytes);
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE);
}

/* Needs a time-out of a second. Rank 1 computes before the first contact, with a rendezvous under
 * way, and with its buffers full. */
TEST(computing)
{
    static char bytes[MIB];
    const struct {
        int messages, size;
    } phases[] = {{1, 8}, {1, MIB}, {300, 100000}};
    for (size_t phase = 0; phase < COUNT_OF(phases); phase++) {
        if (rank == 1)
            usleep(2800000);
        for (int i = 0; i < phases[phase].messages; i++)
            CHECK(rank == 0 ? !MPI_Ssend(bytes, phases[phase].size, MPI_BYTE, 1, 0, WORLD)
                            : !MPI_Recv(bytes, MIB, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
    }
}

static int synchronise(unsigned long how, MPI_Win window, MPI_Group dead)
{
    int value = 0, error;
    switch (how) {
    case 0:
    case 1: /* rank 1 lives, but the dead rank holds its lock */
        if (!(error = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2 - (int) how, 0, window)) &&
            !(error = MPI_Get(&value, 1, MPI_INT, 2 - (int) how, 0, 1, MPI_INT, window)))
            error = MPI_Win_unlock(2 - (int) how, window);
        return error;
    case 2:
        if (!(error = MPI_Win_lock_all(0, window)) &&
            !(error = MPI_Put(&value, 1, MPI_INT, 2, 0, 1, MPI_INT, window)))
            error = MPI_Win_flush_all(window);
        return error;
    case 3:
        return (error = MPI_Win_post(dead, 0, window)) ? error : MPI_Win_wait(window);
    case 4:
        if (!(error = MPI_Win_start(dead, 0, window)) &&
            !(error = MPI_Put(&value, 1, MPI_INT, 2, 0, 1, MPI_INT, window)))
            error = MPI_Win_complete(window);
        return error;
    case 5:
        return (error = MPI_Win_fence(0, window)) ? error : MPI_Win_fence(0, window);
    default:
        return MPI_Win_free(&window);
    }
}

/* Needs fault tolerance, 3 ranks and a network. The last dies while rank 1 holds its own lock for
 * too long. */
TEST(late_target)
{
    enum { SIZE = 1 << 20 };
    static char memory[SIZE];
    char *data = mmap(nullptr, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Win window;
    int flag;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Win_create(memory, SIZE, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    end_last_rank();
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Put(memset(data, 1, SIZE), SIZE, MPI_BYTE, 1, 0, SIZE, MPI_BYTE, window);
        CHECK(MPI_Win_unlock(1, window) != MPI_SUCCESS && !munmap(data, SIZE));
        flag_raise(7);
    } else {
        while (!flag_await(7, 0.001))
            MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Win_unlock(1, window);
    }
    for (int polls = 0; polls < 200; polls++, usleep(1000))
        MPI_Iprobe(!rank, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!memory[0]);
    if (rank == 0)
        puts("the survivors carried on");
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

/* Needs fault tolerance, and 3 ranks. The last dies, and each kind of synchronisation fails. */
TEST(dead_target)
{
    enum { KINDS = 7, FIRST_COLLECTIVE = 5 };
    MPI_Win windows[KINDS];
    MPI_Group all, dead;
    static int memory[KINDS];
    int value;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){2}, &dead);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int how = 0; how < KINDS; how++) {
        MPI_Win_create(&memory[how], sizeof(int), 1, MPI_INFO_NULL, WORLD, &windows[how]);
        MPI_Win_set_errhandler(windows[how], MPI_ERRORS_RETURN);
    }
    if (rank == 2) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, windows[1]);
        MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, windows[1]);
        MPI_Win_flush(1, windows[1]);
    }
    end_last_rank();
    for (unsigned long how = rank == 0 ? 0 : FIRST_COLLECTIVE; how < KINDS; how++) {
        CONTEXT("kind %lu", how);
        CHECK(synchronise(how, windows[how], dead) != MPI_SUCCESS);
    }
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        puts("the survivors carried on");
    fflush(stdout);
    _exit(EXIT_SUCCESS); /* its windows cannot be freed */
}

/* Needs fault tolerance, and 4 ranks. The last dies, and every wait that depends on it ends. */
TEST(dead_member)
{
    enum { LARGE = 1 << 20 };
    char *in = calloc(LARGE, 1), *out = calloc(LARGE, 1);
    MPI_Comm survivors;
    MPI_Request request;
    int class;
    MPI_Comm_split(WORLD, rank == ranks - 1, 0, &survivors);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    end_last_rank();
    CHECK(MPI_Barrier(WORLD) != MPI_SUCCESS);
    MPI_Error_class(MPI_Bcast(in, 1, MPI_BYTE, ranks - 1, WORLD), &class);
    CHECK(class == MPIX_ERR_PROC_FAILED);
    CHECK(MPI_Allreduce(in, out, LARGE, MPI_BYTE, MPI_BOR, WORLD) != MPI_SUCCESS);
    MPI_Iallgather(in, LARGE / ranks, MPI_BYTE, out, LARGE / ranks, MPI_BYTE, WORLD, &request);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    check_allreduce(survivors, 100000, 0);
    if (rank == 0)
        puts("the survivors carried on");
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

/* Needs fault tolerance, and a time-out of a second. TRYST_TEST_BLOW cuts the link in mid-transfer,
 * and TRYST_TEST_CURE mends it once the receive has failed. The buffer must stay the program's. */
TEST(failed_buffer)
{
    const size_t size = 256 * MIB;
    char *bytes = unused_pages(size);
    MPI_Request request;
    int done;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Isend(memset(bytes, 1, size), (int) size, MPI_BYTE, 0, 0, WORLD, &request);
        for (int i = 0; i < 20; i++, usleep(1000))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        run_shell(needed_setting("TRYST_TEST_BLOW"));
        for (int i = 0; i < 20; i++, usleep(1000))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        sleep(5);
        run_shell(needed_setting("TRYST_TEST_CURE"));
        pause(); /* until the other's exit ends the job */
    } else {
        CHECK(MPI_Recv(bytes, (int) size, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE));
        memset(bytes, 0, size);
        for (double start = MPI_Wtime(); MPI_Wtime() - start < 5; usleep(1000))
            MPI_Iprobe(0, 0, WORLD, &done, MPI_STATUS_IGNORE);
        CHECK(!memchr(bytes, 1, size));
        puts("the survivors carried on");
        fflush(stdout);
    }
    _exit(EXIT_SUCCESS);
}

/* Rank 0 waits, in turn, in ways that MPIR_CVAR_TRYST_STUCK must tell apart. */
TEST(stuck)
{
    static char bytes[MIB];
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Irecv(bytes, 100, MPI_BYTE, 1, 42, WORLD, &requests[0]);
        MPI_Isend(bytes + 100, 600000, MPI_BYTE, 1, 43, WORLD, &requests[1]);
        for (size_t i = 0; i < COUNT_OF(requests); i++)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    } else {
        usleep(1500000);
        MPI_Send(bytes, 100, MPI_BYTE, 0, 42, WORLD);
        MPI_Recv(bytes, 600000, MPI_BYTE, 0, 43, WORLD, MPI_STATUS_IGNORE);
        usleep(1500000);
    }
    MPI_Barrier(WORLD);
}

/* What is not of the job must stay out of it, and do it no harm. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

/* The port, if this descriptor listens on one. */
static bool listens(int fd, struct sockaddr_in *address)
{
    int listening = 0;
    socklen_t size = sizeof listening, address_size = sizeof *address;
    return !getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) && listening &&
           !getsockname(fd, (struct sockaddr *) address, &address_size) &&
           address->sin_family == AF_INET;
}

/* Each rank calls its own ports, ours and the library's, and says nothing, a little or a lot. */
TEST(strays)
{
    static const size_t sizes[] = {0, 3, 16, 5000};
    unsigned char noise[5000];
    int strays[64], count = 0;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = pattern(1, i);
    for (int fd = 0; fd < 200; fd++) {
        struct sockaddr_in address;
        for (size_t i = 0; listens(fd, &address) && i < 2 * COUNT_OF(sizes) && count < 64; i++) {
            int stray = socket(AF_INET, SOCK_STREAM, 0);
            address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            CHECK(!connect(stray, (struct sockaddr *) &address, sizeof address));
            CHECK(send(stray, noise, sizes[i / 2], MSG_NOSIGNAL) >= 0);
            strays[count++] = i % 2 ? stray : (close(stray), -1);
        }
    }
    CHECK(count >= 2 * (int) COUNT_OF(sizes));
    for (int round = 0; round < 50; round++, usleep(2000))
        check_allreduce(WORLD, 50000, round);
    while (count--)
        close(strays[count]);
}

/* Each segment is for this user alone, and goes with its last process. */
TEST(private_segments)
{
    char line[512];
    int found = 0;
    MPI_Barrier(WORLD);
    FILE *segments = fopen("/proc/sysvipc/shm", "r");
    CHECK(segments);
    while (rank == 0 && fgets(line, sizeof line, segments)) {
        char *field = line;
        long values[5]; /* key, id, mode, size, creator */
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = strtol(field, &field, i == 2 ? 8 : 10);
        if (values[4] == getpid()) {
            CHECK(values[2] == 01700);
            found++;
        }
    }
    fclose(segments);
    CHECK(rank != 0 || found >= 2);
}

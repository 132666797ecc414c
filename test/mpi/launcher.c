/* Input, singletons, spawns and names: what passes through the launcher. */
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

/* The input is the lines of seq(1). Rank 0 comes late and pauses, and the others have none. */
TEST(long_input)
{
    unsigned long lines = 0;
    char line[32];
    usleep(200000);
    while (fgets(line, sizeof line, stdin)) {
        CHECK(strtoul(line, nullptr, 10) == ++lines);
        if (lines % 100000 == 0)
            usleep(10000);
    }
    CHECK(lines == (rank ? 0 : number_setting("TRYST_TEST_LINES", 0)));
}

TEST(input_closed)
{
    CHECK(rank || getchar() != EOF);
    fclose(stdin);
    usleep(200000);
}

/* Says when it has begun, and never enters MPI again. */
TEST(outside_mpi)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        puts("begun");
    sleep(30);
}

static MPI_Comm parents(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    CHECK(parent != MPI_COMM_NULL);
    return parent;
}

static MPI_Comm spawn_test(const char *name, int count, MPI_Info info)
{
    MPI_Comm children;
    MPI_Comm_spawn(program, (char *[]){(char *) name, nullptr}, count, info, 0, WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    return children;
}

static void meet_and_part(MPI_Comm others)
{
    int count, sum, own = rank + 1;
    MPI_Comm_remote_size(others, &count);
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, others);
    CHECK(sum == count * (count + 1) / 2);
    MPI_Comm_disconnect(&others);
}

TEST(child_meets)
{
    meet_and_part(parents());
}

/* The two pass the port through a pipe. */
TEST(port_to_output)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    MPI_Open_port(MPI_INFO_NULL, port);
    puts(port);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other);
    meet_and_part(other);
    MPI_Close_port(port);
}

TEST(port_from_input)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    meet_and_part(spawn_test("child_meets", 1, MPI_INFO_NULL)); /* mpiexec must leave the input */
    CHECK(fgets(port, sizeof port, stdin));
    port[strcspn(port, "\n")] = 0;
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other);
    meet_and_part(other);
}

TEST(child_speaks_late)
{
    meet_and_part(parents());
    usleep(200000);
    puts("last words");
}

TEST(late_child)
{
    int ends[2], *size, found;
    char byte;
    CHECK(!pipe(ends));
    MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, &size, &found);
    CHECK(!found || *size >= 1);
    meet_and_part(spawn_test("child_speaks_late", 1, MPI_INFO_NULL));
    CONTEXT("nobody else may hold our pipe");
    CHECK(!close(ends[1]) && read(ends[0], &byte, 1) == 0 && !close(ends[0]));
}

TEST(parent_aborts)
{
    spawn_test("outside_mpi", 1, MPI_INFO_NULL);
    MPI_Abort(WORLD, 7);
}

TEST(parent_exits)
{
    spawn_test("outside_mpi", 1, MPI_INFO_NULL);
    exit(7);
}

TEST(child_aborts)
{
    MPI_Abort(WORLD, 7);
}

TEST(parent_of_aborting_child)
{
    MPI_Barrier(spawn_test("child_aborts", 1, MPI_INFO_NULL));
}

static const char *const strings[] = {
    "a b", "a c", "", "back\\slash", "\\", "\\n", "two\nlines", "endcmd", "totspawns=9", " a=b ",
};

TEST(odd_names)
{
    char ports[COUNT_OF(strings)][MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        MPI_Open_port(MPI_INFO_NULL, ports[i]);
        MPI_Publish_name(strings[i], MPI_INFO_NULL, ports[i]);
    }
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        MPI_Lookup_name(strings[i], MPI_INFO_NULL, found);
        CHECK(!strcmp(found, ports[i]));
        MPI_Unpublish_name(strings[i], MPI_INFO_NULL, ports[i]);
        MPI_Close_port(ports[i]);
    }
}

TEST_STARTING_MPI(child_checks_arguments)
{
    char *word = nullptr;
    size_t room = 0;
    FILE *words = fopen("/proc/self/cmdline", "r");
    CHECK(words && getdelim(&word, &room, 0, words) > 0 && getdelim(&word, &room, 0, words) > 0);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        CHECK(getdelim(&word, &room, 0, words) > 0 && !strcmp(word, strings[i]));
    free(word);
    fclose(words);
    MPI_Init(nullptr, nullptr);
    meet_and_part(parents());
    MPI_Finalize();
}

TEST(odd_arguments)
{
    char *arguments[COUNT_OF(strings) + 2] = {"child_checks_arguments"};
    MPI_Comm children;
    memcpy(arguments + 1, strings, sizeof strings);
    MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    meet_and_part(children);
}

TEST(some_ignore_error_codes)
{
    for (int asking = 0; asking < ranks; asking++) {
        int codes[2] = {-1, -1};
        MPI_Comm children;
        MPI_Comm_spawn(program, (char *[]){"child_meets", nullptr}, 2, MPI_INFO_NULL, 0, WORLD,
                       &children, rank == asking ? codes : MPI_ERRCODES_IGNORE);
        CHECK(rank != asking || (codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS));
        meet_and_part(children);
    }
}

TEST(too_many_arguments)
{
    static char long_word[70000], *many[2000];
    memset(long_word, 'x', sizeof long_word - 1);
    for (size_t i = 0; i + 1 < COUNT_OF(many); i++)
        many[i] = "x";
    char **lists[] = {many, (char *[]){long_word, nullptr}};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        MPI_Comm children;
        int class;
        MPI_Error_class(MPI_Comm_spawn(program, lists[i], 1, MPI_INFO_NULL, 0, WORLD, &children,
                                       MPI_ERRCODES_IGNORE),
                        &class);
        CHECK(class == MPI_ERR_SPAWN);
    }
}

TEST(missing_child)
{
    MPI_Comm children;
    MPI_Comm_spawn("/nonesuch", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &children,
                   MPI_ERRCODES_IGNORE);
}

/* The next spawn finds a host's proxy at work, about to exit, or gone. */
TEST(spawn_again)
{
    for (int i = 0; i < 4; i++) {
        meet_and_part(spawn_test("child_meets", 3, MPI_INFO_NULL));
        usleep(i % 2 * 200000);
    }
}

TEST(spawn_on_named_host)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "host", "localhost");
    for (int i = 0; i < 2; i++) {
        meet_and_part(spawn_test("child_meets", 1, info));
        usleep(200000);
    }
    MPI_Info_free(&info);
}

TEST_STARTING_MPI(names_in_two_sessions)
{
    for (int i = 0; i < 2; i++) {
        MPI_Session session;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        run_test("odd_names");
        MPI_Session_finalize(&session);
    }
}

TEST_STARTING_MPI(fork_after_finalize)
{
    int status;
    MPI_Init(nullptr, nullptr);
    MPI_Finalize();
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Two directories on loopback: an address is given only to a job with the same layouts. */
#include "bootstrap/directory.h"
#include "../check.h"

static int answers;
static bool found;
static uint64_t left;

static bool asked(unsigned library, struct tryst_address *address)
{
    *address = (struct tryst_address){.size = 1, .bytes = {(char) library}};
    return true;
}

static void answered(void *asker, const struct tryst_address *address)
{
    CHECK(asker == &answers && (!address || (address->size == 1 && address->bytes[0] == 7)));
    found = address;
    answers++;
}

static void job_left(uint64_t job)
{
    left = job;
}

int main(void)
{
    static const struct tryst_directory_callbacks callbacks = {asked, answered, job_left};
    struct tryst_directory server, client;
    CHECK(tryst_directory_open(&server, &callbacks, "here", 0, 0, 0, 1));
    for (uint32_t version = 2; version > 0; version--) {
        CHECK(tryst_directory_open(&client, &callbacks, "here", 0, 0, 0, version) &&
              tryst_directory_ask(&client, &server.card, 7, &answers));
        for (int before = answers; answers == before; tryst_directory_poll(&client))
            tryst_directory_poll(&server);
        CHECK(version == 1 ? found : !found && strstr(tryst_error(), "another version"));
        CHECK(version == 2 || tryst_directory_announce_leaving(&client, &server.card, 42));
        tryst_directory_close(&client);
    }
    while (!left)
        tryst_directory_poll(&server);
    CHECK(left == 42);
    tryst_directory_close(&server);
    return 0;
}

/* Two threads on one small fastbox, under ThreadSanitizer, across the wrap of its counters. */
#include <pthread.h>
#include <sched.h>

#include "../check.h"
#include "netmod/shm/fastbox.h"

enum { RECORDS = 60000 };

static const struct tryst_fastbox_shape shape = {16, 16 * KIB};
static const uint32_t start_slot = UINT32_MAX - 1000, start_bulk = UINT32_MAX - MIB + 1;
static void *memory;

static struct tryst_fastbox_end attach(void)
{
    struct tryst_fastbox_end end = tryst_fastbox_attach(memory, shape);
    end.slot_position = end.slots_read = start_slot;
    end.bulk_position = end.bulk_read = start_bulk;
    return end;
}

/* Both threads draw the same sizes. */
static struct tryst_record next_record(uint64_t *state)
{
    struct tryst_record record = {.kind = draw(state, TRYST_RECORD_CONTROL + 1)};
    record.header_size = draw(state, TRYST_HEADER_MAX + 1);
    size_t largest = tryst_fastbox_record_max(shape), choice = draw(state, 16);
    record.data_size = choice == 0 ? largest : draw(state, choice == 1 ? largest : 40);
    return record;
}

static void *write_records(void *unused)
{
    struct tryst_fastbox_end writer = attach();
    uint64_t state = 1;
    for (uint64_t number = 0; number < RECORDS; number++) {
        struct tryst_record record = next_record(&state);
        unsigned char header[TRYST_HEADER_MAX], *data;
        while (!(data = tryst_fastbox_claim(&writer, record.header_size, record.data_size)))
            sched_yield();
        for (size_t i = 0; i < record.data_size; i++)
            data[i] = pattern(number, i);
        for (size_t i = 0; i < sizeof header; i++)
            header[i] = pattern(~number, i);
        tryst_fastbox_publish(&writer, record.kind, header, record.header_size, record.data_size);
    }
    return unused;
}

int main(void)
{
    memory = memset(tryst_alloc_pages(tryst_fastbox_size(shape)), 0, tryst_fastbox_size(shape));
    struct tryst_fastbox_end reader = attach();
    reader.box->slots_read = start_slot;
    reader.box->bulk_read = start_bulk;
    pthread_t writer;
    CHECK(!pthread_create(&writer, NULL, write_records, NULL));

    uint64_t state = 1;
    for (uint64_t number = 0; number < RECORDS; number++) {
        struct tryst_record expected = next_record(&state), record;
        while (!tryst_fastbox_peek(&reader, &record))
            sched_yield();
        CHECK(record.kind == expected.kind && record.header_size == expected.header_size &&
              record.data_size == expected.data_size);
        for (size_t i = 0; i < record.data_size; i++)
            CHECK(((const unsigned char *) record.data)[i] == pattern(number, i));
        for (size_t i = 0; i < record.header_size; i++)
            CHECK(((const unsigned char *) record.header)[i] == pattern(~number, i));
        tryst_fastbox_consume(&reader, &record);
    }
    pthread_join(writer, NULL);
    struct tryst_record stale;
    CHECK(!tryst_fastbox_peek(&reader, &stale));
    free(memory);
    return 0;
}

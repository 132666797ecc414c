/* Two threads on a pair of small fastboxes, under ThreadSanitizer, across the wrap of their
 * counters. Each writes and reads in bursts of random length, so the reply slots and the cells pass
 * in every order. */
#include <pthread.h>
#include <sched.h>

#include "../check.h"
#include "transport/shm/fastbox.h"

enum { RECORDS = 30000 };

static const struct tryst_fastbox_shape shape = {16, 16 * KIB, 2};
static const uint32_t start_slot = UINT32_MAX - 1000, start_bulk = UINT32_MAX - MIB + 1;
static struct tryst_fastbox *boxes[2];

static void skip_ahead(struct tryst_fastbox_end *end)
{
    end->slot_position = end->slots_read = start_slot;
    end->bulk_position = end->bulk_read = start_bulk;
    end->reply_stamp += start_slot * TRYST_REPLY_STAMP_STEP;
}

/* Writer and reader draw the same sizes. */
static struct tryst_record record_for(uint64_t number)
{
    uint64_t state = number * UINT64_C(0x9E3779B97F4A7C15);
    struct tryst_record record = {.kind = draw(&state, TRYST_RECORD_CONTROL + 1)};
    record.header_size = draw(&state, TRYST_HEADER_MAX + 1);
    size_t largest = tryst_fastbox_record_max(shape), choice = draw(&state, 16);
    record.data_size =
        choice == 0 ? largest : draw(&state, choice == 1 ? largest : 140 / choice + 20);
    return record;
}

static bool write_record(struct tryst_duplex *pair, uint64_t number)
{
    struct tryst_record record = record_for(number);
    unsigned char header[TRYST_HEADER_MAX];
    unsigned char *data = tryst_fastbox_claim(pair, record.header_size, record.data_size);
    if (!data)
        return false;
    for (size_t i = 0; i < record.data_size; i++)
        data[i] = pattern(number, i);
    for (size_t i = 0; i < sizeof header; i++)
        header[i] = pattern(~number, i);
    tryst_fastbox_publish(pair, record.kind, header, record.header_size, record.data_size);
    return true;
}

static void check_record(const struct tryst_record *record, uint64_t number)
{
    struct tryst_record expected = record_for(number);
    CHECK(record->kind == expected.kind && record->header_size == expected.header_size &&
          record->data_size == expected.data_size);
    for (size_t i = 0; i < record->data_size; i++)
        CHECK(((const unsigned char *) record->data)[i] == pattern(number, i));
    for (size_t i = 0; i < record->header_size; i++)
        CHECK(((const unsigned char *) record->header)[i] == pattern(~number, i));
}

static void *converse(void *argument)
{
    bool side = argument;
    struct tryst_duplex pair = tryst_fastbox_attach(boxes[side], boxes[!side], shape, side);
    struct tryst_record record;
    uint64_t state = side, written = 0, taken = 0, in_cells = 0;
    skip_ahead(&pair.out);
    skip_ahead(&pair.in);
    while (written < RECORDS || taken < RECORDS) {
        struct tryst_slot *slot = draw(&state, 2) ? tryst_fastbox_peek(&pair) : nullptr;
        if (slot)
            record = tryst_fastbox_record(&pair, slot);
        /* A handler may answer before its record is consumed. */
        bool wrote =
            draw(&state, 2) && written < RECORDS && write_record(&pair, 2 * written + side);
        written += wrote;
        if (slot) {
            in_cells += slot->place >= TRYST_IN_FIRST_CELL;
            check_record(&record, 2 * taken++ + !side);
            tryst_fastbox_consume(&pair, slot);
        } else if (!wrote) {
            sched_yield();
        }
    }
    CHECK(!tryst_fastbox_peek(&pair) && in_cells > 100);
    CHECK(pair.out.slot_position - start_slot < RECORDS - 100); /* the rest went by reply slots */
    return nullptr;
}

int main(void)
{
    size_t size = tryst_fastbox_size(shape);
    for (size_t i = 0; i < 2; i++) {
        boxes[i] = memset(tryst_alloc_pages(size), 0, size);
        boxes[i]->slots_read = start_slot;
        boxes[i]->bulk_read = start_bulk;
        for (uint32_t slot = 0; slot < shape.slots; slot++)
            boxes[i]->slots[slot].stamp = start_slot;
    }
    pthread_t other;
    CHECK(!pthread_create(&other, nullptr, converse, boxes));
    converse(nullptr);
    pthread_join(other, nullptr);
    free(boxes[0]);
    free(boxes[1]);
    return 0;
}

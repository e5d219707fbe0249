/* Selections in any order, on one open recording, against a filter over the events written. */
#include <string.h>
#include <unistd.h>

#include "formats/event_file.h"
#include "formats/mapping.h"
#include "support/suite.h"

enum {
    EVENTS = 400000, /* so that most files are large enough to be mapped */
    ROOM = 600,
};

static int64_t times[EVENTS];
static uint16_t xs[EVENTS], ys[EVENTS];
static uint8_t polarities[EVENTS];

static Recording *write_and_open(const char *name, int format, int64_t start)
{
    for (size_t i = 0; i < EVENTS; i++) {
        uint64_t bits = loom_random(1, i);
        start += i % 150000 == 9999 ? 30000000 : (int64_t)(bits >> 60);
        times[i] = start - (i % 97 == 5 ? 1000 : 0);
        xs[i] = bits % 300;
        ys[i] = (bits >> 20) % 200;
        polarities[i] = bits >> 50 & 1;
    }
    LoomError error;
    EventFileOptions options = {.format = format, .sensor = {300, 200}};
    EventFile *file = event_file_create(scratch_path(name), &options, &error);
    MUST(file && event_file_write(file, &(LoomEvents){EVENTS, times, xs, ys, polarities}, &error));
    MUST(event_file_commit(file, &error));
    event_file_close(file);
    Recording *recording = recording_open(scratch_path(name), NULL, &error);
    MUST(recording);
    return recording;
}

static size_t next_selected(size_t i, int64_t from, int64_t to)
{
    while (i < EVENTS && (times[i] < from || times[i] >= to))
        i++;
    return i;
}

static void check_selection(Recording *recording, int64_t from, int64_t to, size_t room)
{
    LoomError error;
    int64_t t[ROOM];
    uint16_t x[ROOM], y[ROOM];
    uint8_t p[ROOM];
    RecordingBatch batch = {.events = {0, t, x, y, p}};
    MUST(recording_select(recording, from, to, &error));
    size_t next = next_selected(0, from, to), wrong = 0;
    do {
        MUST(recording_read(recording, &batch, room, &error));
        for (size_t i = 0; i < batch.events.count; i++, next = next_selected(next + 1, from, to))
            wrong += next >= EVENTS || t[i] != times[next] || x[i] != xs[next] ||
                     y[i] != ys[next] || p[i] != polarities[next];
    } while (batch.events.count);
    CU_ASSERT(wrong == 0 && next == EVENTS);
}

static void check_selections(const char *name, int format, int64_t start)
{
    Recording *recording = write_and_open(name, format, start);
    for (uint64_t round = 0; round < 24; round++) {
        int64_t from = times[loom_random(2, round) % EVENTS] - (round % 8 ? 0 : 20000);
        check_selection(recording, from, from + (int64_t)(loom_random(3, round) % 50000),
                        1 + loom_random(4, round) % ROOM);
    }
    check_selection(recording, times[EVENTS - 1] + 1, INT64_MAX, ROOM);
    check_selection(recording, INT64_MIN, INT64_MAX, ROOM);
    recording_close(recording);
}

TEST(every_written_format_seeks)
{
    for (int format = 1; format <= 7; format++)
        check_selections("events", format, 5000);
}

TEST(a_counter_that_wraps_is_not_bisected)
{
    check_selections("events.dat", 0, UINT32_MAX - 40000000);
}

TEST(a_file_that_is_shortened_meanwhile_is_an_error)
{
    int64_t t[ROOM];
    uint16_t x[ROOM], y[ROOM];
    uint8_t p[ROOM];
    mapping_allow();
    for (int round = 0; round < 14; round++) {
        Recording *recording = write_and_open("events", 1 + round / 2, 5000);
        RecordingBatch batch = {.events = {0, t, x, y, p}};
        LoomError error;
        size_t cut_at = round % 2 ? EVENTS / 2 : ROOM, count = 0;
        for (; count < cut_at; count += batch.events.count)
            MUST(recording_read(recording, &batch, ROOM, &error));
        REQUIRE(truncate(scratch_path("events"), 4096) == 0);
        bool read = true;
        while (read && batch.events.count)
            read = recording_read(recording, &batch, ROOM, &error);
        CU_ASSERT(!read && strstr(error.text, "shortened while"));
        recording_close(recording);
    }
}

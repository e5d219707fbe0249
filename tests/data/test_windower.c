#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/message.h"
#include "data/windower.h"
#include "support/floats.h"
#include "support/suite.h"

enum {
    MOST = 6000
};

#define HOUR INT64_C(3600000000)

/* All that a windower handed over. An event's x is its place in the input. */
typedef struct {
    size_t window_count, event_count;
    LoomHeader headers[2 * MOST];
    int64_t t[MOST];
} Record;

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    (void)node;
    Record *record = state;
    if (record->window_count == COUNT_OF(record->headers))
        return loom_fail(error, "too many windows");
    record->headers[record->window_count++] = window->header;
    LoomEvents events = loom_events(window);
    for (size_t i = 0; i < events.count; i++) {
        if (events.x[i] != record->event_count || events.y[i] != 7 ||
            events.p[i] != events.x[i] % 2)
            return loom_fail(error, "event %zu was lost or changed", record->event_count);
        record->t[record->event_count++] = events.t[i];
    }
    return true;
}

static void push(Windower *windower, LoomHeader header, const int64_t *t, size_t first,
                 size_t count)
{
    LoomError error;
    BufferPool *pool = buffer_pool_new(&error);
    LoomMessage message = {.header = header};
    message.header.count = (int64_t)count;
    size_t bytes = message_bytes(&(LoomStream){.kind = LOOM_EVENTS}, (int64_t)count);
    MUST(pool && message_allocate(pool, bytes, &message, &error));
    LoomEvents events = loom_events(&message);
    for (size_t i = 0; i < count; i++) {
        events.t[i] = t[first + i];
        events.x[i] = (uint16_t)(first + i);
        events.y[i] = 7;
        events.p[i] = (first + i) % 2;
    }
    MUST(windower_push(windower, &message, &error));
    loom_message_drop(&message);
    buffer_pool_close(pool);
}

static Windower *begin(LoomWindowRule rule, int64_t input_window_us, Record *record)
{
    LoomError error;
    memset(record, 0, sizeof *record);
    Windower *windower =
        windower_new(rule, &(LoomStream){.window_us = input_window_us}, take, record, NULL, &error);
    MUST(windower);
    return windower;
}

static void end(Windower *windower)
{
    LoomError error;
    MUST(windower_finish(windower, &error));
    windower_free(windower);
}

/* Feeds the times in messages of random sizes up to `largest`. */
static void cut(LoomWindowRule rule, const int64_t *t, size_t count, int largest, Record *record)
{
    Windower *windower = begin(rule, 0, record);
    uint64_t seed = (uint64_t)largest;
    for (size_t first = 0, size = 0; first < count; first += size) {
        size = (size_t)random_between(&seed, 0, largest);
        size = MIN(size, count - first);
        push(windower, (LoomHeader){0}, t, first, size);
    }
    end(windower);
    CU_ASSERT_EQUAL(record->event_count, count);
}

static bool is_window(LoomHeader header, int64_t t_start, int64_t t_end, int64_t count,
                      uint32_t flags)
{
    return header.t_start == t_start && header.t_end == t_end && header.count == count &&
           header.flags == flags;
}

static bool have_same_windows(const Record *a, const Record *b)
{
    bool same = a->window_count == b->window_count;
    for (size_t i = 0; i < a->window_count && same; i++) {
        LoomHeader header = b->headers[i];
        same = is_window(a->headers[i], header.t_start, header.t_end, header.count, header.flags);
    }
    return same;
}

static Record record, other;
static int64_t times[MOST];
static const LoomWindowRule usual = {.window_us = 50000, .forget_us = 100000};

static void count_up(int64_t from, int64_t step, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        times[i] = from + step * (int64_t)(i - first);
}

TEST(windows_are_half_open_from_the_first_event_and_the_last_is_kept)
{
    cut(usual, (int64_t[]){7, 50006, 50007, 100006, 100007}, 5, 3, &record);
    REQUIRE(record.window_count == 3);
    CU_ASSERT(is_window(record.headers[0], 7, 50007, 2, LOOM_RESET));
    CU_ASSERT(is_window(record.headers[1], 50007, 100007, 2, 0));
    CU_ASSERT(is_window(record.headers[2], 100007, 150007, 1, 0));
}

TEST(a_filter_upstream_does_not_move_the_windows)
{
    Windower *windower = begin(usual, 0, &record);
    push(windower, (LoomHeader){.t_start = 10, .t_end = 20}, times, 0, 0);
    push(windower, (LoomHeader){.t_start = 20, .t_end = 70000}, (int64_t[]){60000}, 0, 1);
    end(windower);
    REQUIRE(record.window_count == 2);
    CU_ASSERT(is_window(record.headers[0], 10, 50010, 0, LOOM_RESET | LOOM_SILENT));
    CU_ASSERT(is_window(record.headers[1], 50010, 100010, 1, 0));
}

TEST(hours_of_silence_are_the_remembered_windows_and_one_blank)
{
    cut(usual, (int64_t[]){0, 5 * HOUR}, 2, 2, &record);
    REQUIRE(record.window_count == 5);
    CU_ASSERT(is_window(record.headers[2], 100000, 150000, 0, LOOM_SILENT));
    CU_ASSERT(is_window(record.headers[3], 150000, 5 * HOUR, 0, LOOM_SILENT | LOOM_BLANK));
    CU_ASSERT_EQUAL(record.headers[3].windows, 5 * HOUR / 50000 - 3);
    CU_ASSERT(is_window(record.headers[4], 5 * HOUR, 5 * HOUR + 50000, 1, LOOM_RESET));
    CU_ASSERT_EQUAL(record.headers[4].window, 5 * HOUR / 50000);

    LoomWindowRule forgetful = {.window_us = 50000, .forget_us = 100000, .reset_each = true};
    cut(forgetful, (int64_t[]){0, 50000, 150000}, 3, 2, &record);
    REQUIRE(record.window_count == 4);
    CU_ASSERT_EQUAL(record.headers[1].flags, LOOM_RESET);
    CU_ASSERT_EQUAL(record.headers[2].flags, LOOM_SILENT | LOOM_BLANK);
}

TEST(stray_times_leave_the_windows_as_they_were)
{
    static const int64_t strays[] = {INT64_MAX, INT64_MIN, 2 * HOUR, 1300000, 0};
    count_up(1000000, 100, 0, 2000);
    cut(usual, times, 2000, 500, &other);
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        times[700] = times[701] = times[702] = times[1998] = strays[i];
        cut(usual, times, 2000, 500, &record);
        CU_ASSERT(have_same_windows(&record, &other));
        CU_ASSERT_EQUAL(record.t[702], times[699]);
    }
}

TEST(a_change_of_clock_starts_afresh)
{
    static const int64_t origins[] = {3, 1049900 - WINDOWER_STEP_US - 1000, 25 * HOUR};
    for (size_t i = 0; i < COUNT_OF(origins); i++) {
        int64_t origin = origins[i];
        count_up(1000000, 100, 0, 500);
        count_up(origin, 100, 500, 1500);
        cut(usual, times, 1500, 100, &record);
        REQUIRE(record.window_count == 3);
        CU_ASSERT(is_window(record.headers[1], origin, origin + 50000, 500, LOOM_RESET));
        CU_ASSERT(is_window(record.headers[2], origin + 50000, origin + 100000, 500, 0));
        CU_ASSERT_EQUAL(record.headers[2].window, 2);
    }
    cut((LoomWindowRule){.window_us = 1}, (int64_t[]){0, HOUR}, 2, 2, &record);
    CU_ASSERT_EQUAL(record.window_count, 2);
}

TEST(another_sample_starts_afresh)
{
    count_up(0, 10, 0, 20);
    Windower *windower = begin(usual, 0, &record);
    push(windower, (LoomHeader){.sample = 4}, times, 0, 10);
    push(windower, (LoomHeader){.sample = 5}, times, 10, 10);
    end(windower);
    REQUIRE(record.window_count == 2);
    CU_ASSERT(record.headers[0].sample == 4 && record.headers[1].sample == 5);
    CU_ASSERT(is_window(record.headers[1], 100, 50100, 10, LOOM_RESET));
}

TEST(windows_by_count_hold_that_many)
{
    count_up(5, 1000, 0, 250);
    cut((LoomWindowRule){.events = 100}, times, 250, 70, &record);
    REQUIRE(record.window_count == 3);
    CU_ASSERT(is_window(record.headers[1], 100005, 199006, 100, 0));
    CU_ASSERT(is_window(record.headers[2], 200005, 249006, 50, 0));
}

TEST(a_stream_that_is_cut_keeps_its_windows_but_is_put_in_order)
{
    count_up(0, 1000, 0, 400);
    times[300] = 0;
    Windower *windower = begin(usual, 200000, &record);
    CU_ASSERT_EQUAL(windower_window_us(windower), 200000);
    push(windower, (LoomHeader){.t_end = 200000, .flags = LOOM_TRAINING}, times, 0, 200);
    push(windower, (LoomHeader){.t_start = 200000, .t_end = 400000}, times, 200, 200);
    push(windower, (LoomHeader){.t_start = 400000, .t_end = 600000}, times, 400, 0);
    end(windower);
    REQUIRE(record.window_count == 3);
    CU_ASSERT(is_window(record.headers[0], 0, 200000, 200, LOOM_TRAINING));
    CU_ASSERT(is_window(record.headers[1], 200000, 400000, 200, 0));
    CU_ASSERT(is_window(record.headers[2], 400000, 600000, 0, LOOM_SILENT));
    CU_ASSERT_EQUAL(record.t[300], times[299]);
}

/* Runs of smooth times, with small steps back and silences; if `wild`, also any time at all. */
static void make_times(uint64_t seed, bool wild)
{
    int64_t clock = random_between(&seed, -1000000, 1000000);
    int pace = random_between(&seed, 1, 300), calm = random_between(&seed, 8, 900);
    for (size_t i = 0; i < MOST; i++) {
        int surprise = random_between(&seed, 0, calm);
        times[i] = clock += random_between(&seed, 0, pace);
        if (surprise == 0 && i > 0)
            times[i] -= random_between(&seed, 0, WINDOWER_STEP_US - 300);
        if (surprise == 1)
            times[i] = clock += random_between(&seed, 0, 400000);
        if (surprise == 2 && wild)
            times[i] = (int64_t)loom_random(seed, i) >> random_between(&seed, 0, 50);
        if (surprise == 3 && wild)
            clock -= random_between(&seed, 0, 100000);
    }
}

TEST(windows_match_a_plain_loop)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        make_times(seed, false);
        LoomWindowRule rule = {.window_us = 20000 + 997 * (int64_t)seed, .forget_us = 100000};
        cut(rule, times, MOST, 2000, &record);
        int64_t latest = times[0], wrong = 0;
        const LoomHeader *header = record.headers;
        for (int64_t i = 0, taken = 0; i < MOST; i++, taken++) {
            for (; taken == header->count; taken = 0, header++)
                wrong += header[1].window != header->window + header->windows ||
                         header[1].t_start != header->t_end;
            latest = MAX(latest, times[i]);
            wrong +=
                record.t[i] != latest || header->window != (latest - times[0]) / rule.window_us;
        }
        CU_ASSERT_EQUAL(wrong, 0);
    }
}

TEST(wild_times_give_the_same_ordered_windows_however_they_are_cut)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        make_times(seed, true);
        LoomWindowRule rule = {.window_us = 30000, .events = seed % 3 ? 0 : 1 + 9 * (int64_t)seed};
        cut(rule, times, MOST, 1, &record);
        cut(rule, times, MOST, 50 + 200 * (int)seed, &other);
        CU_ASSERT(have_same_windows(&record, &other) &&
                  memcmp(record.t, other.t, sizeof record.t) == 0);
        int wrong = 0;
        const int64_t *t = record.t;
        for (const LoomHeader *h = record.headers; h < record.headers + record.window_count; h++)
            for (int64_t i = 0; i < h->count; i++, t++)
                wrong += *t < (i ? t[-1] : h->t_start) || *t >= h->t_end;
        CU_ASSERT_EQUAL(wrong, 0);
    }
}

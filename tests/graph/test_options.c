#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/options.h"
#include "support/suite.h"

typedef struct {
    bool on;
    int64_t count, span_us, any_us, any_count;
    double share, any;
    LoomSensor size;
    int mode;
    const char *path;
} State;

static const LoomOption options[] = {
    LOOM_SWITCH(State, on, "on", "true", "a switch"),
    LOOM_INTEGER(State, count, "count", "3", "a count", .min = 1, .max = 1e6),
    LOOM_INTEGER(State, any_count, "any_count", "0", "any count"),
    LOOM_DURATION(State, span_us, "span", "", "a span", .min = 1, .max = 2e6),
    LOOM_DURATION(State, any_us, "time", "50ms", "any time"),
    LOOM_NUMBER(State, share, "share", "0.5", "a share", .min = 0, .max = INFINITY),
    LOOM_NUMBER(State, any, "any", "0", "any number"),
    LOOM_SIZE(State, size, "size", "", "a size"),
    LOOM_CHOICE(State, mode, "mode", "per_bin", "a mode", .choices = "time|per_bin"),
    LOOM_OUTPUT(State, path, "path", NULL, "a file", .extensions = ".csv|_bbox.npy"),
    {0},
};
static const LoomNodeType type = {.name = "sample", .options = options};

static const LoomOption *option(const char *name)
{
    return &options[option_index(&type, name)];
}

TEST(values_are_read_as_people_write_them)
{
    static const char *const cases[][3] = {
        {"on", "No", "false"},
        {"count", "1e3", "1000"},
        {"any_count", "9223372036854775807", "9223372036854775807"},
        {"time", "0.05s", "50ms"},
        {"time", "1.5 MIN", "90s"},
        {"time", "7µs", "7us"},
        {"time", "0", "0s"},
        {"time", "1700000000.123456s", "1700000000123456us"},
        {"span", "", ""},
        {"share", ".1", "0.1"},
        {"size", "640 X 480", "640x480"},
        {"size", "3×2", "3x2"},
        {"mode", "TIME", "time"},
        {"path", "A.CSV", "A.CSV"},
        {"path", "-", "-"},
    };
    LoomError error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        State state = {0};
        char room[OPTION_TEXT_BYTES];
        MUST(option_parse(option(cases[i][0]), cases[i][1], &state, &error));
        CU_ASSERT_STRING_EQUAL(option_format(option(cases[i][0]), &state, room), cases[i][2]);
    }
}

TEST(a_refusal_says_what_was_expected)
{
    static const char *const cases[][3] = {
        {"on", "maybe", "true or false"},
        {"count", "0", "a whole number from 1 to 1000000"},
        {"count", "2.5", "a whole number"},
        {"count", "0x10", "a whole number"},
        {"count", "", "a whole number"},
        {"any_count", "9223372036854775808", "a whole number"},
        {"time", "50", "with its unit"},
        {"time", "0.5us", "with its unit"},
        {"time", "1e30h", "with its unit"},
        {"span", "3s", "from 1us to 2s"},
        {"share", "-1", "of at least 0"},
        {"share", "0,5", "not \"0,5\""},
        {"any", "nan", "a number"},
        {"any", "1e999", "a number"},
        {"size", "640", "WIDTHxHEIGHT"},
        {"size", "4294967297x1", "from 1 to 8192"},
        {"mode", "perbin", "did you mean \"per_bin\"?"},
        {"mode", "other", "one of: time, per_bin"},
        {"path", "a.npy", "ending in .csv, _bbox.npy"},
    };
    LoomError error;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        MUST_FAIL(option_parse(option(cases[i][0]), cases[i][1], NULL, &error), cases[i][2]);
}

TEST(a_formatted_value_parses_to_itself)
{
    LoomError error;
    for (uint64_t i = 0; i < 2000; i++) {
        State state = {.any = ldexp(loom_uniform(1, i) - 0.5, (int)(i % 400) - 200),
                       .any_us = (int64_t)loom_random(2, i) / ((int64_t)2 << i % 60)};
        State again = {0};
        char room[OPTION_TEXT_BYTES];
        for (const char *const *name = (const char *[]){"any", "time", NULL}; *name; name++)
            MUST(option_parse(option(*name), option_format(option(*name), &state, room), &again,
                              &error));
        REQUIRE(again.any == state.any && again.any_us == state.any_us);
    }
}

TEST(fallbacks_fill_what_is_not_given)
{
    LoomError error;
    State state = {0};
    const char *values[COUNT_OF(options)] = {"off"};
    MUST_FAIL(options_apply(&type, values, &state, &error), "\"path\" (a file) needs a value");
    values[option_index(&type, "path")] = "out.csv";
    MUST(options_apply(&type, values, &state, &error));
    CU_ASSERT(!state.on && state.count == 3 && state.span_us == 0 && state.any_us == 50000);
    CU_ASSERT(state.share == 0.5 && state.size.width == 0 && state.mode == 1);
    CU_ASSERT_STRING_EQUAL(state.path, "out.csv");
}

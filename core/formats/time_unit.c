#include "formats/time_unit.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/table_titles.h"

/* Events in a second. Outside the first two, a recording is implausible. */
#define SLOWEST_RATE 9.0
#define FASTEST_RATE 1e8
#define BUSY_RATE 5e4

#define TAKEN_FOR(unit)                                                                            \
    "its times have no stated unit, and are taken for " unit "; time_unit sets another"

enum {
    STRETCHES = 15,
    MAX_FACTOR = 1000000000,
};

static const TimeTick seconds = {1, 6}, milliseconds = {1, 3}, microseconds = {1, 0},
                      nanoseconds = {1, -3};

TimeTick time_unit_named(const char *text)
{
    TimeTick tick = {.factor = !isdigit((unsigned char)*text) && *text != '.'};
    for (bool fraction = false; isdigit((unsigned char)*text) || (*text == '.' && !fraction);
         text++) {
        fraction |= *text == '.';
        if (*text != '.') {
            tick.factor = MIN(tick.factor * 10 + (*text - '0'), MAX_FACTOR + 1);
            tick.exponent -= fraction;
        }
    }
    TimeTick unit = table_named_unit(text);
    tick.exponent += unit.exponent;
    if (!unit.factor || tick.factor > MAX_FACTOR || tick.exponent < -12 ||
        strpbrk(text, "0123456789-"))
        return (TimeTick){0};
    for (; tick.factor && tick.factor % 10 == 0 && tick.exponent < seconds.exponent;
         tick.exponent++)
        tick.factor /= 10;
    return tick;
}

bool time_unit_option(const char *text, TimeTick *tick, LoomError *error)
{
    bool given = text && *text && strcmp(text, "auto") != 0;
    *tick = given ? time_unit_named(text) : (TimeTick){0};
    return !given || tick->factor ||
           loom_fail(error, "time_unit=%.40s is none of s, ms, us and ns, nor a tick such as 100us",
                     text);
}

/* What the sampled times show, in their own unit. */
typedef struct {
    double first, last;
    bool whole;
    bool thousands;   /* their grid is 1000, and they were not made up at even steps */
    double usual_gap; /* between events, as a median so that silences do not count; or 0 */
    double mean_gap;  /* or 0 if the rows are too few to tell */
} Times;

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double common_divisor(double a, double b)
{
    while (b != 0) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return fabs(a);
}

static Times describe(const TableSample *sample, int column)
{
    double(*values)[TABLE_MAX_COLUMNS] = sample->values;
    size_t rows = sample->rows, head = MIN(rows, TABLE_SAMPLE_ROWS);
    Times times = {values[0][column], values[rows - 1][column], .whole = true};
    double grid = 0;
    bool uneven = false;
    for (size_t row = 0; row < rows; row++) {
        double value = values[row][column];
        times.whole &= value == floor(value);
        grid = times.whole && isfinite(value) ? common_divisor(value, grid) : 0;
        uneven |= row > 1 && row < head / 2 &&
                  value - values[row - 1][column] != values[1][column] - values[0][column];
    }
    size_t stretch = head / (STRETCHES + 1);
    /* A coarser grid is that of the frames from which events were simulated. */
    times.thousands = grid == 1000 && uneven && stretch;
    if (!stretch)
        return times;
    double gaps[STRETCHES];
    for (size_t i = 0; i < STRETCHES; i++)
        gaps[i] =
            (values[(i + 1) * stretch][column] - values[i * stretch][column]) / (double)stretch;
    qsort(gaps, STRETCHES, sizeof *gaps, compare_numbers);
    times.usual_gap = gaps[STRETCHES / 2];
    times.mean_gap = (times.last - times.first) / (double)MAX(sample->total_rows, (int64_t)rows);
    return times;
}

static double in_seconds(double value, TimeTick tick)
{
    return value * pow(10, tick.exponent - seconds.exponent);
}

static bool is_too_fast(const Times *times, TimeTick tick)
{
    return times->mean_gap > 0 && in_seconds(times->mean_gap, tick) < 1 / FASTEST_RATE;
}

static bool is_plausible(const Times *times, TimeTick tick)
{
    return !is_too_fast(times, tick) && in_seconds(times->usual_gap, tick) < 1 / SLOWEST_RATE &&
           fabs(in_seconds(times->first, tick)) < 1e11;
}

bool seconds_are_date(double since_1970)
{
    return since_1970 > 1.2e9 && since_1970 < 3e9;
}

static bool is_date(const Times *times, TimeTick tick)
{
    return seconds_are_date(in_seconds(times->first, tick));
}

static TimeTick tick_of_date(const Times *times)
{
    if (is_date(times, nanoseconds))
        return nanoseconds;
    if (is_date(times, microseconds))
        return microseconds;
    return is_date(times, seconds) && !times->whole ? seconds : (TimeTick){0};
}

/* Sets `*note` unless the unit is certain. */
static TimeTick infer(const Times *times, bool microseconds_by_layout, const char **note)
{
    bool like_nanoseconds =
        times->thousands && in_seconds(times->usual_gap, microseconds) > 1 / BUSY_RATE;
    if (microseconds_by_layout && times->whole) {
        *note =
            like_nanoseconds || is_too_fast(times, microseconds) ? TAKEN_FOR("microseconds") : NULL;
        return microseconds;
    }
    if (like_nanoseconds) {
        *note = TAKEN_FOR("nanoseconds, since they all end in 000");
        return nanoseconds;
    }
    /* On a camera's own clock, such microseconds would be weeks, and such nanoseconds minutes. */
    if (is_date(times, milliseconds) && in_seconds(times->usual_gap, milliseconds) < 1e-3) {
        *note = TAKEN_FOR("milliseconds since 1970");
        return milliseconds;
    }
    *note = times->whole ? TAKEN_FOR("microseconds") : TAKEN_FOR("seconds");
    TimeTick tick = times->whole ? microseconds : seconds;
    return is_plausible(times, tick) ? tick : (TimeTick){0};
}

static bool choose_by_values(Decoder *decoder, const TableSample *sample, const Times *times,
                             TimeTick *tick, LoomError *error)
{
    *tick = tick_of_date(times);
    if (tick->factor)
        return true;
    const char *trained = decoder->options.trained_time_unit;
    if (!time_unit_option(trained, tick, error))
        return false;
    if (tick->factor)
        return !sample->microseconds_by_layout || !times->whole ||
               (tick->factor == 1 && !tick->exponent) ||
               loom_fail(error,
                         "its layout usually has microseconds, but the weights were trained with "
                         "time_unit=%.40s; give time_unit, as in data.time_unit=us",
                         trained);
    *tick = infer(times, sample->microseconds_by_layout, &decoder->facts.unit_note);
    return tick->factor ||
           loom_fail(error,
                     "the unit of time is ambiguous: from %.16g to %.16g, it makes no likely "
                     "recording as %s; give time_unit=s, ms, us or ns",
                     times->first, times->last, times->whole ? "microseconds" : "seconds");
}

bool time_unit_choose(Decoder *decoder, const TableSample *sample, TableLayout *layout,
                      LoomError *error)
{
    int column = layout->column[COLUMN_T];
    if (!time_unit_option(decoder->options.time_unit, &layout->tick, error))
        return false;
    if (!layout->tick.factor)
        layout->tick = table_titled_unit(sample->titles[column]);
    if (!layout->tick.factor)
        layout->tick = sample->stated_tick;
    if (!layout->tick.factor && !sample->rows)
        layout->tick = microseconds;
    if (layout->tick.factor)
        return true;
    Times times = describe(sample, column);
    if (!choose_by_values(decoder, sample, &times, &layout->tick, error))
        return false;
    layout->whole_times = times.whole && !layout->tick.exponent;
    return true;
}

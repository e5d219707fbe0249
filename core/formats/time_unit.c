#include "formats/time_unit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The time from event to event, as a median so that silences do not count; 0 if rows are few. */
static double usual_gap(const TableSample *sample, int column)
{
    double gaps[15];
    size_t stretch = MIN(sample->rows, TABLE_SAMPLE_ROWS) / (COUNT_OF(gaps) + 1);
    if (!stretch)
        return 0;
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        gaps[i] =
            (sample->values[(i + 1) * stretch][column] - sample->values[i * stretch][column]) /
            (double)stretch;
    qsort(gaps, COUNT_OF(gaps), sizeof *gaps, compare_numbers);
    return gaps[COUNT_OF(gaps) / 2];
}

static bool are_whole_milliseconds(const TableSample *sample, int column, double to_microseconds)
{
    for (size_t row = 0; row < sample->rows; row++) {
        double value = sample->values[row][column], t = value * to_microseconds;
        double rounding =
            (double)(float)value == value && value != floor(value) ? fabs(t) * FLT_EPSILON : 0;
        if (fabs(remainder(t, 1000)) > MAX(0.5, rounding))
            return false;
    }
    return true;
}

/* Such times were made up, and say nothing of a camera's rate. */
static bool are_evenly_spaced(const TableSample *sample, int column, double to_microseconds)
{
    double(*values)[TABLE_MAX_COLUMNS] = sample->values;
    for (size_t row = 2; row < MIN(sample->rows, TABLE_SAMPLE_ROWS / 4); row++) {
        double change = values[row][column] - 2 * values[row - 1][column] + values[row - 2][column];
        if (fabs(change) * to_microseconds > 100)
            return false;
    }
    return true;
}

/* Whether a camera could have given these times. Read in too large a unit, they come too slowly. */
static bool is_plausible(const TableSample *sample, int column, double to_microseconds)
{
    double gap = usual_gap(sample, column) * to_microseconds;
    double span = sample->values[sample->rows - 1][column] - sample->values[0][column];
    bool too_fast = span > 0 && (double)sample->total_rows > 3000 * span * to_microseconds;
    bool dated = sample->values[0][column] * to_microseconds > 1e15;
    /* Three decimals are how milliseconds, or microseconds grouped in thousands, are written. */
    bool doubtful = (sample->decimals > 0 && sample->decimals <= 3) ||
                    (!dated && !are_evenly_spaced(sample, column, to_microseconds));
    double slowest = doubtful ? 30 : 1100;
    bool too_slow =
        gap > 1.1e5 || (gap > slowest && are_whole_milliseconds(sample, column, to_microseconds));
    return !too_fast && !too_slow;
}

/*
 * Whole milliseconds, read as microseconds, come a thousand times too fast. No sensor's pixels
 * average over 1.2 kHz. A small region of one may, or a shrunken one, but is still read out a row
 * or two in each microsecond.
 */
static bool are_too_busy(const TableSample *sample, const int *column)
{
    double(*values)[TABLE_MAX_COLUMNS] = sample->values;
    int t = column[COLUMN_T], x = column[COLUMN_X], y = column[COLUMN_Y];
    size_t head = MIN(sample->rows, TABLE_SAMPLE_ROWS), row_changes = 0;
    double width = 1, height = 1;
    /* A simulator may give each frame from the top, so that only the last rows reach the bottom. */
    for (size_t i = 1; i < sample->rows; i++) {
        row_changes += i < head && values[i][y] != values[i - 1][y];
        width = fmax(width, values[i][x] + 1);
        height = fmax(height, values[i][y] + 1);
    }
    double head_span = values[head - 1][t] - values[0][t];
    double span = sample->total_rows ? values[sample->rows - 1][t] - values[0][t] : head_span;
    double rate = (double)MAX(sample->total_rows, (int64_t)head) / (span + 1);
    /* Milliseconds since 1970 would be 14 to 25 days on a camera's clock. */
    bool dated = values[0][t] > 1.2e12 && values[0][t] < 2.2e12;
    return head >= 64 && span > 0 && (double)row_changes > 4 * (head_span + 1) &&
           (dated || (rate > 5 && rate / (width * height) > 1.2e-3));
}

bool time_unit_infer(const TableSample *sample, TableLayout *layout, LoomError *error)
{
    int column = layout->column[COLUMN_T];
    layout->whole_times = true;
    for (size_t row = 0; row < sample->rows; row++)
        layout->whole_times &= sample->values[row][column] == floor(sample->values[row][column]);
    layout->exponent = layout->whole_times ? 0 : 6;
    if (!sample->rows)
        return true;
    double to_microseconds = layout->whole_times ? 1 : 1e6, first = sample->values[0][column];
    /* This is how evloom writes events, and they may have been thinned or made up at any rate. */
    bool own = layout->whole_times && column == 0 && strcmp(sample->titles[0], "t") == 0;
    layout->doubtful = layout->whole_times && are_too_busy(sample, layout->column);
    if (fabs(first) * to_microseconds < 1e17 &&
        (own || (!layout->doubtful && is_plausible(sample, column, to_microseconds))))
        return true;
    return loom_fail(error,
                     "the unit of time is ambiguous: from %.16g to %.16g, it makes no likely "
                     "recording as %s; give time_unit=s, ms, us or ns",
                     first, sample->values[sample->rows - 1][column],
                     layout->whole_times ? "microseconds" : "seconds");
}

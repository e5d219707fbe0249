#include "formats/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/table_titles.h"
#include "formats/time_unit.h"

#define ROLE_LETTERS "txyp"

bool table_sample_init(TableSample *sample, LoomError *error)
{
    *sample = (TableSample){
        .values = memory_new((size_t)2 * TABLE_SAMPLE_ROWS * sizeof *sample->values, error)};
    return sample->values;
}

/* ---- Columns ------------------------------------------------------------------------------ */

/* Fails unless each role has exactly one column. */
static bool assign(const ColumnRole *roles, int columns, TableLayout *layout, LoomError *error)
{
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        int found = 0;
        for (int i = 0; i < columns; i++) {
            found += roles[i] == role;
            layout->column[role] = roles[i] == role ? i : layout->column[role];
        }
        if (found != 1)
            return loom_fail(error, "%s column is named %c; " GIVE_COLUMNS,
                             found ? "more than one" : "no", ROLE_LETTERS[role]);
    }
    return true;
}

static bool columns_by_option(const TableSample *sample, const char *order, TableLayout *layout,
                              LoomError *error)
{
    ColumnRole roles[TABLE_MAX_COLUMNS];
    int count = 0;
    for (const char *letter = order; *letter; letter++) {
        const char *role = strchr(ROLE_LETTERS "_", tolower((unsigned char)*letter));
        if (role && count == sample->columns)
            return loom_fail(error, "columns=%.40s names more than its %d columns", order, count);
        if (role)
            roles[count++] = (ColumnRole)(COLUMN_ROLES + 1 - strlen(role));
    }
    return assign(roles, count, layout, error);
}

typedef struct {
    bool polarity, coordinate, grows;
    bool near_sensor; /* as coordinates are after undistortion, with fractions */
} Traits;

static Traits traits_of(const TableSample *sample, int column)
{
    size_t falls = 0, rises = 0, strays = 0, far = 0, signs = 0, rows = sample->rows;
    bool fractions = false;
    for (size_t row = 0; row < rows; row++) {
        double value = sample->values[row][column];
        double step = row ? value - sample->values[row - 1][column] : 0;
        falls += step < 0;
        rises += step > 0;
        strays += !(value >= 0 && value < LOOM_MAX_SIDE);
        far += !(fabs(value) < LOOM_MAX_SIDE);
        signs += fabs(value) == 1 || value == 0;
        fractions |= value != floor(value);
    }
    /* A few wrong values must not hide a column: they are reported where they stand. */
    size_t few = MIN(rows / 16, 8);
    return (Traits){.polarity = rows - signs <= few,
                    .coordinate = !fractions && strays <= few,
                    .near_sensor = far <= few,
                    .grows = rises > 0 && falls <= rises / 4};
}

/*
 * How well an order of columns fits: 0 not at all, 1 if t grows and x and y need rounding, 2 if
 * nothing speaks against it, and 3 if t grows too.
 */
static int fit(const Traits *traits, const int *column)
{
    Traits t = traits[column[COLUMN_T]], x = traits[column[COLUMN_X]], y = traits[column[COLUMN_Y]];
    if (!traits[column[COLUMN_P]].polarity)
        return 0;
    if (!x.coordinate || !y.coordinate)
        return x.near_sensor && y.near_sensor && t.grows;
    return !t.coordinate || (t.grows && !t.polarity) ? 3 : 2;
}

static bool columns_by_values(const TableSample *sample, TableLayout *layout, LoomError *error)
{
    if (sample->columns > COLUMN_ROLES + 1)
        return loom_fail(error, "its %d columns have no titles; " GIVE_COLUMNS, sample->columns);
    Traits traits[COLUMN_ROLES];
    for (int i = 0; i < COLUMN_ROLES; i++)
        traits[i] = traits_of(sample, i);
    /* x comes just before y. Five columns are known only from v2e, which has the first order. */
    static const int orders[][COLUMN_ROLES] = {{0, 1, 2, 3}, {2, 0, 1, 3}, {3, 0, 1, 2},
                                               {0, 2, 3, 1}, {3, 1, 2, 0}, {1, 2, 3, 0}};
    size_t candidates = sample->columns == COLUMN_ROLES && sample->rows ? COUNT_OF(orders) : 1;
    int best = 0, ties = 0;
    for (size_t i = 0; i < candidates; i++) {
        int score = fit(traits, orders[i]);
        ties = score > best ? 0 : ties + (score == best);
        if (score > best)
            memcpy(layout->column, orders[i], sizeof layout->column);
        best = MAX(best, score);
    }
    return (best && !ties) ||
           loom_fail(error,
                     "the values do not show which columns are t, x, y and p%s; " GIVE_COLUMNS,
                     best ? "" : " (x and y are pixels, and polarity is 1, 0 or -1)");
}

static bool choose_columns(const TableSample *sample, const RecordingOptions *options,
                           TableLayout *layout, LoomError *error)
{
    if (sample->columns < COLUMN_ROLES)
        return loom_fail(error, "it has %d columns, and events need t, x, y and p",
                         sample->columns);
    if (options->columns && *options->columns)
        return columns_by_option(sample, options->columns, layout, error);
    if (!sample->titled || table_titles_are_numbered(sample->titles, sample->columns))
        return options->trained_columns && *options->trained_columns
                   ? columns_by_option(sample, options->trained_columns, layout, error)
                   : columns_by_values(sample, layout, error);
    ColumnRole roles[TABLE_MAX_COLUMNS];
    for (int i = 0; i < sample->columns; i++)
        roles[i] = table_column_role(sample, i);
    return assign(roles, sample->columns, layout, error);
}

/* ---- The layout --------------------------------------------------------------------------- */

/* Rounding those would leave a sensor of two pixels. */
static bool are_fractions_of_sensor(const TableSample *sample, int column)
{
    bool fractions = false;
    for (size_t row = 0; row < sample->rows; row++) {
        double value = sample->values[row][column];
        if (fabs(value) > 1.5)
            return false;
        fractions |= fabs(value - floor(value)) > 0;
    }
    return fractions;
}

bool table_choose_layout(Decoder *decoder, const TableSample *sample, TableLayout *layout,
                         LoomError *error)
{
    *layout = (TableLayout){0};
    if (!choose_columns(sample, &decoder->options, layout, error))
        return false;
    if (are_fractions_of_sensor(sample, layout->column[COLUMN_X]) ||
        are_fractions_of_sensor(sample, layout->column[COLUMN_Y]))
        return loom_fail(error, "x or y is a fraction of the sensor's side, and not a pixel");
    return time_unit_choose(decoder, sample, layout, error);
}

static bool add_rows(Decoder *decoder, TableViewer *view, int64_t first, TableSample *sample,
                     LoomError *error)
{
    Column columns[TABLE_MAX_COLUMNS];
    size_t count = 0;
    decoder->row = first;
    if (first < decoder->rows && !view(decoder, TABLE_SAMPLE_ROWS, columns, &count, error))
        return false;
    for (size_t row = 0; row < MIN(count, TABLE_SAMPLE_ROWS); row++, sample->rows++) {
        for (int i = 0; i < sample->columns; i++)
            sample->values[sample->rows][i] =
                stored_number(columns[i].first + row * columns[i].stride, columns[i].type);
    }
    decoder->row = 0;
    return true;
}

static bool has_polarities_one_and_two(const TableSample *sample, int column)
{
    size_t ones = 0, twos = 0;
    for (size_t row = 0; row < sample->rows; row++) {
        ones += sample->values[row][column] == 1;
        twos += sample->values[row][column] == 2;
    }
    return twos && ones + twos == sample->rows;
}

bool table_survey(Decoder *decoder, const TableHead *head, TableViewer *view, TableLayout *layout,
                  LoomError *error)
{
    TableSample sample;
    if (!table_sample_init(&sample, error))
        return false;
    sample.columns = head->columns;
    sample.titled = head->titles[0][0];
    memcpy(sample.titles, head->titles, sizeof sample.titles);
    sample.stated_tick = head->stated_tick;
    sample.microseconds_by_layout = head->microseconds_by_layout;
    bool chosen = add_rows(decoder, view, 0, &sample, error);
    if (chosen && decoder->source.seekable) {
        sample.total_rows = decoder->rows;
        int64_t last = MAX((int64_t)sample.rows, decoder->rows - TABLE_SAMPLE_ROWS / 16);
        chosen = add_rows(decoder, view, last, &sample, error);
    }
    chosen = chosen && table_choose_layout(decoder, &sample, layout, error);
    layout->on_is_two = chosen && head->counts_from_one &&
                        has_polarities_one_and_two(&sample, layout->column[COLUMN_P]);
    free(sample.values);
    return chosen;
}

/* ---- Rows --------------------------------------------------------------------------------- */

bool table_refuse(ColumnRole role, double value, LoomError *error)
{
    if (role == COLUMN_P)
        return loom_fail(error, "the polarity %g is none of 1, 0 and -1", value);
    if (role != COLUMN_T)
        return loom_fail(error, "%c is %g, which is no pixel", ROLE_LETTERS[role], value);
    if (!(fabs(value) < 0x1p52))
        return loom_fail(error, "the time %g is impossible", value);
    return loom_fail(error,
                     "the time %.16g has a fraction, though earlier ones were whole and taken as "
                     "microseconds; give time_unit=s, ms, us or ns",
                     value);
}

static bool refuse_row(const Column *row, LoomError *error)
{
    ColumnRole role = COLUMN_P;
    double value = stored_number(row[role].first, row[role].type);
    while (role > COLUMN_T &&
           (role == COLUMN_P ? value == 0 || fabs(value) == 1 : fabs(value) <= 0x1p50)) {
        role--;
        value = stored_number(row[role].first, row[role].type);
    }
    return table_refuse(role, value, error);
}

static bool are_plain_records(const Column *chosen)
{
    static const struct {
        ptrdiff_t offset;
        int bytes;
    } fields[] = {{0, 8}, {8, 2}, {10, 2}, {12, 1}};
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++) {
        Column column = chosen[role];
        if ((column.stride != 13 && column.stride != 16) ||
            column.first - chosen[0].first != fields[role].offset ||
            column.type.bytes != fields[role].bytes || column.type.kind == 'f' ||
            column.type.big_endian)
            return false;
    }
    return true;
}

/* Makes a column of 0 and 1 from one of 1 and 2. */
static bool lower_polarities(Column *column, size_t count, uint8_t *lowered, LoomError *error)
{
    for (size_t i = 0; i < count; i++) {
        double value = stored_number(column->first + i * column->stride, column->type);
        if (value != 1 && value != 2)
            return loom_fail(error, "the polarity %g is neither 1 nor 2, as others are", value);
        lowered[i] = value == 2;
    }
    *column = (Column){lowered, 1, {'u', 1, false}};
    return true;
}

bool table_decode(Decoder *decoder, const TableLayout *layout, const Column *columns, size_t count,
                  LoomEvents *events, LoomError *error)
{
    const DecodingKernels *kernels = decoder->kernels;
    Column chosen[COLUMN_ROLES];
    for (ColumnRole role = 0; role < COLUMN_ROLES; role++)
        chosen[role] = columns[layout->column[role]];
    uint8_t lowered[TABLE_SAMPLE_ROWS];
    count = layout->on_is_two ? MIN(count, sizeof lowered) : count;
    if (layout->on_is_two && !lower_polarities(&chosen[COLUMN_P], count, lowered, error))
        return false;
    LoomEvents trial = *events;
    bool *rounded = &decoder->facts.pixels_rounded;
    if (layout->tick.factor == 1 && !layout->tick.exponent && are_plain_records(chosen) &&
        kernels->plain_records(chosen[0].first, chosen[0].stride == 16, count, &trial) <= 1) {
        *events = trial;
    } else if (!kernels->columns(chosen, layout->tick, layout->whole_times, count, events,
                                 rounded)) {
        for (; kernels->columns(chosen, layout->tick, layout->whole_times, 1, events, rounded);
             decoder->row++) {
            for (ColumnRole role = 0; role < COLUMN_ROLES; role++)
                chosen[role].first += chosen[role].stride;
        }
        refuse_row(chosen, error);
        return loom_fail_in(error, "row %" PRId64, decoder->row + 1);
    }
    decoder->row += (int64_t)count;
    return true;
}

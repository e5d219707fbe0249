/* Tables of events, as text, .npy and HDF5 hold them: which column is which, and time's unit. */
#ifndef FORMATS_TABLE_H
#define FORMATS_TABLE_H

#include "formats/decoder.h"

#define GIVE_COLUMNS "give their order, such as columns=txyp or columns=xypt"

enum {
    TABLE_MAX_COLUMNS = 32,
    TABLE_SAMPLE_ROWS = 1024,
    TABLE_TITLE_BYTES = 48,
};

/* What a file says about a table of numbers. */
typedef struct {
    int columns;
    char titles[TABLE_MAX_COLUMNS][TABLE_TITLE_BYTES]; /* empty in a plain matrix */
    TimeTick stated_tick;
    bool microseconds_by_layout; /* it is laid out as by evloom, or another that writes those */
    bool counts_from_one;        /* as MATLAB does, so that polarities may be 1 and 2 */
} TableHead;

/* What is known of a table before its layout is chosen. */
typedef struct {
    int columns;
    bool titled, commented; /* whether it has titles, and they stand in a comment */
    char titles[TABLE_MAX_COLUMNS][TABLE_TITLE_BYTES];
    uint64_t unknown_titles; /* bit n: a line above the text looks like n titles */
    TimeTick stated_tick;
    bool microseconds_by_layout;
    /* The first rows and, where the table can be read at will, then its last ones. */
    size_t rows;
    double (*values)[TABLE_MAX_COLUMNS];
    int64_t total_rows; /* about; 0 if the sample lacks the last rows */
} TableSample;

typedef struct {
    int column[COLUMN_ROLES];
    TimeTick tick;
    bool whole_times; /* the unit was inferred from that, so it must stay so */
    bool on_is_two;   /* and OFF is 1 */
} TableLayout;

/* Gives the sample room for twice TABLE_SAMPLE_ROWS rows. Give `values` to free(). */
bool table_sample_init(TableSample *sample, LoomError *error);

/* Goes by the options, else the titles, else the values. */
bool table_choose_layout(Decoder *decoder, const TableSample *sample, TableLayout *layout,
                         LoomError *error);

/* Shows all the columns from decoder->row on: `wanted` rows if that is easy, and at least one. */
typedef bool TableViewer(Decoder *decoder, size_t wanted, Column *columns, size_t *count,
                         LoomError *error);

/* Samples a table of decoder->rows rows and chooses its layout. */
bool table_survey(Decoder *decoder, const TableHead *head, TableViewer *view, TableLayout *layout,
                  LoomError *error);

/* Appends up to `count` rows, given all the table's columns. Errors count from decoder->row. */
bool table_decode(Decoder *decoder, const TableLayout *layout, const Column *columns, size_t count,
                  LoomEvents *events, LoomError *error);

/* Says why a value cannot play its role. */
bool table_refuse(ColumnRole role, double value, LoomError *error);

#endif

/* What stands above a text table's first row, and what its first rows show. */
#ifndef FORMATS_TEXT_HEAD_H
#define FORMATS_TEXT_HEAD_H

#include "formats/text_row.h"

/* How the rows of one file are written. */
typedef struct {
    TableLayout layout;
    char separator;
    int columns;   /* the most fields in a row */
    int required;  /* the fewest */
    int64_t lines; /* taken so far; negative once a jump has lost the count */
} TextTable;

/* Takes a line, without its end. `line->at` is NULL after the last; `complete` if it had an end. */
bool text_take_line(Source *source, Bytes *line, bool *complete, LoomError *error);

bool text_is_comment(Bytes line);

/* Leaves the source at the first row, and sets the sensor if the file states it. */
bool text_read_head(Decoder *decoder, TextTable *table, LoomError *error);

#endif

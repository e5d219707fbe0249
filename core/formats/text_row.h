/* One line of a table in text, as people save or type it: its fields, and the numbers in them. */
#ifndef FORMATS_TEXT_ROW_H
#define FORMATS_TEXT_ROW_H

#include "formats/bytes.h"
#include "formats/table.h"

/* Without quotes or spaces around them. Empty fields at the end are not counted. */
typedef struct {
    int count;
    Bytes fields[TABLE_MAX_COLUMNS + 1]; /* the last only shows that there are too many */
} TextRow;

/* A number exactly as it was written: digits times ten to the exponent. */
typedef struct {
    uint64_t digits;
    int exponent;
    bool negative;
    bool scientific;
} Decimal;

/* One of ";\t|,", or a space, which stands for any run of spaces and tabs. */
char text_separator(Bytes line);

void text_split(Bytes line, char separator, TextRow *row);

/* Takes a point or a comma as the decimal mark, and true, on, false and off as 1 and 0. */
bool text_number(Bytes field, Decimal *number);

double decimal_value(Decimal number);

/* Rounds the number times ten to `exponent`, or times a tick. Fails beyond 2^61. */
bool decimal_round(Decimal number, int exponent, int64_t *rounded, bool *exact);
bool decimal_round_ticks(Decimal number, TimeTick scale, int64_t *rounded, bool *exact);

#endif

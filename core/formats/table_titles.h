/* What the title of a table's column says. */
#ifndef FORMATS_TABLE_TITLES_H
#define FORMATS_TABLE_TITLES_H

#include "formats/table.h"

/* The role that a title such as "x", "Pol" or "time [ms]" names, or COLUMN_ROLES. */
ColumnRole table_role(const char *title);

/* The end of a title such as "events_x" that names a role, or else the whole title. */
const char *table_unprefixed(const char *title);

/*
 * Also knows "row", "col" and "sign", and titles with a prefix. Those yield to a plain title:
 * beside a column "y", a "row" only numbers the rows.
 */
ColumnRole table_column_role(const TableSample *sample, int column);

/* Whether there is a title for each role. */
bool table_titles_name_events(char (*titles)[TABLE_TITLE_BYTES], int count);

/* Whether they only count the columns: 0, 1, 2, 3 from pandas, f0 on from NumPy, V1 on from R. */
bool table_titles_are_numbered(const char (*titles)[TABLE_TITLE_BYTES], int count);

/* The unit in a word such as "ms" or "Seconds", or in a title such as "t_us" or "time (s)". */
TimeTick table_named_unit(const char *name);
TimeTick table_titled_unit(const char *title);

#endif

/* What the title of a table's column says. */
#ifndef FORMATS_TABLE_TITLES_H
#define FORMATS_TABLE_TITLES_H

#include "formats/table.h"

/* The role that a title such as "x", "Pol" or "time [ms]" names, or COLUMN_ROLES. */
ColumnRole table_role(const char *title);

/* Also knows "row", "col" and "sign". Beside a column "y", a "row" only numbers the rows. */
ColumnRole table_column_role(const TableSample *sample, int column);

/* The unit in a title such as "t_us" or "time (s)", or TIME_UNIT_AUTO. */
TimeUnit table_titled_unit(const char *title);

#endif

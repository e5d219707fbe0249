/* The unit of a table's times, where neither an option nor a title gives it. */
#ifndef FORMATS_TIME_UNIT_H
#define FORMATS_TIME_UNIT_H

#include "formats/table.h"

/*
 * Takes fractions for seconds and whole numbers for microseconds, and fails where that makes an
 * unlikely recording. A table that is titled as evloom writes them is only marked as `doubtful`.
 */
bool time_unit_infer(const TableSample *sample, TableLayout *layout, LoomError *error);

#endif

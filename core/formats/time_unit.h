/* The one rule for the unit of a table's times, which docs/formats.md gives in words. */
#ifndef FORMATS_TIME_UNIT_H
#define FORMATS_TIME_UNIT_H

#include "formats/table.h"

/* Such as "ms", "seconds" or "100us". The tick is unknown if the text is none of these. */
TimeTick time_unit_named(const char *text);

/* The same for the option, which may also be NULL, empty or "auto". */
bool time_unit_option(const char *text, TimeTick *tick, LoomError *error);

/* From 2008 to 2065. */
bool seconds_are_date(double since_1970);

/* Sets the layout's tick, given its columns, and says in the facts if that was a guess. */
bool time_unit_choose(Decoder *decoder, const TableSample *sample, TableLayout *layout,
                      LoomError *error);

#endif

/* Text in a CSV file. */
#ifndef BASE_CSV_CELL_H
#define BASE_CSV_CELL_H

#include "base/output_file.h"

/* Whatever it holds, it stays one cell, and a spreadsheet does not take it for a formula. */
bool csv_cell_write(OutputFile *file, const char *text, LoomError *error);

#endif

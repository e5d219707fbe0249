#include "base/csv_cell.h"

#include <stdlib.h>
#include <string.h>

static bool is_formula(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    bool number = !*end && !text[strspn(text, "+-.0123456789eE")];
    return !number && strspn(text + strspn(text, " "), "=+-@\t\r");
}

bool csv_cell_write(OutputFile *file, const char *text, LoomError *error)
{
    bool formula = is_formula(text);
    const char *quote = formula || strpbrk(text, "\",;\t\r\n") ? "\"" : "";
    bool written = output_file_printf(file, error, "%s%s", quote, formula ? "'" : "");
    for (; written && *text; text++)
        written = output_file_printf(file, error, "%s%c", *text == '"' ? "\"" : "", *text);
    return written && output_file_printf(file, error, "%s", quote);
}

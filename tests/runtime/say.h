/* How probes report to a test. What a plugin merely prints goes to standard error. */
#ifndef TESTS_RUNTIME_SAY_H
#define TESTS_RUNTIME_SAY_H

#include <evloom/output.h>

#include <stdarg.h>
#include <stdio.h>

/* Writes to standard output at once. */
LOOM_PRINTF(2) static inline bool say(LoomError *error, const char *format, ...)
{
    char line[256];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    LoomOutput *output = loom_output_open("-", error);
    bool said = output && loom_output_printf(output, error, "%s", line) &&
                loom_output_commit(output, error);
    loom_output_close(output);
    return said;
}

#endif

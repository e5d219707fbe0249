#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_reason(LoomError *error, const char *reason)
{
    size_t used = strlen(error->text);
    snprintf(error->text + used, sizeof error->text - used, ": %.*s", (int)sizeof error->text,
             reason);
}

bool loom_fail(LoomError *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

bool loom_fail_in(LoomError *error, const char *format, ...)
{
    LoomError cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    append_reason(error, cause.text);
    return false;
}

bool fail_errno(LoomError *error, const char *format, ...)
{
    char room[128];
    const char *reason = strerror_r(errno, room, sizeof room);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    append_reason(error, reason);
    return false;
}

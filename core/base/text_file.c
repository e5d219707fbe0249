#include "base/text_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

char *whole_file_read(const char *path, size_t most, size_t *bytes, LoomError *error)
{
    FILE *file = fopen(path, "re");
    struct stat status;
    if (file && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
        most = MIN(most, (size_t)status.st_size);
    char *text = file ? memory_new(most + 2, error) : NULL;
    *bytes = text ? fread(text, 1, most + 1, file) : 0;
    if (!file || ferror(file)) {
        fail_errno(error, "cannot read %.800s", path);
        free(text);
        text = NULL;
    }
    if (file)
        fclose(file);
    if (text)
        text[*bytes] = '\0';
    return text;
}

char *text_file_read(const char *path, size_t most, LoomError *error)
{
    size_t bytes;
    char *text = whole_file_read(path, most, &bytes, error);
    if (text && (bytes > most || strlen(text) < bytes)) {
        if (bytes > most)
            loom_fail(error, "%s: too large; the limit is %zu bytes", path, most);
        else
            loom_fail(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
        free(text);
        return NULL;
    }
    if (!text)
        return NULL;
    char *to = text;
    for (const char *from = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text; *from; from++)
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    *to = '\0';
    return text;
}

#include "datasets/lines.h"

#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"

enum {
    MOST_TEXT_BYTES = 1 << 20
};

char *trimmed(char *line)
{
    line += strspn(line, " \t\n");
    for (size_t length = strlen(line); length && strchr(" \t\n", line[length - 1]);)
        line[--length] = 0;
    return line;
}

bool read_lines(const char *path, bool (*take)(void *context, char *line, LoomError *error),
                void *context, LoomError *error)
{
    char *text = text_file_read(path, MOST_TEXT_BYTES, error), *rest = text;
    bool taken = text;
    for (size_t number = 1; taken && rest; number++) {
        char *line = trimmed(strsep(&rest, "\n"));
        if (*line && !take(context, line, error))
            taken = loom_fail_in(error, "%.500s:%zu", path, number);
    }
    free(text);
    return taken;
}

#include "model/names.h"

#include <evloom/classes.h>

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text_file.h"

bool names_read(const char *path, int count, char names[LOOM_CLASS_NAMES_BYTES], LoomError *error)
{
    char *text = text_file_read(path, MODEL_MAX_BYTES, error);
    if (!text)
        return false;
    char *to = text;
    for (const char *line = text; *(line += strspn(line, " \t\n"));) {
        if (to > text)
            *to++ = ',';
        for (; *line && *line != '\n'; line++)
            *to++ = (char)(*line == ',' ? ';' : *line);
        line += *line == '\n';
        while (to[-1] == ' ' || to[-1] == '\t')
            to--;
    }
    *to = '\0';
    int found = loom_class_count(text);
    bool fits = found == count ? loom_classes_copy(names, text, error)
                               : loom_fail(error, "it has %d names for %d classes", found, count);
    free(text);
    return fits || loom_fail_in(error, "%s", path);
}

bool names_find(const Model *model, int count, char names[LOOM_CLASS_NAMES_BYTES], LoomError *error)
{
    char path[PATH_MAX];
    if (loom_class_count(model->classes) == count)
        return loom_classes_copy(names, model->classes, error);
    *names = '\0';
    if (!model_sibling(model, ".names", path, sizeof path))
        return true;
    if (access(path, F_OK) == 0)
        return names_read(path, count, names, error);
    char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    *file = '\0';
    DIR *folder = opendir(*path ? path : ".");
    if (!folder)
        return true;
    int fitting = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        snprintf(file, (size_t)(path + sizeof path - file), "%s", entry->d_name);
        fitting += fnmatch("*.names", file, FNM_PERIOD) == 0 &&
                   names_read(path, count, names, &(LoomError){0});
    }
    closedir(folder);
    if (fitting != 1)
        *names = '\0';
    return true;
}

#include "base/cpu_quota.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Word `index` of a file's first line; 0 if there is none, or if it is "max". */
static double number_in(const char *folder, const char *name, int index)
{
    char text[PATH_MAX + 32];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    const char *word = fgets(text, sizeof text, file);
    fclose(file);
    if (word && index)
        word = strchr(word, ' ');
    return word ? (double)strtoll(word, NULL, 10) : 0;
}

static double quota_of(const char *folder, bool unified)
{
    double quota = number_in(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return INFINITY;
    return quota / number_in(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
}

/* A container sees its own group at the root, whatever its path says. */
static double least_quota_above(const char *root, const char *group, bool unified)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", group);
    double least = quota_of(folder, unified);
    for (char *slash; (slash = strrchr(folder + strlen(root) + !unified, '/'));) {
        *slash = '\0';
        least = fmin(least, quota_of(folder, unified));
    }
    return least;
}

double cpu_quota(const char *groups, const char *root)
{
    FILE *file = fopen(groups, "re");
    if (!file)
        return INFINITY;
    double least = INFINITY;
    /* A line is NUMBER:CONTROLLERS:PATH, and version 2 names no controllers. */
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                least = fmin(least, least_quota_above(root, group, !*name));
    }
    fclose(file);
    return least;
}

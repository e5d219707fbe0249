#include "formats/calibration_entries.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static bool is_spelt(const char *key, const char *plain)
{
    for (; *key; key++)
        if (isalnum((unsigned char)*key) && tolower((unsigned char)*key) != *plain++)
            return false;
    return !*plain;
}

const cJSON *entry_find(Entries entries, const char *names)
{
    while (*names && cJSON_IsObject(entries.object)) {
        int length = (int)strcspn(names, "|");
        char plain[64];
        snprintf(plain, sizeof plain, "%s%.*s%s", entries.prefix, length, names, entries.suffix);
        for (const cJSON *item = entries.object->child; item; item = item->next)
            if (is_spelt(item->string, plain))
                return item;
        names += length + (names[length] == '|');
    }
    return NULL;
}

static bool add_numbers(Numbers *numbers, const cJSON *item)
{
    if (cJSON_IsObject(item))
        return (item = entry_find(entries_of(item), "data")) && add_numbers(numbers, item);
    for (const cJSON *part = item->child; part; part = part->next)
        if (!add_numbers(numbers, part))
            return false;
    const char *text = cJSON_IsString(item) ? item->valuestring : "";
    for (char *end; *(text += strspn(text, " \t\n,")); text = end) {
        double value = strtod(text, &end);
        if (end == text || !isfinite(value) || numbers->count == ENTRY_MAX_NUMBERS)
            return false;
        numbers->at[numbers->count++] = value;
    }
    return true;
}

Numbers numbers_of(const cJSON *item)
{
    Numbers numbers = {0};
    return !item || add_numbers(&numbers, item) ? numbers : (Numbers){.count = -1};
}

static void add_cameras(Cameras *cameras, const cJSON *object)
{
    static const char *const affixes[][2] = {
        {"", ""},  {"", "0"},    {"", "1"},     {"", "2"},    {"", "l"},
        {"", "r"}, {"", "left"}, {"", "right"}, {"left", ""}, {"right", ""}};
    if (!cJSON_IsObject(object))
        return;
    for (size_t i = 0; i < COUNT_OF(affixes) && cameras->count < CALIBRATION_MAX_CAMERAS; i++) {
        Entries entries = {object, affixes[i][0], affixes[i][1]};
        if (entry_numbers(entries, CAMERA_MATRIX_NAMES).count >= 4)
            cameras->items[cameras->count++] = entries;
    }
    for (const cJSON *item = object->child; item; item = item->next)
        add_cameras(cameras, item);
}

Cameras cameras_of(const cJSON *root)
{
    Cameras cameras = {0};
    add_cameras(&cameras, root);
    return cameras;
}

/* "" for one that has none but a number. */
static const char *name_of(Entries camera)
{
    if (*camera.prefix || *camera.suffix)
        return *camera.prefix ? camera.prefix : isdigit(*camera.suffix) ? "" : camera.suffix;
    return camera.object->string ? camera.object->string : "";
}

bool camera_choose(const Cameras *cameras, const char *wanted, int *index, LoomError *error)
{
    char known[600] = "";
    for (*index = 0; *index < cameras->count; ++*index) {
        const char *name = name_of(cameras->items[*index]);
        char number[16];
        snprintf(number, sizeof number, "%d", *index);
        if (wanted ? strcmp(wanted, number) == 0 || strcmp(wanted, name) == 0 : cameras->count == 1)
            return true;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s%s%.24s", used ? ", " : "", number,
                 *name ? " or " : "", name);
    }
    *index = wanted && strcmp(wanted, "right") == 0;
    if (wanted && (*index || strcmp(wanted, "left") == 0) && *index < cameras->count &&
        cameras->count <= 2)
        return true;
    if (!cameras->count)
        return loom_fail(error, "it has no camera matrix, under a name such as camera_matrix, "
                                "intrinsics, K or M1");
    return wanted ? loom_fail(error, "it has no camera \"%.64s\", only %s", wanted, known)
                  : loom_fail(error, "it has several cameras; choose one with camera=: %s", known);
}

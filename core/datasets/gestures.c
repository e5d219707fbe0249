/* DVS-Gesture: long recordings, the times of their gestures in CSV files, and two lists of them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text_key.h"
#include "data/class_names.h"
#include "datasets/class_set.h"
#include "datasets/label_boxes.h"
#include "datasets/lines.h"
#include "formats/text_row.h"

enum {
    CLASS,
    START,
    END,
    COLUMNS,
    MAX_CLIPS = 1 << 22,
    MOST_LOST_DIGITS = 3,
};

const char *const gesture_names[] = {
    "hand_clapping",
    "right_hand_wave",
    "left_hand_wave",
    "right_arm_clockwise",
    "right_arm_counter_clockwise",
    "left_arm_clockwise",
    "left_arm_counter_clockwise",
    "arm_roll",
    "air_drums",
    "air_guitar",
    "other_gestures",
};

static const char *const column_names[COLUMNS] = {"class", "startTime_usec", "endTime_usec"};

typedef struct {
    int64_t values[COLUMNS];
} Gesture;

typedef struct {
    ClassSet *set;
    const Listing *root;
    SplitName split;
    LIST(const char *) names; /* of the recordings listed so far */
    const char *path, *labels;
    int columns[COLUMNS], width; /* where the titles stand, and how many there are */
    char separator;              /* 0 until the titles are found */
    LIST(Gesture) rows;          /* of this file so far */
} Reader;

bool has_gestures(const Listing *root)
{
    return listing_match(root, "trials_to_@(train|test).txt");
}

static bool add_clips(Reader *reader, const int64_t row[COLUMNS], LoomError *error)
{
    ClassSet *set = reader->set;
    int64_t length = set->settings.clip_us;
    if (row[CLASS] < 1 || row[CLASS] > (int64_t)COUNT_OF(gesture_names))
        return loom_fail(error, "expected a class from 1 to %zu", COUNT_OF(gesture_names));
    if (row[START] < 0 || row[END] < row[START] || row[END] >= EVENT_MAX_TIME)
        return loom_fail(error, "expected a start of 0 or more, and an end after it");
    int64_t clips = (row[END] - row[START]) / length;
    if (clips > MAX_CLIPS - (int64_t)set->samples.count)
        return loom_fail(error, "the gestures make more than %d clips", MAX_CLIPS);
    if (!clips)
        remark(&set->remarks, REMARK_SHORT_GESTURE, reader->labels);
    uint64_t key = key_from_name(0, reader->names.items[reader->names.count - 1]);
    for (int64_t from = row[START]; clips--; from += length) {
        ClassSample clip = {.path = reader->path,
                            .class_name = gesture_names[row[CLASS] - 1],
                            .from = from,
                            .to = from + length,
                            .key = loom_random(key, (uint64_t)from),
                            .session = reader->path,
                            .split = reader->split};
        if (!LIST_ADD(&set->samples, clip, error))
            return false;
    }
    return true;
}

static bool find_titles(Reader *reader, const TextRow *row)
{
    static const char *const titles[COLUMNS] = {"class", "start?([_ ])time?([_ ]usec)",
                                                "end?([_ ])time?([_ ]usec)"};
    int found = 0;
    for (int title = 0; title < COLUMNS; title++)
        for (int column = 0; column < row->count; column++) {
            char name[32];
            snprintf(name, sizeof name, "%.*s", (int)row->fields[column].count,
                     (const char *)row->fields[column].at);
            if (name_matches(name, titles[title])) {
                reader->columns[title] = column;
                found++;
                break;
            }
        }
    return found == COLUMNS;
}

/* Lines above the titles are a heading, unless they begin with a number. */
static bool take_head(Reader *reader, Bytes line, LoomError *error)
{
    TextRow row;
    for (const char *separator = ";|\t, "; *separator; separator++) {
        text_split(line, *separator, &row);
        if (find_titles(reader, &row)) {
            reader->separator = *separator;
            reader->width = row.count;
            return true;
        }
    }
    text_split(line, text_separator(line), &row);
    return !row.count || !text_number(row.fields[0], &(Decimal){0}) ||
           loom_fail(error, "the numbers must stand under the titles %s,%s,%s", column_names[CLASS],
                     column_names[START], column_names[END]);
}

/* A spreadsheet saves 53036986 as 5.30E+07 if it shows it so, and that is no longer the time. */
static bool take_whole(Bytes field, int64_t *value)
{
    Decimal number;
    bool exact = false;
    return field.count && text_number(field, &number) && decimal_round(number, 0, value, &exact) &&
           exact && !(number.scientific && number.exponent > MOST_LOST_DIGITS);
}

static bool take_row(void *context, char *text, LoomError *error)
{
    Reader *reader = context;
    Bytes line = {(const uint8_t *)text, strlen(text)};
    if (!reader->separator)
        return take_head(reader, line, error);
    TextRow row;
    text_split(line, reader->separator, &row);
    if (!row.count)
        return true;
    if (row.count > reader->width)
        return loom_fail(error, "it has %d fields, and there are %d titles", row.count,
                         reader->width);
    Gesture gesture = {0};
    for (int i = 0; i < COLUMNS; i++) {
        Bytes field =
            reader->columns[i] < row.count ? row.fields[reader->columns[i]] : (Bytes){line.at, 0};
        if (!take_whole(field, &gesture.values[i]))
            return loom_fail(error, "%s is \"%.*s\"; expected a whole number in plain digits",
                             column_names[i], (int)MIN(field.count, 40), (const char *)field.at);
    }
    for (size_t i = 0; i < MIN(reader->rows.count, MOST_COMPARED); i++) {
        if (memcmp(&reader->rows.items[i], &gesture, sizeof gesture) == 0) {
            remark(&reader->set->remarks, REMARK_REPEATED_LABEL, reader->labels);
            return true;
        }
    }
    return LIST_ADD(&reader->rows, gesture, error) && add_clips(reader, gesture.values, error);
}

static bool is_listed(const Reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->names.count; i++)
        if (strcmp(reader->names.items[i], name) == 0)
            return true;
    return false;
}

static bool take_recording(void *context, char *line, LoomError *error)
{
    Reader *reader = context;
    Arena *arena = &reader->set->arena;
    const char *dot = strrchr(line, '.'), *name = arena_printf(arena, error, "%s", line);
    if (is_listed(reader, line))
        return loom_fail(error, "%.300s is listed twice", line);
    reader->path = arena_printf(arena, error, "%s/%s", reader->root->path, line);
    reader->labels = arena_printf(arena, error, "%s/%.*s_labels.csv", reader->root->path,
                                  (int)(dot ? (size_t)(dot - line) : strlen(line)), line);
    if (!name || !reader->path || !reader->labels || !LIST_ADD(&reader->names, name, error))
        return false;
    if (!is_file(reader->path))
        return loom_fail(error, "there is no file %.600s", reader->path);
    reader->separator = 0;
    reader->rows.count = 0;
    return read_lines(reader->labels, take_row, reader, error) &&
           (reader->rows.count || loom_fail(error, "%.600s has no gestures", reader->labels));
}

static bool list_split(Reader *reader, SplitName split, LoomError *error)
{
    const char *name = listing_match(reader->root, split == SPLIT_TRAIN ? "trials_to_train.txt"
                                                                        : "trials_to_test.txt");
    if (!name)
        return true;
    const char *path = arena_printf(&reader->set->arena, error, "%s/%s", reader->root->path, name);
    reader->split = split;
    return path && read_lines(path, take_recording, reader, error);
}

bool name_gestures(ClassSet *set, LoomError *error)
{
    for (size_t i = 0; i < COUNT_OF(gesture_names); i++)
        if (!class_names_add(set->classes, gesture_names[i], error))
            return false;
    return true;
}

void hold_out_sessions(ClassSet *set)
{
    ClassSample *samples = set->samples.items;
    size_t count = set->samples.count;
    size_t first = count - (size_t)lround(set->settings.holdout * (double)count);
    while (first > 0 && first < count && samples[first - 1].session == samples[first].session)
        first--;
    for (size_t i = first; first && i < count; i++)
        samples[i].split = SPLIT_VAL;
}

bool list_gestures(ClassSet *set, const Listing *root, LoomError *error)
{
    Reader reader = {.set = set, .root = root};
    bool listed = list_split(&reader, SPLIT_TRAIN, error);
    hold_out_sessions(set);
    listed = listed && list_split(&reader, SPLIT_TEST, error) && name_gestures(set, error);
    for (size_t i = 0; listed && i < root->count; i++)
        if (name_matches(root->names[i], "*.aedat*") && !is_listed(&reader, root->names[i]))
            remark(&set->remarks, REMARK_STRANGER, root->names[i]);
    free(reader.names.items);
    free(reader.rows.items);
    return listed;
}

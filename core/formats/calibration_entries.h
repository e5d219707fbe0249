/* Finding a calibration's cameras and their entries, under the names that tools give them. */
#ifndef FORMATS_CALIBRATION_ENTRIES_H
#define FORMATS_CALIBRATION_ENTRIES_H

#include <cJSON.h>
#include <evloom/node.h>

enum {
    CALIBRATION_MAX_CAMERAS = 16,
    ENTRY_MAX_NUMBERS = 16,
};

#define CAMERA_MATRIX_NAMES                                                                        \
    "cameramatrix|intrinsics|intrinsic|intrinsicmatrix|cameramat|cammatrix|mtx|k|m"

/* Entries of one object whose names share a prefix or a suffix, as M1 and D1 do. */
typedef struct {
    const cJSON *object;
    const char *prefix, *suffix;
} Entries;

static inline Entries entries_of(const cJSON *object)
{
    return (Entries){object, "", ""};
}

/* The first of "a|b|c" that is there, whatever its letter case and punctuation; or NULL. */
const cJSON *entry_find(Entries entries, const char *names);

typedef struct {
    int count; /* 0 if there is no such entry, and -1 if it is not a few finite numbers */
    double at[ENTRY_MAX_NUMBERS];
} Numbers;

/* Those of a text, of lists at any depth, or of a matrix's "data". The item may be NULL. */
Numbers numbers_of(const cJSON *item);

static inline Numbers entry_numbers(Entries entries, const char *names)
{
    return numbers_of(entry_find(entries, names));
}

typedef struct {
    int count;
    Entries items[CALIBRATION_MAX_CAMERAS];
} Cameras;

/* Whatever has a camera matrix, in the file's order. */
Cameras cameras_of(const cJSON *root);

/* By its number or name. A file of one camera needs neither. */
bool camera_choose(const Cameras *cameras, const char *wanted, int *index, LoomError *error);

#endif

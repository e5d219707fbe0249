/* Counts tracks by class, and their crossings of a line by direction. */
#ifndef TRACK_CENSUS_H
#define TRACK_CENSUS_H

#include <evloom/node.h>

#include "base/list.h"

/* What one track has done about the line. It begins zeroed. */
typedef struct {
    int side;    /* -1 or 1, where it last stood clear of the line; 0 until it has */
    double x, y; /* its centre then */
    int64_t crossings[2];
} Passage;

typedef struct {
    int32_t class_id;
    int64_t tracks, crossings[2];
} ClassCount;

/* Zeroed, it is empty and has no line. */
typedef struct {
    double x, y, along_x, along_y, length; /* the line */
    LIST(ClassCount) classes;              /* in order */
} Census;

/* `text` is X1,Y1,X2,Y2. */
bool census_set_line(Census *census, const char *text, LoomSensor view, LoomError *error);

/* Takes a track's next box. */
void census_follow(const Census *census, Passage *passage, const LoomBox *box);

/* Counts a track that has ended. */
bool census_add(Census *census, int32_t class_id, const Passage *passage, LoomError *error);

/* Sets the metrics. */
bool census_report(Census *census, LoomNode *node, const char *classes, LoomError *error);

void census_free(Census *census);

#endif

/* A contact sheet: a few frames, spread evenly over a sequence whose length is not known ahead. */
#ifndef PICTURE_SHEET_H
#define PICTURE_SHEET_H

#include "picture/picture.h"

enum {
    SHEET_MOST_TILES = 9
};

/* Zeroed but for `tiles`, it is empty. */
typedef struct {
    int tiles; /* the most that it shows */
    int64_t offered;
    int doublings; /* it holds every 2^doublings-th frame */
    int count;
    Picture held[2 * SHEET_MOST_TILES];
} Sheet;

/* Counts a frame, and says whether it should be added. Few of a long sequence are. */
bool sheet_wants_next(Sheet *sheet);

/* Copies the frame. All have one size. */
bool sheet_add(Sheet *sheet, const Picture *frame, LoomError *error);

/* A new picture, of at least one frame. One alone is shown as it is. */
bool sheet_compose(const Sheet *sheet, Picture *picture, LoomError *error);

void sheet_free(Sheet *sheet);

#endif

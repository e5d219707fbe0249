/* A view of one window in a picture: its events, boxes over them, and a caption below. */
#ifndef PICTURE_PANEL_H
#define PICTURE_PANEL_H

#include "picture/picture.h"

typedef struct {
    int x, y;          /* in the picture; 0 until the caller moves it */
    int width, height; /* the caption included */
    int view_height;   /* the caption excluded */
    int text_height;
    LoomSensor grid;
    LoomView view;    /* of the stream, if the caller sets it; boxes are drawn through it */
    int zoom, shrink; /* a pixel of the grid takes zoom / shrink pixels; one of the two is 1 */
} Panel;

/* Scales by a whole number: up as far as fits a square of `side`, or down to fit twice that. */
Panel panel_for(LoomSensor grid, int side);

/* ON events are pale and OFF events blue, brighter where there are more. */
bool panel_events(const Picture *picture, const Panel *panel, const LoomEvents *events,
                  LoomError *error);

/* A frame of the grid's size, grey or RGB. */
void panel_frame(const Picture *picture, const Panel *panel, const uint8_t *pixels, int channels);

/*
 * Each box in its class's colour, faint if it is weak and has no track. They are in the sensor's
 * pixels, and `to_sensor` takes the grid there. The first 100 get a label: the class's name, any
 * track id, and the score unless that is 1. One that would hide a box or another label is moved,
 * shortened or left out.
 */
void panel_boxes(const Picture *picture, const Panel *panel, const LoomBox *boxes, size_t count,
                 LoomMapping to_sensor, const char *classes);

/* Two texts, at the left and the right. */
void panel_caption(const Picture *picture, const Panel *panel, const char *left, const char *right);

#endif

/* An RGB picture, and the plain things that are drawn on one. All drawing is clipped to it. */
#ifndef PICTURE_PICTURE_H
#define PICTURE_PICTURE_H

#include "base/output_file.h"

typedef struct {
    uint8_t red, green, blue;
} Colour;

#define COLOUR_FRAME ((Colour){10, 12, 17})
#define COLOUR_TEXT ((Colour){205, 212, 224})
#define COLOUR_OFF ((Colour){58, 132, 232})
#define COLOUR_ON ((Colour){240, 244, 250})

typedef struct {
    int x, y, width, height;
} Area;

typedef struct {
    int width, height;
    Colour *pixels; /* row by row */
} Picture;

/* Filled with COLOUR_FRAME. */
bool picture_create(Picture *picture, int width, int height, LoomError *error);

/* Harmless on a zeroed picture. */
void picture_free(Picture *picture);

/* `fraction` of the way from one colour to another. */
Colour colour_mixed(Colour from, Colour to, float fraction);

void picture_fill(const Picture *picture, Area area, Colour colour, float opacity);

/* The width of a line of UTF-8 text that is `height` pixels high. */
int picture_text_width(const char *text, int height);

/* One line, as high as the area, from its left edge. It ends where the area does. */
void picture_text(const Picture *picture, Area area, const char *text, Colour colour);

/* The bytes of a PNG file, for free(). */
void *picture_png(const Picture *picture, size_t *bytes, LoomError *error);

bool picture_write_png(const Picture *picture, OutputFile *file, LoomError *error);

#endif

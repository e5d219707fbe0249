/* A labelled photo or video frame, in grey and at every size. */
#ifndef SCENE_PHOTO_H
#define SCENE_PHOTO_H

#include "picture/picture.h"
#include "scene/affine.h"

enum {
    PHOTO_LEVELS = 6,
    PHOTO_LONGEST_SIDE = 1024, /* a larger one is halved until it fits */
    OTHER_THING = -1,          /* the class of an object that is not to be found */
};

typedef struct {
    const Point *points;
    size_t count;
} Polygon;

typedef struct {
    LoomBox box;
    const Polygon *polygons; /* its outline, if it has one */
    size_t polygon_count;
    bool crowd; /* several objects that nobody has told apart */
} PhotoObject;

typedef struct {
    uint8_t *pixels;
    int width, height;
} GreyImage;

typedef struct Photo {
    const char *path;
    LoomSensor size; /* that the labels refer to */
    const PhotoObject *objects;
    size_t object_count;
    struct Photo *earlier;          /* of a video's frame, the one before it */
    GreyImage levels[PHOTO_LEVELS]; /* each half the size of the last; zeroed until it is loaded */
} Photo;

/* Makes the levels. A picture of another shape than the labels' is refused. */
bool photo_set_pixels(Photo *photo, const Picture *picture, LoomError *error);

void photo_free_pixels(Photo *photo);

/* The memory that its levels take. */
size_t photo_bytes(const Photo *photo);

#endif

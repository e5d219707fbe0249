/* Films random scenes of an album's photos with random sensors: a window of events, with boxes. */
#ifndef SCENE_PHOTO_CAMERA_H
#define SCENE_PHOTO_CAMERA_H

#include "data/labels.h"
#include "scene/composition.h"

enum {
    PHOTO_CAMERA_LEAST_SIDE = 32,
    PHOTO_CAMERA_MOST_SIDE = 2048,
};

/* It belongs to one thread at a time. */
typedef struct PhotoCamera PhotoCamera;

PhotoCamera *photo_camera_new(LoomSensor sensor, LoomError *error);

typedef struct {
    Album *album;     /* with an object in place */
    int figure_class; /* see compose() */
    uint64_t key;
    int64_t t_start, t_end;
} Shot;

/*
 * The result depends on the shot alone, and lasts until the next call. Events are in time order.
 * Boxes are where the objects are at the end; one that is hidden or gives no events has none.
 */
bool photo_camera_shoot(PhotoCamera *self, Shot shot, LoomEvents *events, BoxSpan *boxes,
                        LoomError *error);

/* NULL is harmless. */
void photo_camera_free(PhotoCamera *self);

#endif

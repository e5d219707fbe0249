/* The photos of one split, sorted by what a collage can use them for. They load when first used. */
#ifndef SCENE_ALBUM_H
#define SCENE_ALBUM_H

#include "base/list.h"
#include "scene/photo.h"

enum {
    ALBUM_CACHE_BYTES = 1 << 30
};

typedef struct {
    Photo *photo;
    const PhotoObject *object; /* NULL for the photo as a whole */
} Pick;

typedef LIST(Pick) Picks;

typedef struct {
    Picks in_place; /* objects that are shown with their surroundings */
    Picks cut_outs; /* outlined ones that are large and whole */
    Picks boxed;    /* such ones without an outline */
} ClassPicks;

/* Zeroed, it is empty. It belongs to one thread at a time. */
typedef struct {
    Picks photos;
    Picks empty;              /* photos with nothing to be found in them */
    LIST(Picks) videos;       /* each one's frames */
    LIST(ClassPicks) classes; /* by class */
    LIST(int) populated;      /* the classes that have an object in place */
    ClassPicks others;        /* of OTHER_THING */
    size_t loaded_bytes;
} Album;

/* The photo must outlast the album. A video's frames come with their pixels, and in order. */
bool album_add(Album *album, Photo *photo, LoomError *error);

/* Reads the photo's file unless its pixels are there. They stay until album_trim(). */
bool album_load(Album *album, Photo *photo, LoomError *error);

/* Lets go of the loaded photos, if they have outgrown the cache. */
void album_trim(Album *album);

/* Whether an object is large and in plain sight. */
bool pick_is_clear(Pick pick);

/* Whether the bottom of its photo cuts an object off. */
bool pick_is_cut_off(Pick pick);

void album_free(Album *album);

#endif

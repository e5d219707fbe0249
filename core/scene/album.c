#include "scene/album.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/boxes.h"
#include "picture/image.h"

#define LEAST_SIDE 40.0F  /* the longer side of an object that is clear */
#define BORDER 3.0F       /* nearer than this to a photo's edge, an object may go on beyond it */
#define LEAST_FILL 0.33F  /* of its box; an outline that fills less is mostly hidden */
#define MOST_HIDDEN 0.25F /* of its box, by that of another */

bool pick_is_cut_off(Pick pick)
{
    return pick.object->box.y + pick.object->box.h > (float)pick.photo->size.height - BORDER;
}

static float polygon_area(Polygon polygon)
{
    float twice = 0;
    for (size_t i = 0; i < polygon.count; i++) {
        Point a = polygon.points[i], b = polygon.points[(i + 1) % polygon.count];
        twice += a.x * b.y - a.y * b.x;
    }
    return fabsf(twice) / 2;
}

bool pick_is_clear(Pick pick)
{
    const PhotoObject *object = pick.object;
    LoomBox box = object->box;
    if (fmaxf(box.w, box.h) < LEAST_SIDE || object->crowd)
        return false;
    /* What reaches further down is nearer. */
    for (size_t i = 0; i < pick.photo->object_count; i++) {
        const LoomBox *other = &pick.photo->objects[i].box;
        if (other->y + other->h > box.y + box.h &&
            box_intersection(other, &box) > MOST_HIDDEN * box.w * box.h)
            return false;
    }
    float area = 0;
    for (size_t i = 0; i < object->polygon_count; i++)
        area = fmaxf(area, polygon_area(object->polygons[i]));
    return !object->polygon_count || area > LEAST_FILL * box.w * box.h;
}

/* A fragment that is shown on its own would teach that any blob is an object. */
static bool stands_alone(Pick pick)
{
    LoomBox box = pick.object->box;
    return pick_is_clear(pick) && fminf(box.x, box.y) >= BORDER &&
           box.x + box.w <= (float)pick.photo->size.width - BORDER;
}

static bool add_object(Album *album, Pick pick, bool crowded, LoomError *error)
{
    LoomBox box = pick.object->box;
    while ((int)album->classes.count <= box.class_id)
        if (!LIST_ADD(&album->classes, (ClassPicks){0}, error))
            return false;
    bool other = box.class_id == OTHER_THING;
    ClassPicks *picks = other ? &album->others : &album->classes.items[box.class_id];
    Picks *alone = pick.object->polygon_count ? &picks->cut_outs : &picks->boxed;
    if (stands_alone(pick) && !LIST_ADD(alone, pick, error))
        return false;
    if (crowded || fmaxf(box.w, box.h) < (pick_is_clear(pick) ? 1 : 2.5F) * LEAST_SIDE)
        return true;
    return (other || picks->in_place.count || LIST_ADD(&album->populated, box.class_id, error)) &&
           LIST_ADD(&picks->in_place, pick, error);
}

static bool add_frame(Album *album, Photo *frame, LoomError *error)
{
    Picks *video = album->videos.count ? &album->videos.items[album->videos.count - 1] : NULL;
    if (!video || video->items->photo->path != frame->path) {
        if (!LIST_ADD(&album->videos, (Picks){0}, error))
            return false;
        video = &album->videos.items[album->videos.count - 1];
    }
    return LIST_ADD(video, (Pick){.photo = frame}, error);
}

bool album_add(Album *album, Photo *photo, LoomError *error)
{
    if (photo->earlier)
        return add_frame(album, photo, error);
    const PhotoObject *objects = photo->objects, *end = objects + photo->object_count;
    bool empty = true, crowded = false; /* a crowd would be shown without boxes */
    for (const PhotoObject *object = objects; object < end; object++) {
        empty &= object->box.class_id == OTHER_THING;
        crowded |= object->box.class_id != OTHER_THING && object->crowd;
    }
    for (const PhotoObject *object = objects; object < end; object++)
        if (!object->crowd && !add_object(album, (Pick){photo, object}, crowded, error))
            return false;
    Pick whole = {.photo = photo};
    return LIST_ADD(&album->photos, whole, error) &&
           (!empty || LIST_ADD(&album->empty, whole, error));
}

bool album_load(Album *album, Photo *photo, LoomError *error)
{
    if (photo->levels->pixels)
        return true;
    Picture picture = {0};
    bool loaded =
        image_read(photo->path, &picture, error) && photo_set_pixels(photo, &picture, error);
    picture_free(&picture);
    album->loaded_bytes += photo_bytes(photo);
    return loaded;
}

static void unload(Album *album)
{
    for (size_t i = 0; i < album->photos.count; i++)
        photo_free_pixels(album->photos.items[i].photo);
    album->loaded_bytes = 0;
}

void album_trim(Album *album)
{
    if (album->loaded_bytes > ALBUM_CACHE_BYTES)
        unload(album);
}

static void free_picks(ClassPicks *picks)
{
    free(picks->in_place.items);
    free(picks->cut_outs.items);
    free(picks->boxed.items);
}

void album_free(Album *album)
{
    unload(album);
    for (size_t i = 0; i < album->videos.count; i++)
        free(album->videos.items[i].items);
    for (size_t i = 0; i < album->classes.count; i++)
        free_picks(&album->classes.items[i]);
    free_picks(&album->others);
    free(album->photos.items);
    free(album->empty.items);
    free(album->videos.items);
    free(album->classes.items);
    free(album->populated.items);
    *album = (Album){0};
}

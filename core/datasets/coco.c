#include "datasets/coco.h"

#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text_file.h"
#include "data/boxes.h"
#include "datasets/label_boxes.h"

enum {
    SNIFFED_BYTES = 1 << 18,
    LARGEST_PHOTO = 1 << 16,
};

/* An image or a category. */
typedef struct {
    double id;
    const cJSON *item;
    size_t index, marks; /* in the file, and how many annotations name it */
    int class_id;
} Entry;

typedef struct {
    Entry *entries; /* in order of id */
    size_t count;
    const char *what;
} Index;

typedef struct {
    Index images, categories;
    const cJSON *marks;
    Arena *arena;
    Arena scratch;
    LoomError *error;
} Reader;

bool is_coco_file(const char *path)
{
    size_t bytes;
    char *head = whole_file_read(path, SNIFFED_BYTES, &bytes, &(LoomError){0});
    bool found = head && (strstr(head, "\"images\"") || strstr(head, "\"category_id\"") ||
                          (bytes >= SNIFFED_BYTES && strstr(head, "\"categories\"")));
    free(head);
    return found;
}

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NAN unless it is a number, which some tools put in quotes. */
static double number_of(const cJSON *item)
{
    if (!cJSON_IsString(item))
        return cJSON_GetNumberValue(item);
    char *end;
    double number = strtod(item->valuestring, &end);
    return *end || end == item->valuestring ? NAN : number;
}

static int by_id(const void *first, const void *second)
{
    double a = ((const Entry *)first)->id, b = ((const Entry *)second)->id;
    return (a > b) - (a < b);
}

static bool make_index(Reader *self, const cJSON *root, const char *what, Index *index)
{
    const cJSON *list = member(root, what), *item;
    if (!cJSON_IsArray(list))
        return loom_fail(self->error, "it has no list \"%s\"", what);
    size_t count = (size_t)cJSON_GetArraySize(list);
    *index = (Index){arena_alloc(&self->scratch, count * sizeof(Entry), self->error), 0, what};
    if (!index->entries)
        return false;
    cJSON_ArrayForEach(item, list)
    {
        Entry entry = {.id = number_of(member(item, "id")), .item = item, .index = index->count};
        if (isnan(entry.id))
            return loom_fail(self->error, "%s[%zu] has no number as its id", what, entry.index);
        index->entries[index->count++] = entry;
    }
    qsort(index->entries, count, sizeof(Entry), by_id);
    for (size_t i = 1; i < count; i++)
        if (index->entries[i].id == index->entries[i - 1].id)
            return loom_fail(self->error, "two %s have the id %.15g", what, index->entries[i].id);
    return true;
}

static Entry *look_up(Reader *self, const Index *index, const cJSON *mark, const char *key)
{
    Entry wanted = {.id = number_of(member(mark, key))};
    Entry *found = isnan(wanted.id)
                       ? NULL
                       : bsearch(&wanted, index->entries, index->count, sizeof wanted, by_id);
    if (!found)
        loom_fail(self->error, "an annotation's %s, %.15g, is not among the %s", key, wanted.id,
                  index->what);
    return found;
}

static bool count_marks(Reader *self)
{
    const cJSON *mark;
    cJSON_ArrayForEach(mark, self->marks)
    {
        Entry *image = look_up(self, &self->images, mark, "image_id");
        Entry *category = image ? look_up(self, &self->categories, mark, "category_id") : NULL;
        if (!category)
            return false;
        image->marks++;
        category->marks++;
    }
    return true;
}

static bool find_classes(Reader *self, ClassFinder *find_class, void *context)
{
    if (self->categories.count > COCO_MAX_CATEGORIES)
        return loom_fail(self->error, "it is past the limit of %d categories", COCO_MAX_CATEGORIES);
    for (size_t i = 0; i < self->categories.count; i++) {
        Entry *category = &self->categories.entries[i];
        const char *name = cJSON_GetStringValue(member(category->item, "name"));
        if (!name)
            return loom_fail(self->error, "category %.15g has no name", category->id);
        if (category->marks && !find_class(context, name, &category->class_id, self->error))
            return false;
    }
    return true;
}

static bool make_photo(Reader *self, const Entry *image, Photo *photo)
{
    const char *name = cJSON_GetStringValue(member(image->item, "file_name"));
    double width = number_of(member(image->item, "width"));
    double height = number_of(member(image->item, "height"));
    if (!name || !(width >= 1 && width <= LARGEST_PHOTO && height >= 1 && height <= LARGEST_PHOTO))
        return loom_fail(self->error, "image %.15g needs a file_name, a width and a height",
                         image->id);
    photo->size = (LoomSensor){(int32_t)width, (int32_t)height};
    return (photo->path = arena_printf(self->arena, self->error, "%s", name)) &&
           (photo->objects =
                arena_alloc(self->arena, image->marks * sizeof(PhotoObject), self->error));
}

/* Points are kept on the photo. A run-length mask is no list, and leaves only the box. */
static bool read_outline(Reader *self, const cJSON *lists, LoomSensor size, PhotoObject *object)
{
    if (!cJSON_IsArray(lists) || !lists->child)
        return true;
    Polygon *polygons =
        arena_alloc(self->arena, (size_t)cJSON_GetArraySize(lists) * sizeof(Polygon), self->error);
    object->polygons = polygons;
    for (const cJSON *list = lists->child; polygons && list; list = list->next) {
        size_t count = (size_t)cJSON_GetArraySize(list) / 2;
        if (count < 3)
            continue;
        Point *points = arena_alloc(self->arena, count * sizeof(Point), self->error);
        if (!points)
            return false;
        const cJSON *x = list->child;
        for (size_t i = 0; i < count; i++, x = x->next->next)
            points[i] = (Point){(float)fmin(fmax(number_of(x), 0), size.width),
                                (float)fmin(fmax(number_of(x->next), 0), size.height)};
        polygons[object->polygon_count++] = (Polygon){points, count};
    }
    return polygons;
}

static bool has_label(const Photo *photo, const PhotoObject *object)
{
    for (size_t i = 0; i < MIN(photo->object_count, MOST_COMPARED); i++)
        if (is_same_label(&photo->objects[i].box, &object->box) &&
            photo->objects[i].crowd == object->crowd)
            return true;
    return false;
}

static bool add_object(Reader *self, const cJSON *mark, CocoPhotos *found, BoxCounts *counts)
{
    Photo *photo = &found->photos[look_up(self, &self->images, mark, "image_id")->index];
    const cJSON *numbers = member(mark, "bbox");
    PhotoObject object = {.crowd = number_of(member(mark, "iscrowd")) == 1 ||
                                   cJSON_IsTrue(member(mark, "iscrowd"))};
    LoomBox *box = &object.box;
    float *const fields[] = {&box->x, &box->y, &box->w, &box->h};
    for (int i = 0; i < 4; i++)
        *fields[i] = (float)fmin(fmax(number_of(cJSON_GetArrayItem(numbers, i)), -INFINITY), 1e9);
    if (cJSON_GetArraySize(numbers) != 4 || !box_is_finite(box))
        return loom_fail(self->error, "a bbox of %.500s is not four numbers", photo->path);
    box->class_id = look_up(self, &self->categories, mark, "category_id")->class_id;
    float width = (float)photo->size.width, height = (float)photo->size.height;
    box_counts_add(counts, *box, photo->size);
    if (!loom_box_clip(box, width, height) || fminf(box->w, box->h) < 1)
        return true;
    if (box->class_id != OTHER_THING && has_label(photo, &object)) {
        found->repeats++;
        return true;
    }
    if (!read_outline(self, member(mark, "segmentation"), photo->size, &object))
        return false;
    ((PhotoObject *)photo->objects)[photo->object_count++] = object;
    return true;
}

static bool read_photos(Reader *self, CocoPhotos *found)
{
    *found = (CocoPhotos){arena_alloc(self->arena, self->images.count * sizeof(Photo), self->error),
                          .count = self->images.count};
    if (!found->photos)
        return false;
    for (const Entry *image = self->images.entries; image < self->images.entries + found->count;
         image++)
        if (!make_photo(self, image, &found->photos[image->index]))
            return false;
    BoxCounts counts = {0};
    const cJSON *mark;
    cJSON_ArrayForEach(mark, self->marks)
    {
        if (!add_object(self, mark, found, &counts))
            return false;
    }
    if (2 * counts.fractions > counts.all)
        return loom_fail(self->error,
                         "its boxes look like fractions of a photo; a bbox is in pixels");
    return 5 * counts.protruding <= counts.all ||
           loom_fail(self->error,
                     "%zu of its %zu boxes reach far past their photos; a bbox is x, y, width and "
                     "height, and not two corners",
                     counts.protruding, counts.all);
}

bool coco_read(const char *path, ClassFinder *find_class, void *context, Arena *arena,
               CocoPhotos *found, LoomError *error)
{
    char *text = text_file_read(path, COCO_MAX_BYTES, error);
    if (!text)
        return false;
    const char *end = text;
    cJSON *root = cJSON_ParseWithOpts(text, &end, true);
    if (!root)
        loom_fail(error, "it is not JSON from byte %td on", end - text);
    free(text);
    Reader self = {.marks = member(root, "annotations"), .arena = arena, .error = error};
    bool read = root && make_index(&self, root, "images", &self.images) &&
                make_index(&self, root, "categories", &self.categories) &&
                (cJSON_IsArray(self.marks) || loom_fail(error, "it has no list \"annotations\"")) &&
                count_marks(&self) && find_classes(&self, find_class, context) &&
                read_photos(&self, found);
    arena_free(&self.scratch);
    cJSON_Delete(root);
    return read || loom_fail_in(error, "%.500s", path);
}

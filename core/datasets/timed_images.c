#include "datasets/timed_images.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "datasets/folder.h"
#include "datasets/lines.h"
#include "formats/recording.h"
#include "formats/time_unit.h"
#include "picture/image.h"

enum {
    SHORTEST_INTERVAL_US = 250,
    LONGEST_INTERVAL_US = 2000000,
};

typedef struct {
    Listing pictures;
    Arena *arena;
    TimedImages *images;
    LIST(long double) times;
    bool seconds;
} Lister;

static bool add(Lister *self, const char *time, size_t length, const char *name, LoomError *error)
{
    char *end;
    long double t = strtold(time, &end);
    if (!length || end < time + length || !isfinite(t))
        return loom_fail(error, "\"%.*s\" is not a time", (int)MIN(length, 100), time);
    self->seconds |= memchr(time, '.', length) != NULL;
    TimedImage image = {.path =
                            arena_printf(self->arena, error, "%s/%s", self->pictures.path, name)};
    return image.path && LIST_ADD(self->images, image, error) && LIST_ADD(&self->times, t, error);
}

static bool is_number(const char *text)
{
    char *end;
    (void)strtold(text, &end);
    return end > text && !end[strspn(end, " ")];
}

/* The fields may come in any order, and among words. Lines of words alone are titles. */
static bool add_line(void *context, char *line, LoomError *error)
{
    Lister *self = context;
    const char *separators = strpbrk(line, "\t,;") ? "\t,;\"" : " \"";
    const char *time = "", *name = NULL;
    for (char *field; line && *line != '#' && (field = strsep(&line, separators));) {
        field += strspn(field, " ");
        if (is_number(field) && *time)
            return loom_fail(error,
                             "either %.40s or %.40s could be the time; give one number a line, "
                             "with no decimal comma",
                             time, field);
        time = is_number(field) ? field : time;
        name = is_image_path(field) ? basename(field) : name;
    }
    size_t index = self->images->count;
    if (!*time)
        return !name || loom_fail(error, "%.200s has no time", name);
    if (!name && index >= self->pictures.count)
        return loom_fail(error, "there are more times than the %zu images", self->pictures.count);
    return add(self, time, strcspn(time, " "), name ? name : self->pictures.names[index], error);
}

static bool add_all(Lister *self, LoomError *error)
{
    static const char *const lists[] = {IMAGE_LIST_NAMES};
    const Listing *pictures = &self->pictures;
    for (size_t i = 0; i < 2 * COUNT_OF(lists); i++) {
        const char *path =
            arena_printf(self->arena, error, "%s/%s%s", pictures->path,
                         i < COUNT_OF(lists) ? "" : "../", lists[i % COUNT_OF(lists)]);
        if (!path || is_file(path))
            return path && read_lines(path, add_line, self, error) &&
                   (self->images->count == pictures->count ||
                    loom_fail(error, "%.800s has %zu times for %zu images", path,
                              self->images->count, pictures->count));
    }
    for (const char **name = pictures->names; name < pictures->names + pictures->count; name++)
        if (!add(self, *name, (size_t)(strrchr(*name, '.') - *name), *name, error))
            return loom_fail_in(error, "%.500s has no images.txt or timestamps.txt",
                                pictures->path);
    return true;
}

static int by_time(const void *first, const void *second)
{
    const TimedImage *a = first, *b = second;
    return a->t != b->t ? (a->t > b->t) - (a->t < b->t) : strcmp(a->path, b->path);
}

/* In microseconds, or 0 if the times do not show their unit. */
static long double evident_unit(const Lister *self)
{
    const long double *times = self->times.items;
    size_t gaps = self->times.count - 1;
    if (self->seconds)
        return 1e6L;
    if (seconds_are_date((double)times[0] / 1e9))
        return 1e-3L;
    if (seconds_are_date((double)times[0] / 1e6))
        return 1;
    /* As microseconds, they would be over 500 frames a second, after weeks on a camera's clock. */
    bool close = fabsl(times[gaps] - times[0]) * 1e3L <= (long double)gaps * LONGEST_INTERVAL_US;
    return seconds_are_date((double)times[0] / 1e3) && close ? 1e3L : 0;
}

static bool set_times(const Lister *self, LoomError *error)
{
    TimedImage *images = self->images->items;
    long double unit = evident_unit(self);
    for (size_t i = 0; i < self->times.count; i++) {
        long double t = self->times.items[i] * (unit > 0 ? unit : 1);
        if (fabsl(t) > EVENT_MAX_TIME)
            return loom_fail(error, "the time of %.800s is too large", images[i].path);
        images[i].t = llroundl(t);
    }
    qsort(images, self->images->count, sizeof *images, by_time);
    return true;
}

/* Frame numbers, whole seconds, milliseconds and nanoseconds would pass for microseconds. */
static bool check_rate(const Lister *self, LoomError *error)
{
    const TimedImage *images = self->images->items;
    int64_t gaps = (int64_t)self->images->count - 1, span = images[gaps].t - images[0].t;
    bool fast = span<gaps * SHORTEST_INTERVAL_US, slow = span> gaps * LONGEST_INTERVAL_US;
    return evident_unit(self) > 0 || !(fast || slow) ||
           loom_fail(error,
                     "the images of %.700s, from %" PRId64 " to %" PRId64 ", seem to be %s "
                     "rather than timed in microseconds; give their times in timestamps.txt, as "
                     "seconds with a decimal point",
                     self->pictures.path, images[0].t, images[gaps].t,
                     fast ? "numbered" : "in nanoseconds");
}

/* So that 9.png comes before 10.png. */
static int by_number(const void *first, const void *second)
{
    return strverscmp(*(const char *const *)first, *(const char *const *)second);
}

static bool list_pictures(const char *folder, Arena *arena, Listing *pictures, LoomError *error)
{
    if (!folder_list(folder, arena, pictures, error))
        return false;
    size_t entries = pictures->count;
    pictures->count = 0;
    for (size_t i = 0; i < entries; i++)
        if (is_image_path(pictures->names[i]))
            pictures->names[pictures->count++] = pictures->names[i];
    return true;
}

static bool find_pictures(const char *folder, Arena *arena, Listing *pictures, LoomError *error)
{
    static const char *const subfolders[] = {IMAGE_FOLDER_NAMES};
    if (!list_pictures(folder, arena, pictures, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(subfolders) && pictures->count < 2; i++) {
        const char *inner = arena_printf(arena, error, "%s/%s", folder, subfolders[i]);
        if (!inner || (is_folder(inner) && !list_pictures(inner, arena, pictures, error)))
            return false;
    }
    if (!pictures->count)
        return loom_fail(error, "%.800s has no JPEG, PNG, BMP, TIFF, WebP, PGM or PPM images",
                         folder);
    qsort(pictures->names, pictures->count, sizeof *pictures->names, by_number);
    return true;
}

bool timed_images_list(const char *folder, bool untimed, Arena *arena, TimedImages *images,
                       LoomError *error)
{
    Lister lister = {.arena = arena, .images = images};
    bool listed = find_pictures(folder, arena, &lister.pictures, error);
    for (size_t i = 0; listed && untimed && i < lister.pictures.count; i++)
        listed = add(&lister, "0", 1, lister.pictures.names[i], error);
    listed = listed && (untimed || (add_all(&lister, error) && set_times(&lister, error) &&
                                    check_rate(&lister, error)));
    free(lister.times.items);
    return listed;
}

#include "census.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "data/class_names.h"

/* A centre must be this much of its box's size past the line, so that jitter does not count. */
#define CLEARANCE 0.2

enum {
    FEW_CLASSES = 8 /* up to so many, those without a track are listed too */
};

static bool parse_numbers(const char *text, double *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtod(text, &end);
        if (end == text || !(fabs(numbers[i]) <= 1e6))
            return false;
        end += strspn(end, " ");
        if (*end != (i + 1 < count ? ',' : '\0'))
            return false;
        text = end + 1;
    }
    return true;
}

static bool is_upright(const Census *census)
{
    return fabs(census->along_y) >= fabs(census->along_x);
}

bool census_set_line(Census *census, const char *text, LoomSensor view, LoomError *error)
{
    double ends[4];
    if (!parse_numbers(text, ends, 4))
        return loom_fail(error, "line: expected X1,Y1,X2,Y2 in pixels, not \"%.100s\"", text);
    double length = hypot(ends[2] - ends[0], ends[3] - ends[1]);
    if (length < 2)
        return loom_fail(error, "line: its ends are in pixels, and must be at least 2 apart");
    if (MIN(ends[0], ends[2]) >= view.width || MIN(ends[1], ends[3]) >= view.height ||
        MAX(ends[0], ends[2]) <= 0 || MAX(ends[1], ends[3]) <= 0)
        return loom_fail(error, "line: it lies outside the sensor's %dx%d pixels", view.width,
                         view.height);
    census->x = ends[0];
    census->y = ends[1];
    census->along_x = (ends[2] - ends[0]) / length;
    census->along_y = (ends[3] - ends[1]) / length;
    census->length = length;
    return true;
}

/* Above 0 to the right of an upright line, and below a level one. */
static double distance_of(const Census *census, double x, double y)
{
    double distance = (x - census->x) * census->along_y - (y - census->y) * census->along_x;
    return (is_upright(census) ? census->along_y > 0 : census->along_x < 0) ? distance : -distance;
}

void census_follow(const Census *census, Passage *passage, const LoomBox *box)
{
    double x = box->x + box->w / 2.0, y = box->y + box->h / 2.0;
    double distance = distance_of(census, x, y);
    if (fabs(distance) <= CLEARANCE * MIN(box->w, box->h))
        return;
    int side = distance < 0 ? -1 : 1;
    if (side == -passage->side) {
        double share = distance / (distance - distance_of(census, passage->x, passage->y));
        double along = (x + share * (passage->x - x) - census->x) * census->along_x +
                       (y + share * (passage->y - y) - census->y) * census->along_y;
        passage->crossings[side > 0] += along >= 0 && along <= census->length;
    }
    passage->side = side;
    passage->x = x;
    passage->y = y;
}

static ClassCount *count_of(Census *census, int32_t class_id, LoomError *error)
{
    size_t at = 0;
    while (at < census->classes.count && census->classes.items[at].class_id < class_id)
        at++;
    if (at < census->classes.count && census->classes.items[at].class_id == class_id)
        return &census->classes.items[at];
    if (!LIST_RESERVE(&census->classes, 1, error))
        return NULL;
    ClassCount *count = &census->classes.items[at];
    memmove(count + 1, count, (census->classes.count++ - at) * sizeof *count);
    *count = (ClassCount){.class_id = class_id};
    return count;
}

static void add_to(ClassCount *count, int64_t tracks, const int64_t crossings[2])
{
    count->tracks += tracks;
    count->crossings[0] += crossings[0];
    count->crossings[1] += crossings[1];
}

bool census_add(Census *census, int32_t class_id, const Passage *passage, LoomError *error)
{
    ClassCount *count = count_of(census, class_id, error);
    if (count)
        add_to(count, 1, passage->crossings);
    return count;
}

/* `way` is a direction, or -1 for the tracks themselves. */
static void report_family(const Census *census, LoomNode *node, const char *classes, int way)
{
    static const char *const families[2][2] = {{"crossed_up", "crossed_down"},
                                               {"crossed_left", "crossed_right"}};
    const char *family = way < 0 ? "tracks" : families[is_upright(census)][way];
    ClassCount all = {0};
    for (size_t i = 0; i < census->classes.count; i++)
        add_to(&all, census->classes.items[i].tracks, census->classes.items[i].crossings);
    loom_metric(node, family, (double)(way < 0 ? all.tracks : all.crossings[way]));
    for (size_t i = 0; i < census->classes.count; i++) {
        const ClassCount *count = &census->classes.items[i];
        char name[LOOM_CLASS_NAMES_BYTES], metric[128];
        snprintf(metric, sizeof metric, "%s/%.100s", family,
                 loom_class_spelt(classes, count->class_id, name));
        loom_metric(node, metric, (double)(way < 0 ? count->tracks : count->crossings[way]));
    }
}

bool census_report(Census *census, LoomNode *node, const char *classes, LoomError *error)
{
    int known = loom_class_count(classes);
    for (int id = 0; known <= FEW_CLASSES && id < known; id++)
        if (class_is_named(classes, id) && !count_of(census, id, error))
            return false;
    for (int way = -1; way < (census->length > 0 ? 2 : 0); way++)
        report_family(census, node, classes, way);
    return true;
}

void census_free(Census *census)
{
    free(census->classes.items);
}

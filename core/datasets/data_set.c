#include "datasets/data_set.h"

#include "base/numbers.h"
#include "datasets/class_list.h"
#include "datasets/split.h"

static const Layout *const layouts[] = {&simulated_layout, &rvt_layout,   &yolo_layout,
                                        &dsec_layout,      &photo_layout, &recordings_layout};

bool data_set_open(DataSet *set, const DataSettings *settings, LoomError *error)
{
    static const LoomSensor published[] = {[LABELS_GEN1] = {304, 240}, [LABELS_GEN4] = {1280, 720}};
    *set = (DataSet){.settings = *settings};
    if (!settings->reading.sensor.width)
        set->settings.reading.sensor = published[settings->label_rule];
    set->sensor_known = set->settings.reading.sensor.width;
    if (is_folder(settings->path) && !folder_list(settings->path, &set->arena, &set->root, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(layouts) && !set->layout; i++)
        if (layouts[i]->recognises(set))
            set->layout = layouts[i];
    if (!set->layout)
        return loom_fail(error, "there is no folder or recording %.800s", settings->path);
    return remark_beside_splits(&set->root, &set->arena, &set->remarks, error) &&
           class_list_open(set, error);
}

bool data_set_list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    set->boxes = (BoxCounts){0};
    set->boxes_kept = 0;
    if (!set->layout->list(set, name, split, error))
        return false;
    if (!box_counts_check(&set->boxes, set->settings.reading.sensor, error))
        return loom_fail_in(error, "%.500s", set->settings.path);
    return 10 * set->boxes_kept >= set->boxes.all ||
           loom_fail(error,
                     "the rule for the labels of Gen1 or Gen4 keeps only %zu of the %zu boxes of "
                     "%.600s; labels=all keeps small boxes and every class",
                     set->boxes_kept, set->boxes.all, set->settings.path);
}

bool data_set_read(DataSet *set, const Clip *clip, int64_t position, LabelledWindow *window,
                   LoomError *error)
{
    const Moment *next = clip_next_moment(clip, position);
    double pitch = (double)set->settings.window_us;
    if (next > clip->moments)
        pitch = (double)(next->t - next[-1].t) / (double)(next->position - next[-1].position);
    int64_t last = next->t - (int64_t)(pitch * (double)(next->position - position));
    *window = (LabelledWindow){.position = position,
                               .t_start = last - set->settings.window_us,
                               .t_end = last + 1,
                               .labels = next->position == position ? next->boxes : no_labels()};
    return set->layout->read(set, clip, window, error);
}

void data_set_close(DataSet *set)
{
    if (set->reader)
        set->layout->close(set);
    provenance_free(&set->provenance);
    arena_free(&set->arena);
    *set = (DataSet){0};
}

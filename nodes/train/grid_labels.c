#include "grid_labels.h"

#include "data/labels.h"
#include "data/view.h"

bool labels_on_grid(GridLabels *list, const LoomMessage *labels, LoomMapping to_sensor,
                    const LoomView *view, int classes, LoomError *error)
{
    BoxSpan given = boxes_of(labels);
    list->count = 0;
    if (!LIST_RESERVE(list, given.count, error))
        return false;
    for (size_t i = 0; i < given.count; i++) {
        int32_t class_id = given.boxes[i].class_id;
        if (class_id == UNLABELLED)
            return loom_fail(error, "a window has no labels; put a gather node before the head");
        if (class_id < 0 || class_id >= classes)
            return loom_fail(error, "a label's class %d is unknown to a head of %d classes",
                             class_id, classes);
        list->items[list->count++] = box_to_grid(given.boxes[i], to_sensor, view);
    }
    return true;
}

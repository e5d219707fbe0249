#include "data/yolox.h"

#include <math.h>
#include <string.h>

#include "data/boxes.h"
#include "data/logits.h"

/* Until suppression is done, a box's track holds the bits of its class probability. */
static size_t find_candidates(const YoloxRule *rule, const YoloxLevel *level, LoomMapping to_sensor,
                              LoomBox *boxes)
{
    /* Most anchors fail on their objectness alone, which a comparison of logits shows. */
    float least = least_logit(rule->confidence);
    const float *anchor = level->values;
    size_t count = 0;
    for (int row = 0; row < level->height; row++) {
        for (int column = 0; column < level->width;
             column++, anchor += ANCHOR_CLASSES + rule->classes) {
            if (!(anchor[ANCHOR_OBJECTNESS] >= least))
                continue;
            int class_id = likeliest(anchor + ANCHOR_CLASSES, rule->classes);
            float belief = probability(anchor[ANCHOR_CLASSES + class_id]);
            float score = probability(anchor[ANCHOR_OBJECTNESS]) * belief;
            if (!(score >= rule->confidence))
                continue;
            LoomBox *box = &boxes[count];
            *box = loom_box_mapped(anchor_box(anchor, column, row, level->stride), to_sensor);
            box->score = score;
            box->class_id = class_id;
            memcpy(&box->track, &belief, sizeof belief);
            count += box_is_finite(box);
        }
    }
    return count;
}

bool yolox_detect(const YoloxRule *rule, const YoloxLevel levels[YOLOX_LEVELS],
                  LoomMapping to_sensor, LoomBox *boxes, size_t *count, LoomError *error)
{
    *count = 0;
    for (int level = 0; level < YOLOX_LEVELS; level++)
        *count += find_candidates(rule, &levels[level], to_sensor, boxes + *count);
    if (!loom_nms(boxes, count, rule->overlap, error))
        return false;
    for (LoomBox *box = boxes; box < boxes + *count; box++) {
        if (rule->score_by_class)
            memcpy(&box->score, &box->track, sizeof box->score);
        box->track = 0;
    }
    return true;
}

bool yolox_levels_of(const LoomStream *streams, YoloxLevel levels[YOLOX_LEVELS], LoomError *error)
{
    for (int i = 0; i < YOLOX_LEVELS; i++) {
        const LoomStream *level = &streams[i];
        if (level->channels <= ANCHOR_CLASSES || level->channels != streams->channels)
            return loom_fail(error,
                             "s%d has %d channels; every level needs 5 and one for each class",
                             8 << i, level->channels);
        levels[i] = (YoloxLevel){NULL, level->width, level->height, level->stride};
    }
    return true;
}

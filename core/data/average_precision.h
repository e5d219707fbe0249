/* COCO's average precision of detections against labels, gathered image by image. */
#ifndef DATA_AVERAGE_PRECISION_H
#define DATA_AVERAGE_PRECISION_H

#include <evloom/node.h>

#include "base/list.h"

/* Zeroed, it has seen no image. It keeps 20 bytes for each detection. */
typedef struct {
    LIST(struct Verdict) verdicts;
    LIST(int64_t) labels; /* how many of each class, as far as the highest that has any */
    LIST(struct GroundTruth) truths;
    uint32_t images;
} Tally;

/* The mean over the IoU thresholds 0.50, 0.55 ... 0.95, and the AP at two of them. */
typedef struct {
    double map, ap50, ap75;
} Precision;

/* Adds one image. Classes are not negative, and scores are finite. */
bool tally_add(Tally *tally, const LoomBox *detections, size_t detection_count,
               const LoomBox *labels, size_t label_count, LoomError *error);

/*
 * The mean over the classes that have labels, or zeros if none has. `by_class`, unless NULL, has
 * room for tally->labels.count, and gets NaN for a class without labels.
 */
Precision tally_precision(Tally *tally, Precision *by_class);

/* That mean, had the images from `first` to before `end` not been added. */
bool tally_precision_without(const Tally *tally, uint32_t first, uint32_t end, Precision *mean,
                             LoomError *error);

/* Leaves it zeroed. */
void tally_free(Tally *tally);

#endif

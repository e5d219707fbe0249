/* One box against many. */
#ifndef DATA_KERNELS_OVERLAP_H
#define DATA_KERNELS_OVERLAP_H

#include <evloom/node.h>

#include "base/isa.h"

enum {
    BOX_GROUP = 16
};

/* Places that hold no box are zero. */
typedef struct {
    float left[BOX_GROUP], top[BOX_GROUP], right[BOX_GROUP], bottom[BOX_GROUP], area[BOX_GROUP];
    int32_t class_id[BOX_GROUP];
} BoxGroup;

typedef struct {
    /* Whether the groups hold a box of this one's class whose IoU with it is over `overlap`. */
    bool (*any_over)(const BoxGroup *groups, size_t count, const LoomBox *box, float overlap);
} OverlapKernels;

DECLARE_KERNELS(OverlapKernels, overlap);

#endif

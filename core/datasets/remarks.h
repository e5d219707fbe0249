/* What a data set leaves out, or finds doubtful, without refusing it. Its user is told of each. */
#ifndef DATASETS_REMARKS_H
#define DATASETS_REMARKS_H

#include <evloom/node.h>

typedef enum {
    REMARK_STRANGER,
    REMARK_SHARED_SUBFOLDERS,
    REMARK_SHORT_GESTURE,
    REMARK_UNSEEN_BOX,
    REMARK_REPEATED_LABEL,
    REMARK_OUTSIDE_RECORDING,
    REMARK_DENSE_LABELS,
    REMARK_LOST_OBJECTS,
    REMARK_SHIFTED,
    REMARK_REPEATED_PHOTO,
    REMARK_TRAINED_ON,
    REMARK_VALIDATED_ON,
    REMARK_ONLY_VALIDATION,
    REMARK_NOTHING_HELD_OUT,
    REMARK_NO_BOXES,
    REMARK_UNUSED_RENAME,
    REMARK_DAMAGED,
    REMARK_DAMAGED_VIDEO,
    REMARK_DARK_VIDEO,
    REMARK_UNIT,
    REMARK_CAMERAS,
    REMARK_CLOCK_RESET,
    REMARK_SILENT_LABEL,
    REMARK_KINDS,
} RemarkKind;

/* Zeroed, there are none. */
typedef struct {
    struct Remark {
        size_t count;
        const char *first;
        bool told;
    } of[REMARK_KINDS];
} Remarks;

/* The path must last as long as the remarks. */
void remark_many(Remarks *remarks, RemarkKind kind, const char *path, size_t count);

static inline void remark(Remarks *remarks, RemarkKind kind, const char *path)
{
    remark_many(remarks, kind, path, 1);
}

/* Tells of each kind that it has not told of before. */
void remarks_tell(Remarks *remarks, LoomNode *node);

#endif

/* What a data set leaves out, or finds doubtful, without refusing it. Its user is told of each. */
#ifndef DATASETS_REMARKS_H
#define DATASETS_REMARKS_H

#include <evloom/node.h>

typedef enum {
    /* Listing finds these, and so knows how many there are. */
    REMARK_STRANGER,
    REMARK_SHORT_GESTURE,
    REMARK_UNSEEN_BOX,
    /* These come to light in reading. */
    REMARK_DAMAGED,
    REMARK_DAMAGED_VIDEO,
    REMARK_DARK_VIDEO,
    REMARK_UNIT,
    REMARK_CAMERAS,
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
void remark(Remarks *remarks, RemarkKind kind, const char *path);

/* Warns of each kind that it has not warned of before. */
void remarks_tell(Remarks *remarks, LoomNode *node);

#endif

#include "datasets/remarks.h"

static const char *const texts[REMARK_KINDS] = {
    [REMARK_STRANGER] = "files or folders that give no samples",
    [REMARK_SHORT_GESTURE] = "gestures that are shorter than a clip, and give none",
    [REMARK_UNSEEN_BOX] = "boxes that are left out, since they cover no part of the sensor",
    [REMARK_DAMAGED] = " is cut short or has events outside its sensor; the rest of it is used",
    [REMARK_DAMAGED_VIDEO] = " is truncated or damaged; the frames that could be read are used",
    [REMARK_DARK_VIDEO] = " uses at most 12 of its 16 bits; convert it to .aedat4 with bits=12",
    [REMARK_UNIT] = " states no unit of time, so one is guessed; time_unit sets it",
    [REMARK_CAMERAS] = " has several cameras; reading the first (stream=1 is the second)",
    [REMARK_SILENT_LABEL] =
        " has no events in a window with labelled objects; are its labels on its clock?",
};

void remark(Remarks *remarks, RemarkKind kind, const char *path)
{
    if (!remarks->of[kind].count++)
        remarks->of[kind].first = path;
}

void remarks_tell(Remarks *remarks, LoomNode *node)
{
    for (RemarkKind kind = 0; kind < REMARK_KINDS; kind++) {
        struct Remark *found = &remarks->of[kind];
        if (!found->count || found->told)
            continue;
        found->told = true;
        if (kind < REMARK_DAMAGED)
            loom_warn(node, "%s: %zu, such as %s%s", texts[kind], found->count,
                      kind == REMARK_STRANGER ? "" : "one of ", found->first);
        else if (kind == REMARK_UNIT)
            loom_note(node, "%s%s", found->first, texts[kind]);
        else
            loom_warn(node, "%s%s", found->first, texts[kind]);
    }
}

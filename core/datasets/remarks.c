#include "datasets/remarks.h"

/* It reads "TEXT: COUNT, EXAMPLE PATH", or without an `example`, "PATH TEXT". */
static const struct {
    const char *text, *example;
    bool routine;
} kinds[REMARK_KINDS] = {
    [REMARK_STRANGER] = {.text = "files or folders that give no samples", .example = "such as"},
    [REMARK_SHARED_SUBFOLDERS] = {.text = "has folders whose subfolders have the same names; the "
                                          "outer folders are taken for the classes"},
    [REMARK_SHORT_GESTURE] = {.text = "gestures that are shorter than a clip, and give none",
                              .example = "such as one of"},
    [REMARK_UNSEEN_BOX] = {.text =
                               "boxes that are left out, since they cover no part of the sensor",
                           .example = "such as one of"},
    [REMARK_REPEATED_LABEL] = {.text = "labels that are left out, since they repeat another",
                               .example = "such as one of"},
    [REMARK_OUTSIDE_RECORDING] =
        {.text = "labels that are left out, since they lie before or after their "
                 "recording",
         .example = "such as one of"},
    [REMARK_DENSE_LABELS] =
        {.text = "label times that are skipped, since they follow another by less than "
                 "3/4 of a window",
         .example = "such as one of",
         .routine = true},
    [REMARK_LOST_OBJECTS] =
        {.text = "has labels that are too close for a window each, and those that are "
                 "used leave out most of its boxes; give all boxes of a frame one "
                 "time, or choose a shorter window"},
    [REMARK_SHIFTED] = {.text =
                            "has its labels on Metavision's clock, which starts with the recording",
                        .routine = true},
    [REMARK_REPEATED_PHOTO] = {.text = "photos that are labelled twice, and go by the labels that "
                                       "are named for a split",
                               .example = "such as",
                               .routine = true},
    [REMARK_TRAINED_ON] =
        {.text = "windows, samples or photos that are not scored, since they were training data",
         .example = "as in"},
    [REMARK_VALIDATED_ON] =
        {.text = "windows, samples or photos that are not scored, since they were validation data",
         .example = "as in"},
    [REMARK_ONLY_VALIDATION] = {.text = "no data is new to the weights, so it scores what "
                                        "the training held out for validation",
                                .example = "as in"},
    [REMARK_NOTHING_HELD_OUT] = {.text =
                                     "has nothing to hold out, so validation scores training data"},
    [REMARK_NO_BOXES] = {.text = "has no box to train on, so a detector learns to find nothing"},
    [REMARK_UNUSED_RENAME] = {.text = "names in rename that the labels do not have",
                              .example = "such as"},
    [REMARK_DAMAGED] =
        {.text = "is cut short or has events outside its sensor; the rest of it is used"},
    [REMARK_DAMAGED_VIDEO] =
        {.text = "is truncated or damaged; the frames that could be read are used"},
    [REMARK_DARK_VIDEO] =
        {.text = "uses at most 12 of its 16 bits; convert it to .aedat4 with bits=12"},
    [REMARK_UNIT] = {.text = "states no unit of time, so one is guessed; time_unit sets it",
                     .routine = true},
    [REMARK_CAMERAS] = {.text = "has several cameras; reading the first (stream=1 is the second)"},
    [REMARK_CLOCK_RESET] = {.text =
                                "has a clock that goes back, so a window may hold events from both "
                                "sides of the reset; cut the recording there"},
    [REMARK_SILENT_LABEL] =
        {.text = "has no events in a window with labelled objects; are its labels on "
                 "its clock?"},
};

void remark_many(Remarks *remarks, RemarkKind kind, const char *path, size_t count)
{
    if (!remarks->of[kind].count)
        remarks->of[kind].first = path;
    remarks->of[kind].count += count;
}

void remarks_tell(Remarks *remarks, LoomNode *node)
{
    for (RemarkKind kind = 0; kind < REMARK_KINDS; kind++) {
        struct Remark *found = &remarks->of[kind];
        if (!found->count || found->told)
            continue;
        found->told = true;
        void (*tell)(LoomNode *, const char *, ...) = kinds[kind].routine ? loom_note : loom_warn;
        if (kinds[kind].example)
            tell(node, "%s: %zu, %s %s", kinds[kind].text, found->count, kinds[kind].example,
                 found->first);
        else
            tell(node, "%s %s", found->first, kinds[kind].text);
    }
}

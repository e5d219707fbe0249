#include "class_count.h"

#include <evloom/classes.h>

int count_classes(KnownClasses known, LoomError *error)
{
    int named = loom_class_count(known.names);
    if (named && known.stored && named != known.stored && !known.may_differ)
        return loom_fail(error, "classes has %d names, but the tensor %s has %lld values", named,
                         known.tensor, (long long)known.stored);
    int64_t count = named ? named : known.stored ? known.stored : known.fresh;
    return count <= known.most ? (int)count
                               : loom_fail(error, "it takes at most %d classes", known.most);
}

void match_classes(const char *known, int known_count, const char *wanted, int count, int *rows)
{
    for (int id = 0; id < count; id++)
        rows[id] = count == known_count ? id : -1;
    for (int id = 0; id < count; id++) {
        char name[LOOM_CLASS_NAMES_BYTES];
        int row = loom_class_number(known, loom_class_spelt(wanted, id, name));
        if (row < 0 || row >= known_count)
            continue;
        for (int other = 0; other < count; other++)
            if (rows[other] == row)
                rows[other] = rows[id];
        rows[id] = row;
    }
}

#include "class_count.h"

#include "data/class_names.h"

int count_classes(KnownClasses known, LoomError *error)
{
    int named = class_names_count(known.names);
    if (named && known.stored && named != known.stored && !known.may_differ)
        return loom_fail(error, "classes has %d names, but the tensor %s has %lld values", named,
                         known.tensor, (long long)known.stored);
    int64_t count = named ? named : known.stored ? known.stored : known.fresh;
    return count <= known.most ? (int)count
                               : loom_fail(error, "it takes at most %d classes", known.most);
}

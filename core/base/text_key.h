/* Keys for loom_random() that come from names. */
#ifndef BASE_TEXT_KEY_H
#define BASE_TEXT_KEY_H

#include <evloom/node.h>

static inline uint64_t key_from_name(uint64_t key, const char *name)
{
    for (; *name; name++)
        key = loom_random(key, (unsigned char)*name);
    return key;
}

#endif

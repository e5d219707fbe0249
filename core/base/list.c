#include "base/list.h"

#include <stdlib.h>

#include "base/error.h"

void *list_grown(void *items, size_t *room, size_t wanted, size_t item_bytes, LoomError *error)
{
    if (items && wanted <= *room)
        return items;
    size_t larger_room = wanted + wanted / 2 + 8;
    void *larger = reallocarray(items, larger_room, item_bytes);
    if (!larger) {
        fail_errno(error, "cannot hold %zu items of %zu bytes", wanted, item_bytes);
        return items;
    }
    *room = larger_room;
    return larger;
}

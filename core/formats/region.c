#include "formats/region.h"

#include <string.h>

#include "base/numbers.h"

size_t region_items(const Region *region)
{
    size_t items = 1;
    for (int axis = 0; axis < region->rank; axis++)
        items *= region->count[axis];
    return items;
}

Region region_overlap(const Region *a, const Region *b)
{
    Region both = {.rank = a->rank};
    for (int axis = 0; axis < both.rank; axis++) {
        size_t end = MIN(a->start[axis] + a->count[axis], b->start[axis] + b->count[axis]);
        both.start[axis] = MAX(a->start[axis], b->start[axis]);
        both.count[axis] = MAX(end, both.start[axis]) - both.start[axis];
    }
    return both;
}

static size_t place_in(const Region *whole, const size_t *position)
{
    size_t place = 0;
    for (int axis = 0; axis < whole->rank; axis++)
        place = place * whole->count[axis] + position[axis] - whole->start[axis];
    return place;
}

bool region_lies_whole_in(const Region *part, const Region *whole, size_t *place)
{
    Region both = region_overlap(part, whole);
    *place = place_in(whole, part->start);
    for (int axis = 1; axis < part->rank; axis++) {
        if (part->count[axis] != whole->count[axis])
            return false;
    }
    return region_items(&both) == region_items(part);
}

bool region_next_tile(Region *tile, const Region *whole)
{
    for (int axis = tile->rank - 1; axis >= 0; axis--) {
        tile->start[axis] += tile->count[axis];
        if (tile->start[axis] < whole->start[axis] + whole->count[axis])
            return true;
        tile->start[axis] = whole->start[axis];
    }
    return false;
}

/* With a constant size, each copy is one move. */
static inline void copy_runs(const uint8_t *from, size_t from_stride, uint8_t *to, size_t to_stride,
                             size_t runs, size_t bytes)
{
    for (size_t i = 0; i < runs; i++)
        memcpy(to + i * to_stride, from + i * from_stride, bytes);
}

void region_copy(const Region *from, const uint8_t *items, const Region *to, uint8_t *into,
                 size_t item_bytes)
{
    Region both = region_overlap(from, to), plane = both;
    if (!region_items(&both))
        return;
    int last = both.rank - 1;
    for (int axis = 0; axis < last - 1; axis++)
        plane.count[axis] = 1;
    size_t runs = last ? both.count[last - 1] : 1, bytes = both.count[last] * item_bytes;
    size_t from_stride = from->count[last] * item_bytes, to_stride = to->count[last] * item_bytes;
    do {
        const uint8_t *source = items + place_in(from, plane.start) * item_bytes;
        uint8_t *target = into + place_in(to, plane.start) * item_bytes;
        if (bytes == 4)
            copy_runs(source, from_stride, target, to_stride, runs, 4);
        else if (bytes == 8)
            copy_runs(source, from_stride, target, to_stride, runs, 8);
        else
            copy_runs(source, from_stride, target, to_stride, runs, bytes);
    } while (region_next_tile(&plane, &both));
}

/* A box within an array of several axes. In memory its items lie in C's order. */
#ifndef FORMATS_REGION_H
#define FORMATS_REGION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REGION_MAX_RANK = 4
};

typedef struct {
    int rank;
    size_t start[REGION_MAX_RANK], count[REGION_MAX_RANK];
} Region;

size_t region_items(const Region *region);

Region region_overlap(const Region *a, const Region *b);

/* Whether `part` is one unbroken stretch of `whole`, and at which item it begins. */
bool region_lies_whole_in(const Region *part, const Region *whole, size_t *place);

/* Moves a tile on, in C's order, from the start of `whole`. False once it has covered that. */
bool region_next_tile(Region *tile, const Region *whole);

/* Copies the items that both regions have. */
void region_copy(const Region *from, const uint8_t *items, const Region *to, uint8_t *into,
                 size_t item_bytes);

#endif

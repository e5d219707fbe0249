#include "formats/flatbuffer.h"

#include "formats/stored_number.h"

static bool holds(FlatTable *table, size_t place, size_t bytes)
{
    table->damaged |= place > table->buffer.count || bytes > table->buffer.count - place;
    return !table->damaged;
}

static inline __attribute__((always_inline)) int64_t number_at(FlatTable *table, size_t place,
                                                               char kind, size_t bytes)
{
    NumberType type = {kind, (uint8_t)bytes, false};
    return holds(table, place, bytes) ? stored_integer(table->buffer.at + place, type) : 0;
}

static FlatTable follow(Bytes buffer, size_t pointer)
{
    FlatTable found = {.buffer = buffer};
    found.table = pointer + (size_t)number_at(&found, pointer, 'u', 4);
    found.vtable = found.table - (size_t)number_at(&found, found.table, 'i', 4);
    size_t entries = (size_t)number_at(&found, found.vtable, 'u', 2) / 2;
    found.slots = entries > 2 ? entries - 2 : 0;
    return found;
}

FlatTable flat_root(Bytes buffer)
{
    return follow(buffer, 0);
}

FlatTable flat_element(const FlatTable *parent, const uint8_t *element)
{
    return follow(parent->buffer, (size_t)(element - parent->buffer.at));
}

/* 0 if the field is absent. */
static inline size_t place_of(FlatTable *table, size_t slot)
{
    size_t offset =
        slot < table->slots ? (size_t)number_at(table, table->vtable + 4 + 2 * slot, 'u', 2) : 0;
    return offset ? table->table + offset : 0;
}

int64_t flat_integer(FlatTable *table, size_t slot, size_t bytes, int64_t fallback)
{
    size_t place = place_of(table, slot);
    return place ? number_at(table, place, 'i', bytes) : fallback;
}

void flat_floats(FlatTable *table, size_t first_slot, size_t count, float *values)
{
    FlatTable copy = *table; /* which stays in registers */
    for (size_t i = 0; i < count; i++) {
        size_t place = place_of(&copy, first_slot + i);
        uint32_t bits = place ? (uint32_t)number_at(&copy, place, 'u', sizeof bits) : 0;
        memcpy(&values[i], &bits, sizeof bits);
    }
    table->damaged = copy.damaged;
}

Bytes flat_vector(FlatTable *table, size_t slot, size_t element_bytes)
{
    size_t place = place_of(table, slot);
    if (!place)
        return (Bytes){0};
    place += (size_t)number_at(table, place, 'u', 4);
    size_t bytes = (size_t)number_at(table, place, 'u', 4) * element_bytes;
    return holds(table, place + 4, bytes) ? (Bytes){table->buffer.at + place + 4, bytes}
                                          : (Bytes){0};
}

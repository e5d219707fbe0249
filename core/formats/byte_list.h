/* Bytes that are put together piece by piece. Zeroed, there are none; give `items` to free(). */
#ifndef FORMATS_BYTE_LIST_H
#define FORMATS_BYTE_LIST_H

#include <string.h>

#include "base/list.h"

typedef struct {
    uint8_t *items;
    size_t count, room;
    bool failed; /* for want of memory, and for good; nothing more is added then */
} ByteList;

static inline void byte_list_add(ByteList *list, const void *bytes, size_t count)
{
    LoomError ignored;
    list->failed = list->failed || !LIST_RESERVE(list, count, &ignored);
    if (list->failed || !count)
        return;
    memcpy(list->items + list->count, bytes, count);
    list->count += count;
}

/* In little-endian order. */
static inline void byte_list_add_number(ByteList *list, uint64_t number, size_t bytes)
{
    byte_list_add(list, &number, bytes);
}

/* After their count, which has 32 bits. */
static inline void byte_list_add_counted(ByteList *list, const void *bytes, size_t count)
{
    byte_list_add_number(list, count, sizeof(uint32_t));
    byte_list_add(list, bytes, count);
}

static inline void byte_list_add_text(ByteList *list, const char *text)
{
    byte_list_add_counted(list, text, strlen(text));
}

#endif

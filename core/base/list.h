/* Arrays that grow. Zeroed, a list is empty; give its `items` to free(). */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <evloom/node.h>

#define LIST(Item)                                                                                 \
    struct {                                                                                       \
        Item *items;                                                                               \
        size_t count, room;                                                                        \
    }

/* Makes room for `more` items past the count. They are not cleared, and the items may move. */
#define LIST_RESERVE(list, more, error)                                                            \
    ((list)->items = list_grown((list)->items, &(list)->room, (list)->count + (more),              \
                                sizeof *(list)->items, error),                                     \
     (list)->count + (more) <= (list)->room)

#define LIST_ADD(list, item, error)                                                                \
    (LIST_RESERVE(list, 1, error) && ((list)->items[(list)->count++] = (item), true))

/* For want of memory it sets the cause, and leaves the items and `*room` as they were. */
void *list_grown(void *items, size_t *room, size_t wanted, size_t item_bytes, LoomError *error);

#endif

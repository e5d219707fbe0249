#include "datasets/pair_store.h"

#include <limits.h>
#include <unistd.h>

#include "formats/descriptor.h"

enum {
    TIMES = 0,
    FRAMES = STORE_COLUMNS,
};

bool store_open(PairStore *store, size_t frame_bytes, LoomError *error)
{
    for (store->frame_bytes = frame_bytes; store->opened < STORE_FILES; store->opened++) {
        char path[PATH_MAX];
        if ((store->files[store->opened] = temporary_file(path, error)) < 0)
            return false;
        unlink(path);
    }
    return true;
}

/* A run of items in one of the files, and its place in memory. */
typedef struct {
    void *data;
    size_t item_bytes, count;
    int64_t first;
} Run;

static bool transfer(int file, Run run, bool writing, LoomError *error)
{
    int64_t place = run.first * (int64_t)run.item_bytes;
    size_t bytes = run.count * run.item_bytes;
    return (writing ? descriptor_write(file, place, run.data, bytes, error)
                    : descriptor_read(file, place, run.data, bytes, error)) ||
           loom_fail_in(error, "the unpacked recording in $TMPDIR");
}

static bool transfer_events(const PairStore *store, int64_t first, const LoomEvents *events,
                            bool writing, LoomError *error)
{
    void *const columns[] = {events->t, events->x, events->y, events->p};
    const size_t bytes[] = {sizeof *events->t, sizeof *events->x, sizeof *events->y, 1};
    for (int i = 0; i < STORE_COLUMNS; i++)
        if (!transfer(store->files[i], (Run){columns[i], bytes[i], events->count, first}, writing,
                      error))
            return false;
    return true;
}

bool store_add_events(PairStore *store, const LoomEvents *events, LoomError *error)
{
    int64_t first = store->events;
    store->events += (int64_t)events->count;
    return transfer_events(store, first, events, true, error);
}

bool store_add_frame(PairStore *store, const uint8_t *pixels, LoomError *error)
{
    return transfer(store->files[FRAMES],
                    (Run){(void *)pixels, store->frame_bytes, 1, store->frames++}, true, error);
}

bool store_read_events(const PairStore *store, int64_t first, LoomEvents events, LoomError *error)
{
    return transfer_events(store, first, &events, false, error);
}

bool store_read_frame(const PairStore *store, int64_t frame, uint8_t *pixels, LoomError *error)
{
    return transfer(store->files[FRAMES], (Run){pixels, store->frame_bytes, 1, frame}, false,
                    error);
}

bool store_read_time(const PairStore *store, int64_t event, int64_t *t, LoomError *error)
{
    return transfer(store->files[TIMES], (Run){t, sizeof *t, 1, event}, false, error);
}

bool store_count_before(const PairStore *store, int64_t t, int64_t *count, LoomError *error)
{
    *count = 0;
    for (int64_t most = store->events; *count < most;) {
        int64_t middle = *count + (most - *count) / 2, found;
        if (!store_read_time(store, middle, &found, error))
            return false;
        if (found < t)
            *count = middle + 1;
        else
            most = middle;
    }
    return true;
}

void store_close(PairStore *store)
{
    while (store->opened)
        close(store->files[--store->opened]);
}

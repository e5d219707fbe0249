/*
 * Events and frames, unpacked in temporary files. Any stretch can then be read at once, whatever
 * they came from, in memory that does not grow with them.
 */
#ifndef DATASETS_PAIR_STORE_H
#define DATASETS_PAIR_STORE_H

#include <evloom/node.h>

enum {
    STORE_COLUMNS = 4,
    STORE_FILES = STORE_COLUMNS + 1,
};

/* Zeroed, it is closed. */
typedef struct {
    int files[STORE_FILES], opened;
    size_t frame_bytes;
    int64_t events, frames; /* how many it holds */
} PairStore;

bool store_open(PairStore *store, size_t frame_bytes, LoomError *error);

bool store_add_events(PairStore *store, const LoomEvents *events, LoomError *error);
bool store_add_frame(PairStore *store, const uint8_t *pixels, LoomError *error);

/* Fills all of `events`, from the stored event `first` on. */
bool store_read_events(const PairStore *store, int64_t first, LoomEvents events, LoomError *error);
bool store_read_frame(const PairStore *store, int64_t frame, uint8_t *pixels, LoomError *error);
bool store_read_time(const PairStore *store, int64_t event, int64_t *t, LoomError *error);

/* Counts the events before a time, given that they were added in order. */
bool store_count_before(const PairStore *store, int64_t t, int64_t *count, LoomError *error);

void store_close(PairStore *store);

#endif

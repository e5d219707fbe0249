/*
 * RVT's preprocessed Gen1 and Gen4, which hold stacked histograms in place of events. Each count
 * becomes an event at its bin's time, so that counting them again gives the stored histogram.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fingerprint.h"
#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"
#include "datasets/moments.h"
#include "datasets/split.h"
#include "formats/hdf5_file.h"
#include "formats/kernels/decoding.h"
#include "formats/npy_file.h"

#define LABELS "labels_v2/labels.npz"
#define WINDOWS "event_representations_v2/stacked_histogram_dt=50_nbins=10"

enum {
    BINS = 10,
    WINDOW_US = 50000,
};

/* The one sequence that is open. */
typedef struct {
    const char *folder;
    hid_t file;
    Hdf5Array histograms; /* [windows][polarity * BINS + bin][height][width] */
    int step;             /* 2 if only the odd pixels of the sensor were kept */
    LoomSensor sensor;
    int64_t *ends;
    size_t window_count;
    LIST(uint8_t) counts;
    LoomMessage room;
} Sequence;

typedef struct {
    char text[PATH_MAX];
} Path;

static Path path_in(const char *folder, const char *name)
{
    Path path;
    snprintf(path.text, sizeof path.text, "%.3000s/%.1000s", folder, name);
    return path;
}

static bool recognises(const DataSet *set)
{
    Arena arena = {0};
    LoomError ignored;
    bool found = false;
    for (SplitName name = 0; name < SPLITS && !found; name++) {
        const char *split = listing_split(&set->root, name);
        Path folder = path_in(set->settings.path, split ? split : "");
        Listing sequences = {0};
        if (split && folder_list(folder.text, &arena, &sequences, &ignored) && sequences.count)
            found = is_file(path_in(path_in(folder.text, sequences.names[0]).text, LABELS).text);
    }
    arena_free(&arena);
    return found;
}

static void close_sequence(Sequence *self)
{
    hdf5_array_close(&self->histograms);
    hdf5_close(self->file);
    free(self->ends);
    self->folder = NULL;
    self->file = 0;
    self->ends = NULL;
}

static bool open_histograms(Sequence *self, const char *path, LoomError *error)
{
    self->file = hdf5_open(path, false, error);
    const Hdf5Array *array = &self->histograms;
    if (self->file < 0 || !hdf5_array_open(&self->histograms, self->file, "data", error))
        return false;
    const hsize_t *shape = array->shape;
    if (array->rank != 4 || array->item_bytes != 1 || shape[0] != self->window_count ||
        shape[1] != (hsize_t)2 * BINS || MAX(shape[2], shape[3]) > LOOM_MAX_SIDE / 2)
        return loom_fail(error, "data is not uint8 [%zu, %d, height, width], as the timestamps ask",
                         self->window_count, 2 * BINS);
    self->sensor = (LoomSensor){(int32_t)shape[3] * self->step, (int32_t)shape[2] * self->step};
    return LIST_RESERVE(&self->counts, array->row_bytes, error);
}

static Sequence *open_sequence(DataSet *set, const char *folder, LoomError *error)
{
    if (!set->reader && !(set->reader = arena_alloc(&set->arena, sizeof(Sequence), error)))
        return NULL;
    Sequence *self = set->reader;
    if (self->folder == folder)
        return self;
    close_sequence(self);
    Path halved = path_in(folder, WINDOWS "/event_representations_ds2_nearest.h5");
    self->step = is_file(halved.text) ? 2 : 1;
    Path path = self->step == 2 ? halved : path_in(folder, WINDOWS "/event_representations.h5");
    self->ends = npy_read_integers(path_in(folder, WINDOWS "/timestamps_us.npy").text,
                                   &self->window_count, error);
    if (!self->ends ||
        !(open_histograms(self, path.text, error) || loom_fail_in(error, "%.600s", path.text)))
        return NULL;
    if (!set->settings.reading.sensor.width)
        set->settings.reading.sensor = self->sensor;
    LoomSensor sensor = set->settings.reading.sensor;
    if (sensor.width != self->sensor.width || sensor.height != self->sensor.height) {
        loom_fail(error, "%.600s is of a %dx%d sensor, and the data set of %dx%d", path.text,
                  self->sensor.width, self->sensor.height, sensor.width, sensor.height);
        return NULL;
    }
    self->folder = folder;
    return self;
}

/* Of the windows' times, and of the histogram in the middle. */
static bool find_content(Sequence *self, Clip *clip, LoomError *error)
{
    for (size_t i = 0; i < self->window_count; i++)
        if (self->ends[i] < 0 || self->ends[i] >= EVENT_MAX_TIME ||
            (i && self->ends[i] <= self->ends[i - 1]))
            return loom_fail(error, "%.600s: the times of its windows do not rise", clip->path);
    if (!self->window_count)
        return true;
    int64_t middle = (int64_t)self->window_count / 2;
    if (!hdf5_array_read(&self->histograms, middle, 1, self->counts.items, error))
        return loom_fail_in(error, "%.600s", clip->path);
    uint64_t times = fingerprint_bytes(0, self->ends, self->window_count * sizeof *self->ends);
    clip->content = fingerprint_bytes(times, self->counts.items, self->histograms.row_bytes);
    return true;
}

static bool add_sequence(DataSet *set, SplitName name, Split *split, const char *folder,
                         LoomError *error)
{
    Sequence *self = open_sequence(set, folder, error);
    Clip clip = {.path = folder};
    if (!self || !find_content(self, &clip, error))
        return false;
    Path path = path_in(folder, LABELS);
    size_t bytes = 0;
    void *array = npz_read(path.text, "labels", &bytes, error);
    if (!array)
        return false;
    BoxList labels;
    WindowEnds ends = {self->ends, self->window_count};
    bool added = box_list_from_npy(array, bytes, &labels, error) &&
                 moments_from_labels(set, name, &labels, &ends, &clip, error) &&
                 split_add(split, clip, error);
    box_list_free(&labels);
    free(array);
    return added || loom_fail_in(error, "%.600s", path.text);
}

static bool list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    if (set->settings.window_us != WINDOW_US)
        return loom_fail(error, "RVT's archives hold windows of 50 ms, and can give no others");
    if (!listing_check_split(&set->root, name, false, error))
        return false;
    const char *found = listing_split(&set->root, name);
    Path root = path_in(set->settings.path, found ? found : "");
    Listing sequences = {0};
    if (found && !folder_list(root.text, &set->arena, &sequences, error))
        return false;
    for (size_t i = 0; i < sequences.count; i++) {
        const char *folder = listing_path(&sequences, i, &set->arena, error);
        if (folder && !is_folder(folder))
            continue;
        if (!folder || !add_sequence(set, name, split, folder, error))
            return false;
    }
    return true;
}

static void add_plane(const Sequence *self, const uint8_t *counts, int64_t t, bool on,
                      LoomEvents *events)
{
    unsigned width = (unsigned)self->histograms.shape[3], step = (unsigned)self->step;
    unsigned cells = width * (unsigned)self->histograms.shape[2];
    for (unsigned cell = 0; cell < cells; cell++) {
        while (cell + 8 < cells && !get_u64(counts + cell))
            cell += 8;
        for (int i = 0; i < counts[cell]; i++)
            append_event(events, t, cell % width * step + step - 1, cell / width * step + step - 1,
                         on);
    }
}

static size_t sum_counts(const uint8_t *counts, size_t cells)
{
    size_t sum = 0, cell = 0;
    for (; cell + 64 <= cells; cell += 64) {
        uint16_t part = 0; /* a loop of constant length becomes vector code */
        for (size_t i = 0; i < 64; i++)
            part += counts[cell + i];
        sum += part;
    }
    for (; cell < cells; cell++)
        sum += counts[cell];
    return sum;
}

static bool make_events(Sequence *self, LabelledWindow *window, LoomError *error)
{
    size_t total = sum_counts(self->counts.items, self->histograms.row_bytes);
    if (!check_window_size(total, error) || !room_resize(&self->room, 0, total + 2, error))
        return false;
    LoomEvents events = loom_events(&self->room);
    events.count = 0;
    size_t plane = self->histograms.row_bytes / BINS / 2;
    int64_t span = window->t_end - 1 - window->t_start;
    for (int64_t bin = 0; total && bin < BINS; bin++) {
        bool outermost = bin == 0 || bin == BINS - 1;
        int64_t t =
            window->t_start + (outermost ? span * (bin > 0) : span * (2 * bin + 1) / BINS / 2);
        size_t before = events.count;
        for (int64_t on = 0; on < 2; on++)
            add_plane(self, self->counts.items + (size_t)(on * BINS + bin) * plane, t, on, &events);
        /* Bins divide the time from the first event to the last, which halving may have dropped. */
        if (outermost && events.count == before && self->step == 2)
            append_event(&events, t, 0, 0, false);
    }
    window->events = events;
    return true;
}

static bool read_histogram(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error)
{
    Sequence *self = open_sequence(set, clip->path, error);
    if (!self)
        return false;
    if (window->position < 0)
        return true;
    if (window->position >= (int64_t)self->window_count)
        return loom_fail(error, "%.600s has changed since it was listed", clip->path);
    window->t_end = self->ends[window->position] + 1;
    window->t_start = self->ends[window->position] - WINDOW_US;
    return (hdf5_array_read(&self->histograms, window->position, 1, self->counts.items, error) &&
            make_events(self, window, error)) ||
           loom_fail_in(error, "%.600s", clip->path);
}

static void close_reader(DataSet *set)
{
    Sequence *self = set->reader;
    close_sequence(self);
    free(self->counts.items);
    free(self->room.data);
}

const Layout rvt_layout = {recognises, list, read_histogram, close_reader, false};

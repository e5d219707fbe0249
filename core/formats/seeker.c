#include "formats/seeker.h"

#include <string.h>

#include "base/numbers.h"

enum {
    /* Decoding so many bytes takes about as long as finding the way past them. */
    NEAR_BYTES = 64 << 10,
    MAX_BOOKMARKS = 4096,
    FINEST_STEPS = 4096,
    WRAP_SEARCH_BYTES = 4 << 20,
    /* A lull that hides a wrap looks at least so long, unless it lasts whole turns to within this.
     */
    LULL_US = 10000000,
    RECORD_BYTES = 8,
};

typedef struct Bookmark {
    int64_t latest, offset;
    char state[DECODER_RESUMABLE_BYTES];
} Bookmark;

static int64_t bookmark_spacing(const Seeker *seeker)
{
    return MAX(NEAR_BYTES, DIVIDE_UP(seeker->decoder->source.size, MAX_BOOKMARKS));
}

static size_t bookmark_room(const Seeker *seeker)
{
    return (size_t)(seeker->decoder->source.size / bookmark_spacing(seeker));
}

static bool jump(Seeker *seeker, double fraction, LoomError *error)
{
    seeker->decoder->ended = false;
    seeker->watched = -EVENT_MAX_TIME;
    return seeker->format->jump(seeker->decoder, fraction, error);
}

/* Gives no events only at the end. */
static bool read_some(Seeker *seeker, LoomEvents *events, LoomError *error)
{
    for (events->count = 0; !events->count && !seeker->decoder->ended;) {
        if (!decoder_read(seeker->decoder, seeker->format, events, DECODING_MIN_ROOM, error))
            return false;
    }
    return true;
}

/* Gives the time of the first event at a fraction of the file, or INT64_MAX if none follows. */
static bool probe(Seeker *seeker, double fraction, LoomEvents scratch, int64_t *t, LoomError *error)
{
    if (!jump(seeker, fraction, error) || !read_some(seeker, &scratch, error))
        return false;
    *t = scratch.count ? scratch.t[0] : INT64_MAX;
    return true;
}

static bool has_wrapped(const Seeker *seeker, Bounds bounds)
{
    int64_t range = seeker->format->counter_range;
    return range && bounds.t_max >= range + seeker->decoder->origin;
}

static bool falls(int64_t earlier, int64_t later)
{
    return earlier > -EVENT_MAX_TIME && later < earlier - SEEKER_DISORDER;
}

void seeker_watch(Seeker *seeker, const LoomEvents *piece, Bounds bounds)
{
    RecordingFacts *facts = &seeker->decoder->facts;
    if (!falls(MAX(seeker->watched, bounds.t_max), bounds.t_min))
        seeker->watched = MAX(seeker->watched, bounds.t_max);
    else
        for (size_t i = 0; i < piece->count && !facts->clock_reset; i++) {
            facts->clock_reset = falls(seeker->watched, piece->t[i]);
            facts->reset_from = seeker->watched;
            facts->reset_to = piece->t[i];
            seeker->watched = MAX(seeker->watched, piece->t[i]);
        }
    seeker->may_fall |= facts->clock_reset;
}

/* Decodes from a fraction of the file to its end. Damage stops it, and is named if a span meets it.
 */
static bool scan(Seeker *seeker, double from, LoomEvents scratch)
{
    LoomError ignored;
    if (!jump(seeker, from, &ignored))
        return false;
    while (!seeker->decoder->ended && !seeker->decoder->facts.clock_reset) {
        if (!read_some(seeker, &scratch, &ignored))
            return false;
        Bounds bounds = seeker->decoder->kernels->bounds(&scratch);
        if (scratch.count)
            seeker_watch(seeker, &scratch, bounds);
        seeker->ordered &= !has_wrapped(seeker, bounds);
    }
    return true;
}

/*
 * After a reset, the clock takes about as many events to catch up as came before. So each probe
 * lies at most half as far again from the start as the last.
 */
static void sample_for_reset(Seeker *seeker, LoomEvents scratch)
{
    int64_t earlier = seeker->probes[0];
    for (int at = 2; at < FINEST_STEPS && !seeker->may_fall;
         at += MIN(MIN(at / 2, FINEST_STEPS / SEEKER_PROBES), MAX(1, FINEST_STEPS - 1 - at))) {
        int64_t t = 0;
        if (!probe(seeker, (double)at / FINEST_STEPS, scratch, &t, &(LoomError){0}))
            continue;
        seeker->may_fall = falls(earlier, t);
        earlier = t;
    }
    if (earlier > seeker->probes[0])
        scan(seeker, 1 - 1.0 / FINEST_STEPS, scratch);
}

/* Decodes from one fraction of the file to a little past another. */
static bool scan_for_wrap(Seeker *seeker, double from, double to, LoomEvents scratch,
                          LoomError *error)
{
    const Decoder *decoder = seeker->decoder;
    int64_t end = decoder->data_offset + (int64_t)(to * (double)decoder->source.size) + NEAR_BYTES;
    if (!jump(seeker, from, error))
        return false;
    while (seeker->ordered && !decoder->ended && source_offset(&decoder->source) < end) {
        if (!read_some(seeker, &scratch, error))
            return false;
        seeker->ordered = !has_wrapped(seeker, decoder->kernels->bounds(&scratch));
    }
    return true;
}

/* The time from event to event in the busier half, so that one pause does not count. */
static double pace(const LoomEvents *events)
{
    const int64_t *t = events->t;
    size_t half = events->count < 3 ? 0 : (events->count - 1) / 2;
    return half ? (double)MIN(t[half] - t[0], t[2 * half] - t[half]) / (double)half : 0;
}

/*
 * Looks for a fall in time, or for events so slow that half a turn could pass between places. It
 * decodes each part that has a lull, and the last, whose length in time is not known.
 */
static bool sample_for_wrap(Seeker *seeker, LoomEvents scratch, LoomError *error)
{
    int64_t size = seeker->decoder->source.size, earlier = seeker->probes[0];
    int64_t parts = MAX(SEEKER_PROBES, DIVIDE_UP(size, WRAP_SEARCH_BYTES));
    double part = 1 / (double)parts;
    double slowest = (double)seeker->format->counter_range / 2 * RECORD_BYTES / part / (double)size;
    for (int64_t i = 1; i <= parts && seeker->ordered; i++) {
        double fraction = (double)i / (double)parts;
        if (!jump(seeker, fraction, error) || !read_some(seeker, &scratch, error))
            return false;
        int64_t t = scratch.count ? scratch.t[0] : EVENT_MAX_TIME;
        seeker->ordered = t >= earlier && pace(&scratch) < slowest;
        if (t - earlier > LULL_US &&
            !scan_for_wrap(seeker, (double)(i - 1) / (double)parts, fraction, scratch, error))
            return false;
        earlier = t;
    }
    return true;
}

/* Times also rise from probe to probe if the counter makes a whole turn between two. */
static bool search_for_wrap(Seeker *seeker, LoomEvents scratch, LoomError *error)
{
    if (!seeker->format->counter_range)
        return true;
    seeker->may_fall = false; /* what the probes have seen is a wrap, far more often */
    if (!seeker->ordered)
        return true;
    return seeker->decoder->source.size <= WRAP_SEARCH_BYTES
               ? scan_for_wrap(seeker, 0, 1, scratch, error)
               : sample_for_wrap(seeker, scratch, error);
}

/* Three events can hide a wrap, so for a single span no counter is trusted unless all is read. */
static bool check_order(Seeker *seeker, LoomEvents scratch, LoomError *error)
{
    const Decoder *decoder = seeker->decoder;
    bool many = decoder->options.many_spans;
    if (decoder_bytes(decoder) <= (many ? NEAR_BYTES : SEEKER_SCANNED_BYTES) &&
        scan(seeker, 0, scratch)) {
        seeker->may_fall = decoder->facts.clock_reset;
        return true;
    }
    if (many)
        return search_for_wrap(seeker, scratch, error);
    seeker->ordered &= !seeker->format->counter_range;
    sample_for_reset(seeker, scratch);
    return true;
}

/* A counter that has wrapped, or a clock that was reset, shows as a fall between probes. */
static bool survey(Seeker *seeker, LoomEvents scratch, LoomError *error)
{
    int64_t *probes = seeker->probes;
    bool ordered = true;
    for (int i = 0; i < SEEKER_PROBES && ordered; i++) {
        if (!probe(seeker, (double)i / SEEKER_PROBES, scratch, &probes[i], error))
            return false;
        ordered = i == 0 || probes[i] >= probes[i - 1];
        seeker->may_fall |= i > 0 && falls(probes[i - 1], probes[i]);
    }
    seeker->surveyed = true;
    seeker->ordered = ordered && probes[SEEKER_PROBES - 1] > probes[0];
    if (!check_order(seeker, scratch, error))
        return false;
    seeker->ordered &= !seeker->may_fall;
    if (seeker->ordered || !seeker->format->resumable)
        return true;
    seeker->bookmarks =
        arena_alloc(&seeker->decoder->arena, bookmark_room(seeker) * sizeof(Bookmark), error);
    return seeker->bookmarks;
}

static bool bisect(Seeker *seeker, int64_t t, LoomEvents scratch, LoomError *error)
{
    int part = 0;
    while (part + 1 < SEEKER_PROBES && seeker->probes[part + 1] < t)
        part++;
    double fraction = (double)part / SEEKER_PROBES;
    int64_t earlier = seeker->probes[part];
    int64_t size = seeker->decoder->source.size;
    for (int64_t parts = (int64_t)2 * SEEKER_PROBES; size / parts > NEAR_BYTES / 4; parts *= 2) {
        double middle = fraction + 1 / (double)parts;
        int64_t found = 0;
        if (!probe(seeker, middle, scratch, &found, error))
            return false;
        if (found >= earlier && found < t) {
            fraction = middle;
            earlier = found;
        }
    }
    return jump(seeker, fraction, error);
}

static bool resume(Seeker *seeker, int64_t t, LoomError *error)
{
    size_t count = seeker->bookmark_count;
    while (count && seeker->bookmarks[count - 1].latest >= t)
        count--;
    seeker->latest = INT64_MIN;
    if (!jump(seeker, 0, error))
        return false;
    if (!count)
        return true;
    const Bookmark *bookmark = &seeker->bookmarks[count - 1];
    seeker->latest = bookmark->latest;
    memcpy(seeker->decoder->state, bookmark->state, seeker->format->state_size);
    return source_seek(&seeker->decoder->source, bookmark->offset, error);
}

static bool skim(Seeker *seeker, int64_t t, LoomError *error)
{
    const Source *source = &seeker->decoder->source;
    for (int64_t before = -1; seeker->format->skim && source_offset(source) > before;) {
        before = source_offset(source);
        int64_t latest = INT64_MIN;
        if (!seeker->format->skim(seeker->decoder, t, &latest, error))
            return false;
        seeker_passed(seeker, latest);
    }
    return true;
}

bool seeker_go(Seeker *seeker, int64_t from, int64_t to, int64_t disorder, LoomEvents scratch,
               LoomError *error)
{
    bool from_start = from <= -EVENT_MAX_TIME;
    if (!seeker->surveyed && !(from_start && to >= EVENT_MAX_TIME) &&
        !survey(seeker, scratch, error))
        return false;
    if (from_start || decoder_bytes(seeker->decoder) < NEAR_BYTES)
        return resume(seeker, INT64_MIN, error);
    return seeker->ordered ? bisect(seeker, from - disorder, scratch, error)
                           : resume(seeker, from, error) && skim(seeker, from, error);
}

void seeker_passed(Seeker *seeker, int64_t t_max)
{
    if (!seeker->bookmarks)
        return;
    seeker->latest = MAX(seeker->latest, t_max);
    size_t count = seeker->bookmark_count;
    int64_t offset = source_offset(&seeker->decoder->source);
    if (count == bookmark_room(seeker) || offset < (int64_t)(count + 1) * bookmark_spacing(seeker))
        return;
    Bookmark *bookmark = &seeker->bookmarks[seeker->bookmark_count++];
    *bookmark = (Bookmark){.latest = seeker->latest, .offset = offset};
    memcpy(bookmark->state, seeker->decoder->state, seeker->format->state_size);
}

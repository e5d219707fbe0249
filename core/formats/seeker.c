#include "formats/seeker.h"

#include <string.h>

#include "base/numbers.h"

enum {
    /* Decoding so many bytes takes about as long as finding the way past them. */
    NEAR_BYTES = 64 << 10,
    MAX_BOOKMARKS = 4096,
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

static bool jump(Seeker *seeker, double share, LoomError *error)
{
    seeker->decoder->ended = false;
    return seeker->format->jump(seeker->decoder, share, error);
}

/* Gives the time of the first event at a share of the file, or INT64_MAX if none follows. */
static bool probe(Seeker *seeker, double share, LoomEvents scratch, int64_t *t, LoomError *error)
{
    Decoder *decoder = seeker->decoder;
    if (!jump(seeker, share, error))
        return false;
    for (scratch.count = 0; !scratch.count && !decoder->ended;) {
        if (!seeker->format->read(decoder, &scratch, DECODING_MIN_ROOM, error))
            return false;
    }
    *t = scratch.count ? scratch.t[0] : INT64_MAX;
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
    }
    seeker->surveyed = true;
    seeker->ordered = ordered && probes[SEEKER_PROBES - 1] > probes[0];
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
    double share = (double)part / SEEKER_PROBES;
    int64_t earlier = seeker->probes[part];
    int64_t size = seeker->decoder->source.size;
    for (int64_t parts = (int64_t)2 * SEEKER_PROBES; size / parts > NEAR_BYTES / 4; parts *= 2) {
        double middle = share + 1 / (double)parts;
        int64_t found = 0;
        if (!probe(seeker, middle, scratch, &found, error))
            return false;
        if (found >= earlier && found < t) {
            share = middle;
            earlier = found;
        }
    }
    return jump(seeker, share, error);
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

bool seeker_go(Seeker *seeker, int64_t t, int64_t disorder, LoomEvents scratch, LoomError *error)
{
    if (t <= -RECORDING_MAX_TIME || seeker->decoder->source.size < NEAR_BYTES)
        return resume(seeker, INT64_MIN, error);
    if (!seeker->surveyed && !survey(seeker, scratch, error))
        return false;
    return seeker->ordered ? bisect(seeker, t - disorder, scratch, error)
                           : resume(seeker, t, error);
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

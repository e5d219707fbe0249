#include "datasets/split.h"

#include <stdlib.h>

#include "base/numbers.h"

enum {
    RUN_MOMENTS = 20
};

bool split_add(Split *split, Clip clip, LoomError *error)
{
    clip.before = split->moments;
    split->moments += clip.count;
    return !clip.count || LIST_ADD(&split->clips, clip, error);
}

const Clip *split_clip(const Split *split, size_t index)
{
    const Clip *low = split->clips.items, *high = low + split->clips.count - 1;
    while (low < high) {
        const Clip *middle = low + (high - low) / 2;
        if (middle->before + middle->count <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Moment *clip_next_moment(const Clip *clip, int64_t position)
{
    const Moment *low = clip->moments, *high = low + clip->count - 1;
    while (low < high) {
        const Moment *middle = low + (high - low) / 2;
        if (middle->position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool split_add_slice(Split *to, const Split *from, size_t first, size_t end, LoomError *error)
{
    while (first < end) {
        Clip clip = *split_clip(from, first);
        clip.moments += first - clip.before;
        clip.count = MIN(clip.before + clip.count, end) - first;
        first += clip.count;
        if (!split_add(to, clip, error))
            return false;
    }
    return true;
}

bool split_hold_out(Split *split, size_t count, Split *held, LoomError *error)
{
    Split whole = *split;
    *split = (Split){0};
    bool moved = split_add_slice(split, &whole, 0, whole.moments - count, error) &&
                 split_add_slice(held, &whole, whole.moments - count, whole.moments, error);
    split_free(&whole);
    return moved;
}

bool split_thin(Split *split, size_t count, LoomError *error)
{
    if (split->moments <= count)
        return true;
    Split whole = *split;
    *split = (Split){0};
    size_t length = MIN(count, RUN_MOMENTS), runs = count / length;
    bool thinned = true;
    for (size_t run = 0; thinned && run < runs; run++) {
        size_t first = run * whole.moments / runs;
        thinned = split_add_slice(split, &whole, first, first + length, error);
    }
    split_free(&whole);
    return thinned;
}

bool split_keep_sequences(Split *split, int64_t length, LoomError *error)
{
    Split whole = *split;
    *split = (Split){0};
    bool kept = true;
    for (size_t i = 0; kept && i < whole.clips.count; i++) {
        Clip clip = whole.clips.items[i];
        for (; clip.count && clip.moments->position - (length - 1) < clip.first_position;
             clip.count--)
            clip.moments++;
        kept = split_add(split, clip, error);
    }
    split_free(&whole);
    return kept;
}

void split_free(Split *split)
{
    free(split->clips.items);
    *split = (Split){0};
}

#include "datasets/sampler.h"

#include "base/numbers.h"
#include "datasets/shuffle.h"
#include "datasets/split.h"

static Place place_of(const Split *split, size_t moment)
{
    const Clip *clip = split_clip(split, moment);
    return (Place){clip, clip->moments[moment - clip->before].position};
}

Place sample_start(const Split *split, uint64_t key, uint64_t draw, int64_t length, bool piece)
{
    Place last = place_of(split, shuffled(key, draw, split->moments));
    if (piece)
        last.position = MIN(ROUND_UP(last.position + 1, length) - 1,
                            last.clip->moments[last.clip->count - 1].position);
    return (Place){last.clip, last.position - (length - 1)};
}

void walk_on(Walk *walk, const Split *split, int64_t lead)
{
    Place goal = place_of(split, walk->moments_passed);
    walk->place.position++;
    walk->jumped = walk->place.clip != goal.clip || goal.position - walk->place.position > lead;
    if (walk->jumped)
        walk->place = (Place){goal.clip, goal.position - lead};
    walk->moments_passed += walk->place.position == goal.position;
}

void walk_sequences(Walk *walk, const Split *split, int64_t length)
{
    walk->jumped = !walk->remaining;
    walk->remaining = (walk->jumped ? length : walk->remaining) - 1;
    walk->place = place_of(split, walk->moments_passed);
    walk->place.position -= walk->remaining;
    walk->moments_passed += !walk->remaining;
}

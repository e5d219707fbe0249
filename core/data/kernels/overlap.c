#include "data/kernels/overlap.h"

#include "base/vector.h"

static bool any_over(const BoxGroup *groups, size_t count, const LoomBox *box, float overlap)
{
    const Floats zero = {0};
    Floats left = splat(box->x), right = splat(box->x + box->w);
    Floats top = splat(box->y), bottom = splat(box->y + box->h);
    float area = box->w * box->h + 1e-16F;
    for (const BoxGroup *group = groups; group < groups + count; group++) {
        for (int at = 0; at < BOX_GROUP; at += LANES) {
            Floats w =
                smaller(right, load(group->right + at)) - larger(left, load(group->left + at));
            Floats h =
                smaller(bottom, load(group->bottom + at)) - larger(top, load(group->top + at));
            Ints classes;
            memcpy(&classes, group->class_id + at, sizeof classes);
            Floats shared =
                choose(classes == box->class_id, larger(w, zero) * larger(h, zero), zero);
            Floats allowed = (load(group->area + at) + area - shared) * overlap;
            if (bits_at_least(allowed, shared) != (1U << LANES) - 1)
                return true;
        }
    }
    return false;
}

const OverlapKernels KERNELS(overlap) = {.any_over = any_over};

#include "data/view.h"

#include <math.h>
#include <string.h>

#include "data/boxes.h"
#include "data/lens.h"

enum {
    ELLIPSE_POINTS = 48
};

static LoomBox transposed(LoomBox box)
{
    LoomBox swapped = box;
    swapped.x = box.y;
    swapped.y = box.x;
    swapped.w = box.h;
    swapped.h = box.w;
    return swapped;
}

static LoomBox through_lens(LoomBox box, const LoomView *view, bool to_sensor)
{
    const LoomLens *lens = &view->lens;
    Matrix3 projection;
    memcpy(projection.at, view->projection, sizeof projection.at);
    const Matrix3 to_ray = matrix_inverse(projection);
    Point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    /* A calibration says nothing of what lies beyond the picture. */
    bool seen = loom_box_clip(&box, (float)lens->size.width, (float)lens->size.height);
    for (int i = 0; seen && i < ELLIPSE_POINTS; i++) {
        double angle = 2 * M_PI * i / ELLIPSE_POINTS;
        Point from = {box.x + box.w * (1 + cos(angle)) / 2 - 0.5,
                      box.y + box.h * (1 + sin(angle)) / 2 - 0.5},
              to;
        if (to_sensor ? lens_project(lens, matrix_apply(&to_ray, (Vector3){from.x, from.y, 1}), &to)
                      : lens_undistort(lens, &projection, from, &to)) {
            low = (Point){fmin(low.x, to.x), fmin(low.y, to.y)};
            high = (Point){fmax(high.x, to.x), fmax(high.y, to.y)};
        }
    }
    if (low.x > high.x)
        low = high = (Point){0};
    box.x = (float)(low.x + 0.5);
    box.y = (float)(low.y + 0.5);
    box.w = (float)(high.x - low.x);
    box.h = (float)(high.y - low.y);
    return box;
}

LoomBox box_from_view(LoomBox box, const LoomView *view)
{
    if (view->transposed)
        box = transposed(box);
    return view->lens.model ? through_lens(box, view, true) : box;
}

LoomBox box_to_sensor(LoomBox box, LoomMapping to_sensor, const LoomView *view)
{
    return box_from_view(loom_box_mapped(box, to_sensor), view);
}

LoomBox box_to_grid(LoomBox box, LoomMapping to_sensor, const LoomView *view)
{
    if (view->lens.model)
        box = through_lens(box, view, false);
    return loom_box_mapped(view->transposed ? transposed(box) : box, mapping_inverse(to_sensor));
}

LoomMapping mapping_composed(LoomMapping first, LoomMapping then)
{
    return (LoomMapping){first.scale_x * then.scale_x, first.scale_y * then.scale_y,
                         first.shift_x * then.scale_x + then.shift_x,
                         first.shift_y * then.scale_y + then.shift_y};
}

/* Points of a plane, and affine maps between planes. */
#ifndef SCENE_AFFINE_H
#define SCENE_AFFINE_H

#include <evloom/node.h>

#include <math.h>

typedef struct {
    float x, y;
} Point;

/* x' = xx * x + xy * y + x0, and y' likewise. */
typedef struct {
    float xx, xy, x0, yx, yy, y0;
} Affine;

#define AFFINE_IDENTITY ((Affine){.xx = 1, .yy = 1})

static inline Point affine_apply(Affine map, Point p)
{
    return (Point){map.xx * p.x + map.xy * p.y + map.x0, map.yx * p.x + map.yy * p.y + map.y0};
}

static inline Affine affine_then(Affine first, Affine second)
{
    Point origin = affine_apply(second, (Point){first.x0, first.y0});
    return (Affine){second.xx * first.xx + second.xy * first.yx,
                    second.xx * first.xy + second.xy * first.yy,
                    origin.x,
                    second.yx * first.xx + second.yy * first.yx,
                    second.yx * first.xy + second.yy * first.yy,
                    origin.y};
}

/* The factor by which it changes areas; negative for a mirror. */
static inline float affine_determinant(Affine map)
{
    return map.xx * map.yy - map.xy * map.yx;
}

/* The same map, shifted so that it takes `from` to `to`. */
static inline Affine affine_taking(Affine map, Point from, Point to)
{
    Point reached = affine_apply(map, from);
    map.x0 += to.x - reached.x;
    map.y0 += to.y - reached.y;
    return map;
}

static inline Affine affine_inverse(Affine map)
{
    float scale = 1 / affine_determinant(map);
    Affine linear = {map.yy * scale, -map.xy * scale, 0, -map.yx * scale, map.xx * scale, 0};
    return affine_taking(linear, (Point){map.x0, map.y0}, (Point){0});
}

/* Scales and turns about the origin. */
static inline Affine affine_turn(float scale, float angle)
{
    float cosine = scale * cosf(angle), sine = scale * sinf(angle);
    return (Affine){cosine, -sine, 0, sine, cosine, 0};
}

static inline Affine affine_between(Affine from, Affine to, float fraction)
{
    return (Affine){from.xx + fraction * (to.xx - from.xx), from.xy + fraction * (to.xy - from.xy),
                    from.x0 + fraction * (to.x0 - from.x0), from.yx + fraction * (to.yx - from.yx),
                    from.yy + fraction * (to.yy - from.yy), from.y0 + fraction * (to.y0 - from.y0)};
}

static inline Point box_centre(LoomBox box)
{
    return (Point){box.x + box.w / 2, box.y + box.h / 2};
}

/* The box around at least one point, after the map. */
static inline LoomBox points_bounds(const Point *points, size_t count, Affine map)
{
    Point low = affine_apply(map, *points), high = low;
    for (size_t i = 1; i < count; i++) {
        Point p = affine_apply(map, points[i]);
        low = (Point){fminf(low.x, p.x), fminf(low.y, p.y)};
        high = (Point){fmaxf(high.x, p.x), fmaxf(high.y, p.y)};
    }
    return (LoomBox){.x = low.x, .y = low.y, .w = high.x - low.x, .h = high.y - low.y};
}

static inline LoomBox box_bounds(LoomBox box, Affine map)
{
    float right = box.x + box.w, bottom = box.y + box.h;
    const Point corners[] = {{box.x, box.y}, {right, box.y}, {box.x, bottom}, {right, bottom}};
    return points_bounds(corners, 4, map);
}

static inline LoomBox box_union(LoomBox a, LoomBox b)
{
    const Point corners[] = {
        {a.x, a.y}, {a.x + a.w, a.y + a.h}, {b.x, b.y}, {b.x + b.w, b.y + b.h}};
    return points_bounds(corners, 4, AFFINE_IDENTITY);
}

static inline LoomBox box_grown(LoomBox box, float margin)
{
    return (LoomBox){
        .x = box.x - margin, .y = box.y - margin, .w = box.w + 2 * margin, .h = box.h + 2 * margin};
}

#endif

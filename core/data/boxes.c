#include "data/boxes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/kernels/overlap.h"

LoomBox anchor_box(const float *channels, int column, int row, int stride)
{
    float w = expf(channels[ANCHOR_WIDTH]) * (float)stride;
    float h = expf(channels[ANCHOR_HEIGHT]) * (float)stride;
    return (LoomBox){.x = (channels[ANCHOR_X] + (float)column) * (float)stride - w / 2,
                     .y = (channels[ANCHOR_Y] + (float)row) * (float)stride - h / 2,
                     .w = w,
                     .h = h};
}

float box_intersection(const LoomBox *a, const LoomBox *b)
{
    float w = MIN(a->x + a->w, b->x + b->w) - MAX(a->x, b->x);
    float h = MIN(a->y + a->h, b->y + b->h) - MAX(a->y, b->y);
    return MAX(w, 0) * MAX(h, 0);
}

float loom_box_iou(const LoomBox *a, const LoomBox *b)
{
    float shared = box_intersection(a, b);
    return shared / (a->w * a->h + b->w * b->h - shared + 1e-16F);
}

LoomBox loom_box_mapped(LoomBox box, LoomMapping mapping)
{
    /* A mirror has a negative scale, and swaps the box's sides. */
    float w = box.w * mapping.scale_x, h = box.h * mapping.scale_y;
    box.x = box.x * mapping.scale_x + mapping.shift_x + MIN(w, 0);
    box.y = box.y * mapping.scale_y + mapping.shift_y + MIN(h, 0);
    box.w = fabsf(w);
    box.h = fabsf(h);
    return box;
}

static bool clip_span(float *start, float *size, float limit)
{
    /* A span that lies inside keeps its size to the bit. */
    if (*start < 0 || *start + *size > limit) {
        float end = fminf(*start + *size, limit);
        *start = fmaxf(*start, 0);
        *size = end - *start;
    }
    return *size > 0;
}

bool loom_box_clip(LoomBox *box, float width, float height)
{
    return clip_span(&box->x, &box->w, width) && clip_span(&box->y, &box->h, height);
}

LoomMapping mapping_inverse(LoomMapping to_sensor)
{
    return (LoomMapping){.scale_x = 1 / to_sensor.scale_x,
                         .scale_y = 1 / to_sensor.scale_y,
                         .shift_x = -to_sensor.shift_x / to_sensor.scale_x,
                         .shift_y = -to_sensor.shift_y / to_sensor.scale_y};
}

bool box_is_large(const LoomBox *box, float scale)
{
    return fminf(box->w, box->h) >= 10 * scale && hypotf(box->w, box->h) >= 30 * scale;
}

bool box_is_finite(const LoomBox *box)
{
    return isfinite(box->x + box->w) && isfinite(box->y + box->h) && isfinite(box->w * box->h) &&
           isfinite(box->score);
}

/* An integer that rises as the score falls. */
static uint32_t rank_of(const LoomBox *box)
{
    uint32_t bits;
    memcpy(&bits, &box->score, sizeof bits);
    return bits >> 31 ? bits : ~bits & INT32_MAX;
}

/* A stable radix sort. Its four passes leave the boxes where they began. */
static void sort_best_first(LoomBox *boxes, LoomBox *spare, size_t count)
{
    for (int shift = 0; shift < 32; shift += 8) {
        uint32_t places[257] = {0};
        for (size_t i = 0; i < count; i++)
            places[(rank_of(&boxes[i]) >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[rank_of(&boxes[i]) >> shift & 255]++] = boxes[i];
        LoomBox *sorted = spare;
        spare = boxes;
        boxes = sorted;
    }
}

/*
 * The kept boxes, filed in upright strips of the picture. A box is in each strip that it touches,
 * so that a candidate meets only its neighbours.
 */
enum {
    MOST_STRIPS = 32,
    BOXES_A_STRIP = 128,
};

typedef struct {
    int count;
    float left, per_pixel;
    BoxGroup *groups; /* `room` of them for each strip */
    size_t room, used[MOST_STRIPS];
} Strips;

static Strips strips_over(const LoomBox *boxes, size_t count)
{
    float left = INFINITY, right = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        float centre = boxes[i].x + boxes[i].w / 2;
        left = MIN(left, centre);
        right = MAX(right, centre);
    }
    int strips = (int)MIN(DIVIDE_UP(count, BOXES_A_STRIP), MOST_STRIPS);
    return (Strips){.count = strips,
                    .left = left,
                    .per_pixel = (float)strips / (right - left + 1),
                    .room = DIVIDE_UP(count, BOX_GROUP)};
}

static int strip_at(const Strips *strips, float x)
{
    float place = (x - strips->left) * strips->per_pixel;
    return place > 0 ? (int)MIN(place, (float)strips->count - 1) : 0;
}

static void file_box(Strips *strips, const LoomBox *box)
{
    int last = strip_at(strips, box->x + box->w);
    for (int strip = strip_at(strips, box->x); strip <= last; strip++) {
        size_t lane = strips->used[strip] % BOX_GROUP;
        BoxGroup *group = &strips->groups[strip * strips->room + strips->used[strip]++ / BOX_GROUP];
        if (lane == 0)
            *group = (BoxGroup){0};
        group->left[lane] = box->x;
        group->top[lane] = box->y;
        group->right[lane] = box->x + box->w;
        group->bottom[lane] = box->y + box->h;
        group->area[lane] = box->w * box->h;
        group->class_id[lane] = box->class_id;
    }
}

static bool is_covered(const Strips *strips, const OverlapKernels *kernels, const LoomBox *box,
                       float overlap)
{
    /* A box that overlaps this much must reach past this fraction of the width from either side. */
    float margin = box->w * MIN(overlap, 0.5F) * 0.99F;
    int last = strip_at(strips, box->x + box->w - margin);
    for (int strip = strip_at(strips, box->x + margin); strip <= last; strip++)
        if (kernels->any_over(strips->groups + strip * strips->room,
                              DIVIDE_UP(strips->used[strip], BOX_GROUP), box, overlap))
            return true;
    return false;
}

bool loom_nms(LoomBox *boxes, size_t *count, float overlap, LoomError *error)
{
    if (*count < 2)
        return true;
    Strips strips = strips_over(boxes, *count);
    size_t group_bytes = (size_t)strips.count * strips.room * sizeof(BoxGroup);
    void *work = memory_new(MAX(group_bytes, *count * sizeof *boxes), error);
    if (!work)
        return false;
    sort_best_first(boxes, work, *count);
    strips.groups = work;
    const OverlapKernels *kernels = PICK_KERNELS(overlap);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (is_covered(&strips, kernels, &boxes[i], overlap))
            continue;
        file_box(&strips, &boxes[i]);
        boxes[kept++] = boxes[i];
    }
    *count = kept;
    free(work);
    return true;
}

static bool is_close(const LoomBox *a, const LoomBox *b, float overlap, float power)
{
    float iou = a->class_id == b->class_id ? loom_box_iou(a, b) : 0;
    if (iou <= overlap)
        return false;
    float across = MAX(a->x + a->w, b->x + b->w) - MIN(a->x, b->x);
    float down = MAX(a->y + a->h, b->y + b->h) - MIN(a->y, b->y);
    float x = a->x - b->x + (a->w - b->w) / 2, y = a->y - b->y + (a->h - b->h) / 2;
    return iou - powf((x * x + y * y) / (across * across + down * down), power) > overlap;
}

bool boxes_suppress_by_distance(LoomBox *boxes, size_t *count, float overlap, float power,
                                LoomError *error)
{
    LoomBox *spare = memory_new(*count * sizeof *boxes, error);
    if (!spare)
        return false;
    sort_best_first(boxes, spare, *count);
    free(spare);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        size_t better = 0;
        while (better < kept && !is_close(&boxes[better], &boxes[i], overlap, power))
            better++;
        if (better == kept)
            boxes[kept++] = boxes[i];
    }
    *count = kept;
    return true;
}

#include "scene/sprite.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/boxes.h"

enum {
    SCANLINES = 2, /* for each row of texels, which smooths an outline */
    RIM = 2,       /* clear texels around a piece */
};

#define MOST_TEXELS_A_PIXEL 1.5F /* along a side; more would alias */

/* Every place to which a map takes a box during the window. */
static LoomBox swept(LoomBox box, Affine at_start, Affine at_end)
{
    return box_union(box_bounds(box, at_start), box_bounds(box, at_end));
}

static int mirrored(int place, int size)
{
    int within = (place % (2 * size) + 2 * size) % (2 * size);
    return within < size ? within : 2 * size - 1 - within;
}

static void copy_greys(const SpritePlan *plan, GreyImage image, Area area, Texel *texels)
{
    for (int y = 0; y < area.height; y++, texels += area.width) {
        const uint8_t *row =
            image.pixels + (size_t)mirrored(area.y + y, image.height) * image.width;
        for (int x = 0; x < area.width;) {
            int from = mirrored(area.x + x, image.width);
            int step = mirrored(area.x + x + 1, image.width) - from;
            int run = MIN(step > 0 ? image.width - from : step ? from + 1 : 1, area.width - x);
            for (; run; run--, from += step)
                texels[x++].grey = row[from];
        }
        for (int x = 0; plan->grainy && x < area.width; x++)
            texels[x].grey = (uint8_t)loom_random((uint64_t)area.y + y, (uint64_t)area.x + x);
    }
}

/* Adds the change of coverage that an edge brings to each row that it crosses. */
static void add_edge(Point a, Point b, Area area, float *changes)
{
    float weight = (a.y < b.y ? 1.0F : -1.0F) / SCANLINES, last = (float)(area.height * SCANLINES);
    int first = (int)fminf(fmaxf(ceilf(fminf(a.y, b.y) * SCANLINES - 0.5F), 0), last);
    int end = (int)fminf(fmaxf(ceilf(fmaxf(a.y, b.y) * SCANLINES - 0.5F), 0), last);
    for (int line = first; line < end; line++) {
        float x = a.x + (b.x - a.x) * (((float)line + 0.5F) / SCANLINES - a.y) / (b.y - a.y);
        x = fminf(fmaxf(x, 0), (float)area.width);
        float *change = changes + (size_t)(line / SCANLINES) * (area.width + 2) + (int)x;
        change[0] += weight * (1 - (x - floorf(x)));
        change[1] += weight * (x - floorf(x));
    }
}

static bool fill_outline(const Polygon *polygons, size_t count, Affine to_area, Area area,
                         Texel *texels, Workspace *spare, LoomError *error)
{
    size_t bytes = (size_t)(area.width + 2) * area.height * sizeof(float);
    float *changes = workspace_reserve(spare, bytes, error);
    if (!changes)
        return false;
    memset(changes, 0, bytes);
    for (const Polygon *polygon = polygons; polygon < polygons + count; polygon++)
        for (size_t i = 0; i < polygon->count; i++)
            add_edge(affine_apply(to_area, polygon->points[i]),
                     affine_apply(to_area, polygon->points[(i + 1) % polygon->count]), area,
                     changes);
    for (int y = 0; y < area.height; y++, changes += area.width + 2, texels += area.width) {
        float coverage = 0;
        for (int x = 0; x < area.width; x++) {
            coverage += changes[x];
            texels[x].alpha = (uint8_t)(MIN(fabsf(coverage), 1) * 255 + 0.5F);
        }
    }
    return true;
}

static void fill_box(LoomBox box, Area area, Texel *texels)
{
    int left = (int)fmaxf(roundf(box.x), 0);
    int right = (int)fminf(roundf(box.x + box.w), (float)area.width);
    for (int y = 0; y < area.height; y++, texels += area.width) {
        bool within = (float)y >= box.y && (float)y + 1 <= box.y + box.h;
        for (int x = 0; x < area.width; x++)
            texels[x].alpha = within && x >= left && x < right ? 255 : 0;
    }
}

static bool make_waves(Sprite *sprite, const Canvas *view, LoomError *error)
{
    size_t each = (size_t)view->row + view->height;
    float *table = workspace_reserve(&sprite->waves, SPRITE_WAVES * each * sizeof(float), error);
    if (!table)
        return false;
    memset(table, 0, SPRITE_WAVES * each * sizeof(float));
    SpritePose *pose = &sprite->pose;
    Affine linear = affine_taking(pose->to_texel, (Point){0}, (Point){0});
    for (int i = 0; i < SPRITE_WAVES; i++, table += each) {
        Bend bend = sprite->plan.bends[i];
        float *rows = table + view->row;
        pose->waves[i] = (Wave){affine_apply(linear, bend.shift), table, rows};
        if (bend.shift.x == 0 && bend.shift.y == 0)
            continue;
        for (int x = pose->left; x < pose->right; x++)
            table[x] = sinf(bend.frequency.x * (float)x + bend.phase.x);
        for (int y = pose->top; y < pose->end; y++)
            rows[y] = sinf(bend.frequency.y * (float)y + bend.phase.y);
    }
    return true;
}

static GreyImage fitting_level(const SpritePlan *plan)
{
    const Photo *photo = plan->photo;
    float width_in_view =
        sqrtf(fabsf(affine_determinant(plan->to_view))) * (float)photo->size.width;
    const GreyImage *level = photo->levels;
    while (level < photo->levels + PHOTO_LEVELS - 1 &&
           (float)level->width > MOST_TEXELS_A_PIXEL * width_in_view)
        level++;
    return *level;
}

/* The texels of `piece` that `seen` holds too. It has no width if there are none. */
static Area common_area(LoomBox piece, LoomBox seen)
{
    float left = floorf(fmaxf(piece.x, seen.x)), top = floorf(fmaxf(piece.y, seen.y));
    float width = ceilf(fminf(piece.x + piece.w, seen.x + seen.w)) - left;
    float height = ceilf(fminf(piece.y + piece.h, seen.y + seen.h)) - top;
    return width >= 2 && height >= 2 ? (Area){(int)left, (int)top, (int)width, (int)height}
                                     : (Area){0};
}

bool sprite_cut(Sprite *sprite, const SpritePlan *plan, const Canvas *view, Workspace *spare,
                LoomError *error)
{
    sprite->plan = *plan;
    sprite->pose = (SpritePose){0};
    float reach = 2;
    for (int i = 0; i < SPRITE_WAVES; i++)
        reach += hypotf(plan->bends[i].shift.x, plan->bends[i].shift.y);
    Affine to_view_at_start = affine_then(plan->to_view, affine_inverse(plan->motion));
    LoomBox covered = box_grown(swept(plan->bounds, to_view_at_start, plan->to_view), reach);
    if (!loom_box_clip(&covered, (float)view->width, (float)view->height))
        return true;

    GreyImage image = fitting_level(plan);
    Affine to_level = {.xx = (float)image.width / (float)plan->photo->size.width,
                       .yy = (float)image.height / (float)plan->photo->size.height};
    Affine at_end = affine_then(affine_inverse(plan->to_view), to_level);
    LoomBox seen = swept(box_grown(covered, reach), affine_then(plan->motion, at_end), at_end);
    Area area =
        common_area(box_grown(box_bounds(plan->bounds, to_level), RIM), box_grown(seen, RIM));
    if (!area.width)
        return true;
    Texel *texels =
        workspace_reserve(&sprite->texels, (size_t)area.width * area.height * sizeof(Texel), error);
    if (!texels)
        return false;
    copy_greys(plan, image, area, texels);
    Affine to_area = affine_taking(to_level, (Point){0}, (Point){(float)-area.x, (float)-area.y});
    if (!plan->polygons)
        fill_box(box_bounds(plan->bounds, to_area), area, texels);
    else if (!fill_outline(plan->polygons, plan->polygon_count, to_area, area, texels, spare,
                           error))
        return false;

    /* The kernel numbers pixels and texels by their centres. */
    const Affine from_centres = {1, 0, 0.5F, 0, 1, 0.5F};
    at_end = affine_then(affine_then(affine_inverse(plan->to_view), to_area),
                         affine_inverse(from_centres));
    sprite->to_texel_at_start = affine_then(affine_then(from_centres, plan->motion), at_end);
    sprite->pose = (SpritePose){.texels = texels,
                                .width = area.width,
                                .height = area.height,
                                .left = (int)covered.x,
                                .top = (int)covered.y,
                                .right = MIN((int)ceilf(covered.x + covered.w), view->width),
                                .end = MIN((int)ceilf(covered.y + covered.h), view->height),
                                .to_texel = affine_then(from_centres, at_end)};
    return make_waves(sprite, view, error);
}

SpritePose sprite_pose(const Sprite *sprite, float phase)
{
    const SpritePlan *plan = &sprite->plan;
    float rest = 1 - phase;
    SpritePose pose = sprite->pose;
    pose.to_texel = affine_between(sprite->to_texel_at_start, pose.to_texel, phase);
    for (Wave *wave = pose.waves; wave < pose.waves + SPRITE_WAVES; wave++)
        wave->shift = (Point){wave->shift.x * rest, wave->shift.y * rest};
    pose.gain = plan->tone.contrast;
    pose.offset = plan->tone.middle - 128 * pose.gain - rest * plan->brightening;
    pose.opacity = 1 - plan->clearness - rest * plan->fading_in;
    return pose;
}

void sprite_free(Sprite *sprite)
{
    free(sprite->texels.data);
    free(sprite->waves.data);
}

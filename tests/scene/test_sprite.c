/* Drawing pieces of photos, against pictures whose values are known everywhere. */
#include <math.h>
#include <stdlib.h>

#include "scene/sprite.h"
#include "support/suite.h"

enum {
    WIDTH = 45,
    HEIGHT = 30,
    ROW = 48,
    SIDE = 64, /* of the photo */
};

typedef struct {
    float grey[HEIGHT * ROW + CANVAS_UNIT];
    int32_t owners[HEIGHT * ROW];
} Sheet;

/* The photo's grey at a point; it is even, so that every way of resampling keeps it. */
static float ramp(Point p)
{
    return 2 * (p.x - 0.5F) + (p.y - 0.5F) + 10;
}

static void draw(SpritePlan plan, float phase, Sheet *sheet)
{
    LoomError error;
    Picture picture;
    MUST(picture_create(&picture, SIDE, SIDE, &error));
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            uint8_t grey = (uint8_t)ramp((Point){(float)x + 0.5F, (float)y + 0.5F});
            picture.pixels[y * SIDE + x] = (Colour){grey, grey, grey};
        }
    Photo photo = {.path = "ramp", .size = {SIDE, SIDE}};
    MUST(photo_set_pixels(&photo, &picture, &error));
    *sheet = (Sheet){0};
    Canvas canvas = {sheet->grey, sheet->owners, WIDTH, HEIGHT, ROW};
    Sprite sprite = {0};
    Workspace spare = {0};
    plan.photo = &photo;
    MUST(sprite_cut(&sprite, &plan, &canvas, &spare, &error));
    SpritePose pose = sprite_pose(&sprite, phase);
    pose.number = 1;
    PICK_KERNELS(sprites)->draw(&pose, &canvas);
    free(spare.data);
    sprite_free(&sprite);
    photo_free_pixels(&photo);
    picture_free(&picture);
}

TEST(a_sprite_is_where_its_maps_say_at_both_ends_of_the_window)
{
    static Sheet sheet;
    for (uint64_t seed = 0; seed < 60; seed++) {
        Affine to_view =
            affine_turn(0.3F + 2 * (float)loom_uniform(seed, 0), 7 * (float)loom_uniform(seed, 1));
        to_view = affine_taking(to_view, (Point){32, 32}, (Point){20, 15});
        Affine motion =
            affine_taking(affine_turn(1.05F, 0.04F), (Point){20, 15}, (Point){23, 13.5F});
        float phase = (float)(seed % 2);
        draw((SpritePlan){.bounds = {.w = SIDE, .h = SIDE},
                          .to_view = to_view,
                          .motion = motion,
                          .tone = {128, 1}},
             phase, &sheet);
        Affine to_photo = affine_then(seed % 2 ? AFFINE_IDENTITY : motion, affine_inverse(to_view));
        int compared = 0;
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++) {
                Point p = affine_apply(to_photo, (Point){(float)x + 0.5F, (float)y + 0.5F});
                float inside = fminf(fminf(p.x, SIDE - p.x), fminf(p.y, SIDE - p.y));
                REQUIRE(inside < 5 || fabsf(sheet.grey[y * ROW + x] - ramp(p)) < 1.1F);
                REQUIRE(inside > -5 ||
                        (sheet.grey[y * ROW + x] == 0 && !sheet.owners[y * ROW + x]));
                compared += inside >= 5;
            }
        REQUIRE(compared > 100);
    }
}

TEST(an_outline_covers_its_area)
{
    static Sheet sheet;
    static const Point corners[] = {{5.3F, 4.2F}, {38.7F, 9.9F}, {17.1F, 26.4F}};
    draw((SpritePlan){.polygons = &(Polygon){corners, 3},
                      .polygon_count = 1,
                      .bounds = points_bounds(corners, 3, AFFINE_IDENTITY),
                      .to_view = AFFINE_IDENTITY,
                      .motion = AFFINE_IDENTITY,
                      .tone = {.middle = 1}},
         1, &sheet);
    double covered = 0, owned = 0, area = (33.4 * 22.2 - 5.7 * 11.8) / 2;
    for (int i = 0; i < HEIGHT * ROW; i++) {
        covered += sheet.grey[i];
        owned += sheet.owners[i];
    }
    REQUIRE(fabs(covered - area) < 1 && fabs(owned - area) < 5);
}

TEST(exposure_matches_a_plain_loop)
{
    static Sheet sheet;
    static float noise[WIDTH * HEIGHT + CANVAS_UNIT], spare[ROW + 2 * CANVAS_UNIT],
        levels[WIDTH * HEIGHT];
    for (int i = 0; i < HEIGHT * ROW; i++)
        sheet.grey[i] = 280 * (float)loom_uniform(1, i) - 20;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        noise[i] = (float)loom_uniform(2, i) - 0.5F;
    Exposure exposure = {.blur = 0.2F, .gain = 1.1F, .grain = 300, .dark = 7, .noise = noise};
    PICK_KERNELS(sprites)->expose(&(Canvas){sheet.grey, sheet.owners, WIDTH, HEIGHT, ROW},
                                  &exposure, spare, levels);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        double blurred = 0;
        for (int down = -1; down <= 1; down++)
            for (int across = -1; across <= 1; across++) {
                int x = (int)fmin(fmax(i % WIDTH + across, 0), WIDTH - 1), row = i / WIDTH;
                int y = (int)fmin(fmax(row + down, 0), HEIGHT - 1);
                blurred += (down ? 0.2 : 0.6) * (across ? 0.2 : 0.6) * sheet.grey[y * ROW + x];
            }
        REQUIRE(fabs(levels[i] - log(fmax(1.1 * blurred + 300 * noise[i], 0) + 7)) < 3e-5);
    }
}

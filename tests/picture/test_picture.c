#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "picture/panel.h"
#include "picture/sheet.h"
#include "support/suite.h"

static const LoomMapping same = {.scale_x = 1, .scale_y = 1};

static Picture picture_of(int width, int height)
{
    LoomError error;
    Picture picture;
    MUST(picture_create(&picture, width, height, &error));
    return picture;
}

static Colour at(const Picture *picture, int x, int y)
{
    return picture->pixels[y * picture->width + x];
}

/* The smallest area that holds all that was drawn. */
static Area drawn(const Picture *picture)
{
    int left = picture->width, top = picture->height, right = 0, bottom = 0;
    for (int y = 0; y < picture->height; y++) {
        for (int x = 0; x < picture->width; x++) {
            if (at(picture, x, y).blue == COLOUR_FRAME.blue)
                continue;
            left = MIN(left, x);
            top = MIN(top, y);
            right = MAX(right, x + 1);
            bottom = MAX(bottom, y + 1);
        }
    }
    return (Area){left, top, right - left, bottom - top};
}

TEST(small_sensors_are_scaled_up_and_huge_ones_down)
{
    CU_ASSERT_EQUAL(panel_for((LoomSensor){34, 34}, 720).view_height, 21 * 34);
    CU_ASSERT_EQUAL(panel_for((LoomSensor){1280, 720}, 720).width, 1280);
    CU_ASSERT_EQUAL(panel_for((LoomSensor){8191, 8191}, 720).width, 1366);
}

TEST(events_light_their_own_cells_by_polarity)
{
    Panel panel = panel_for((LoomSensor){40, 30}, 400);
    panel.x = 5;
    Picture picture = picture_of(panel.width + 5, panel.height);
    LoomEvents events = {2, (int64_t[]){0, 0}, (uint16_t[]){0, 39}, (uint16_t[]){1, 29},
                         (uint8_t[]){1, 0}};
    LoomError error;
    MUST(panel_events(&picture, &panel, &events, &error));
    CU_ASSERT(at(&picture, 5, 10).red > 150 && at(&picture, 14, 19).red > 150);
    CU_ASSERT(at(&picture, 15, 10).red < 30 && at(&picture, 5, 9).red < 30);
    CU_ASSERT(at(&picture, 404, 299).blue > 150 && at(&picture, 404, 299).red < 60);
    picture_free(&picture);
}

TEST(a_box_is_drawn_through_the_mapping_with_its_label_above)
{
    Panel panel = panel_for((LoomSensor){100, 100}, 400);
    Picture picture = picture_of(panel.width, panel.height);
    LoomBox box = {50, 60, 100, 40, .score = 0.9F, .class_id = 1};
    panel_boxes(&picture, &panel, &box, 1, (LoomMapping){2, 2, 10, 0}, "cat,dog");
    Area area = drawn(&picture);
    CU_ASSERT(area.x == 80 && area.width == 200);
    CU_ASSERT(area.y == 120 - panel.text_height && area.y + area.height == 200);
    picture_free(&picture);
}

TEST(labels_leave_most_of_every_small_box_in_sight)
{
    Panel panel = panel_for((LoomSensor){400, 400}, 400);
    for (uint64_t seed = 0; seed < 20; seed++) {
        LoomBox boxes[8];
        for (int i = 0; i < (int)COUNT_OF(boxes); i++)
            boxes[i] = (LoomBox){
                (float)(30 * i), (float)(loom_random(seed, i) % 30), 12, 12, .score = 0.5F,
                .track = i + 1};
        Picture picture = picture_of(panel.width, panel.height);
        panel_boxes(&picture, &panel, boxes, COUNT_OF(boxes), same, "pedestrian");
        CU_ASSERT(drawn(&picture).width > 30 * 7 + 12 || drawn(&picture).height > 30 + 12);
        for (const LoomBox *box = boxes; box < boxes + COUNT_OF(boxes); box++) {
            int clear = 0;
            for (int i = 0; i < 12 * 12; i++) {
                Colour pixel = picture.pixels[((int)box->y + i / 12) * 400 + (int)box->x + i % 12];
                clear += memcmp(&pixel, &COLOUR_FRAME, sizeof pixel) == 0;
            }
            CU_ASSERT(clear >= 50); /* of the 100 within its outline */
        }
        picture_free(&picture);
    }
}

TEST(every_box_of_a_crowd_is_drawn)
{
    Panel panel = panel_for((LoomSensor){400, 400}, 400);
    Picture picture = picture_of(panel.width, panel.height);
    LoomBox boxes[300];
    for (size_t i = 0; i < COUNT_OF(boxes); i++)
        boxes[i] = (LoomBox){0, (float)i, 20, 20, .score = 1};
    panel_boxes(&picture, &panel, boxes, COUNT_OF(boxes), same, "");
    CU_ASSERT_EQUAL(drawn(&picture).height, 319);
    picture_free(&picture);
}

TEST(odd_boxes_and_names_stay_inside_the_panel)
{
    Panel panel = panel_for((LoomSensor){100, 100}, 400);
    panel.x = panel.y = 50;
    Picture picture = picture_of(500, 500);
    const LoomBox boxes[] = {{-1e30F, -1e30F, 3e30F, 3e30F, .score = 1e30F},
                             {99, 99, 5, 5, .class_id = -7},
                             {NAN, 0, NAN, 9, .score = NAN},
                             {0, 0, 9, 9, .class_id = 1}};
    panel_boxes(
        &picture, &panel, boxes, COUNT_OF(boxes), same,
        "%s%n\xFF\xF0\x9F,WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW");
    Area area = drawn(&picture);
    CU_ASSERT(area.x == 50 && area.y == 50 && area.width == 400 && area.height == 400);
    picture_free(&picture);
}

TEST(text_is_utf8_and_as_wide_as_measured)
{
    CU_ASSERT_EQUAL(picture_text_width("v\xC3\xA9lo", 20), picture_text_width("velo", 20));
    Picture picture = picture_of(200, 20);
    picture_text(&picture, (Area){0, 0, 200, 20}, "Mammoth", COLOUR_TEXT);
    CU_ASSERT(abs(drawn(&picture).width - picture_text_width("Mammoth", 20)) <= 4);
    picture_free(&picture);
}

TEST(a_png_holds_the_pixels)
{
    Picture picture = picture_of(33, 7), read = picture_of(33, 7);
    picture_fill(&picture, (Area){-4, 2, 20, 99}, (Colour){1, 2, 3}, 1);
    LoomError error;
    size_t bytes;
    void *png = picture_png(&picture, &bytes, &error);
    png_image image = {.version = PNG_IMAGE_VERSION};
    REQUIRE(png && png_image_begin_read_from_memory(&image, png, bytes));
    REQUIRE(image.width == 33 && png_image_finish_read(&image, NULL, read.pixels, 0, NULL));
    CU_ASSERT(memcmp(read.pixels, picture.pixels, sizeof(Colour) * 33 * 7) == 0);
    free(png);
    picture_free(&picture);
    picture_free(&read);
}

TEST(a_sheet_is_spread_over_a_sequence_of_any_length)
{
    for (int length = 1; length < 256; length++) {
        LoomError error;
        Sheet sheet = {.tiles = 9};
        Picture frame = picture_of(1, 1), all;
        for (int i = 0; i < length; i++) {
            *frame.pixels = (Colour){.red = (uint8_t)i};
            MUST(!sheet_wants_next(&sheet) || sheet_add(&sheet, &frame, &error));
        }
        MUST(sheet_compose(&sheet, &all, &error));
        int tiles = 0, last = -1, widest_gap = 0;
        for (const Colour *pixel = all.pixels; pixel < all.pixels + (size_t)all.width * all.height;
             pixel++) {
            if (pixel->blue)
                continue;
            REQUIRE(pixel->red > last);
            widest_gap = MAX(widest_gap, pixel->red - last);
            last = pixel->red;
            tiles++;
        }
        CU_ASSERT(tiles == MIN(length, 9) && MAX(widest_gap, length - last) <= length / 4 + 1);
        picture_free(&frame);
        picture_free(&all);
        sheet_free(&sheet);
    }
}

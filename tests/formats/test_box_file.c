#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/box_file.h"
#include "formats/npy.h"
#include "support/floats.h"
#include "support/suite.h"

static const char *text_file(const char *text)
{
    const char *path = scratch_path("boxes.jsonl");
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    fputs(text, file);
    fclose(file);
    return path;
}

static void write_boxes(const char *path, int64_t t, const LoomBox *boxes, size_t count)
{
    LoomError error;
    BoxFile *file = box_file_create(path, "", &error);
    MUST(file && box_file_write(file, t, boxes, count, &error) &&
         box_file_write(file, t + 1, NULL, 0, &error) && box_file_commit(file, &error));
    box_file_close(file);
}

#define PETS ((ClassNames){"cat,dog", false})

TEST(a_line_is_spelled_as_documented)
{
    const LoomBox boxes[] = {{-0.05F, 0, 100, 2.5F, .score = 0.25F, .class_id = 10},
                             {1.0004F, -0.0001F, 3, 4, .score = 1}};
    write_boxes(scratch_path("out.jsonl"), -50, boxes, 2);
    char text[512] = "";
    FILE *file = fopen(scratch_path("out.jsonl"), "r");
    REQUIRE(file && fread(text, 1, sizeof text - 1, file));
    fclose(file);
    CU_ASSERT_STRING_EQUAL(
        text,
        "{\"t\": -50, \"boxes\": [{\"x\": -0.05, \"y\": 0, \"w\": 100, \"h\": 2.5, \"class\": 10, "
        "\"score\": 0.25}, {\"x\": 1, \"y\": 0, \"w\": 3, \"h\": 4, \"class\": 0, \"score\": 1}]}\n"
        "{\"t\": -49, \"boxes\": []}\n");
}

TEST(boxes_come_back_from_both_formats)
{
    LoomBox boxes[300];
    for (size_t i = 0; i < COUNT_OF(boxes); i++) {
        float values[5];
        for (size_t j = 0; j < 5; j++)
            values[j] = (float)loom_uniform(i, j);
        boxes[i] =
            (LoomBox){values[0] * 900 - 99,   values[1] * 9, values[2] * 99, values[3], values[4],
                      .class_id = (int32_t)i, .track = 3};
    }
    for (int npy = 0; npy <= 1; npy++) {
        const char *path = scratch_path(npy ? "a_bbox.NPY" : "a.jsonl");
        write_boxes(path, INT64_C(1700000000123457), boxes, COUNT_OF(boxes));
        LoomError error;
        BoxList list;
        MUST(box_file_read(path, PETS, &list, &error));
        REQUIRE(list.box_count == COUNT_OF(boxes) && list.moment_count == (npy ? 1 : 2));
        CU_ASSERT_EQUAL(list.moments[0].t, INT64_C(1700000000123457));
        for (size_t i = 0; i < list.box_count; i++) {
            LoomBox a = list.boxes[i], b = boxes[i];
            float most = fmaxf(fmaxf(fabsf(a.x - b.x), fabsf(a.y - b.y)),
                               fmaxf(fabsf(a.w - b.w), fabsf(a.h - b.h)));
            REQUIRE(most <= (npy ? 0 : 6e-4) && fabsf(a.score - b.score) < 2e-7);
            REQUIRE(a.class_id == b.class_id && a.track == 3);
        }
        box_list_free(&list);
    }
}

static const char *old_npy(const char *descr, int64_t promised)
{
    const struct __attribute__((packed)) {
        uint64_t ts;
        float x, y, w, h;
        uint8_t class_id;
        float confidence;
        uint32_t track_id;
    } rows[] = {{900, 1, 2, 3, 4, 1, 0.5F, 77}, {100, -5, 6, 7, 8, 0, 1, 78}};
    LoomError error;
    const char *path = scratch_path("old_bbox.npy");
    OutputFile *file = output_file_open(path, &error);
    MUST(file && npy_write_header(file, descr, 1, &promised, &error) &&
         output_file_write(file, rows, sizeof rows, &error) && output_file_commit(file, &error));
    output_file_close(file);
    return path;
}

TEST(the_old_packed_spelling_is_read)
{
    const char *descr = "[('ts', '<u8'), ('x', '<f4'), ('y', '<f4'), ('w', '<f4'), ('h', '<f4'), "
                        "('class_id', '|u1'), ('confidence', '<f4'), ('track_id', '<u4')]";
    LoomError error;
    BoxList list;
    MUST(box_file_read(old_npy(descr, 2), PETS, &list, &error));
    REQUIRE(list.moment_count == 2 && list.moments[0].t == 100 && list.moments[1].first == 1);
    EXPECT_FLOATS("box", &list.boxes[1].x, ((float[]){1, 2, 3, 4, 0.5F}), 5, 0);
    CU_ASSERT(list.boxes[1].class_id == 1 && list.boxes[1].track == 77);
    box_list_free(&list);
    MUST_FAIL(box_file_read(old_npy(descr, 3), PETS, &list, &error), "cut short");
    MUST_FAIL(box_file_read(old_npy("[('t', '<i8'), ('x', '<f4')]", 1), PETS, &list, &error),
              "y is missing");
}

#define BOX(rest) "{\"x\":1,\"y\":2,\"w\":3,\"h\":4," rest "}"
#define LINE(t, boxes) "{\"t\":" t ",\"boxes\":[" boxes "]}"

TEST(lines_as_people_save_them_are_sorted_and_merged)
{
    const char *text = "\xEF\xBB\xBF" LINE(
        "20", BOX("\"class\":\" Dog \"")) "\r\n\r\n"
                                          "{ \"T\": 10,\r\n  \"Boxes\": [] }\r" LINE(
                                              "2e1", BOX("\"class\":0,\"note\":\"\""));
    LoomError error;
    BoxList list;
    MUST(box_file_read(text_file(text), PETS, &list, &error));
    REQUIRE(list.moment_count == 2 && list.box_count == 2);
    CU_ASSERT(list.moments[0].t == 10 && list.moments[0].count == 0 && list.moments[1].count == 2);
    CU_ASSERT(list.boxes[0].class_id == 1 && list.boxes[1].class_id == 0 &&
              list.boxes[0].score == 1);
    box_list_free(&list);
}

TEST(a_dropped_window_is_not_labelled)
{
    const char *text = "{\"t\": 1, \"boxes\": [], \"dropped\": true}\n" LINE("2", "");
    LoomError error;
    BoxList list;
    MUST(box_file_read(text_file(text), PETS, &list, &error));
    CU_ASSERT(list.moment_count == 1 && list.moments[0].t == 2);
    box_list_free(&list);
}

TEST(bad_lines_are_named)
{
    static const char *const cases[][2] = {
        {LINE("1", "") "\n\n{\"t\":2,", "boxes.jsonl: line 3: it is not valid JSON"},
        {"[1]", "expected {\"t\""},
        {LINE("0.05", ""), "whole number of microseconds"},
        {LINE("1", "{\"x\":1}"), "a number for \"y\""},
        {LINE("1", BOX("\"class\":\"cow\"")), "\"cow\" is not one of cat,dog"},
        {LINE("1", BOX("\"class\":-1")), "whole number from 0"},
        {LINE("1", BOX("\"class\":0,\"score\":1e99")), "not finite"},
        {LINE("1", "{\"x\":1,\"y\":2,\"w\":-3,\"h\":4,\"class\":0}"), "negative"},
    };
    LoomError error;
    BoxList list;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        MUST_FAIL(box_file_read(text_file(cases[i][0]), PETS, &list, &error), cases[i][1]);
    MUST_FAIL(box_file_read(scratch_path("absent.jsonl"), PETS, &list, &error), "No such file");
    REQUIRE(truncate(text_file(""), BOX_FILE_MAX_BYTES + 1) == 0);
    MUST_FAIL(box_file_read(scratch_path("boxes.jsonl"), PETS, &list, &error), "at most 1 GiB");
}

#define NAMED(number, name) BOX("\"class\":" #number ",\"name\":\"" name "\"")

TEST(a_name_beside_a_number_takes_its_place_if_that_is_free)
{
    const char *path =
        text_file(LINE("1", NAMED(3, "dog") "," NAMED(0, "cat") "," NAMED(0, "Cat")));
    char names[LOOM_CLASS_NAMES_BYTES] = "";
    LoomError error;
    BoxList list;
    MUST(box_file_read(path, (ClassNames){names, true}, &list, &error));
    CU_ASSERT_STRING_EQUAL(names, "cat,1,2,dog,Cat");
    CU_ASSERT(list.boxes[0].class_id == 3 && list.boxes[2].class_id == 4 && !list.numbered);
    box_list_free(&list);
    MUST(box_file_read(path, PETS, &list, &error));
    CU_ASSERT(list.boxes[0].class_id == 1 && list.boxes[2].class_id == 0);
    box_list_free(&list);
    MUST_FAIL(box_file_read(text_file(LINE("1", NAMED(0, "cow"))), PETS, &list, &error),
              "\"cow\" is not one of cat,dog");
}

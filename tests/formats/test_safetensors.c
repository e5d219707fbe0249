#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/safetensors.h"
#include "support/suite.h"

static const char *file_of(const char *header, const void *data, size_t bytes)
{
    const char *path = scratch_path("made.safetensors");
    uint64_t length = strlen(header);
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    fwrite(data, 1, bytes, file);
    fclose(file);
    return path;
}

TEST(what_is_written_is_read_back)
{
    LoomError error;
    const float values[] = {1, -2, 3.5F, 4, 5, 6};
    const NamedTensor tensors[] = {{"z", "U8", {1, {3}}, "abc"},
                                   {"a \"b\"", "F32", {2, {2, 3}}, values},
                                   {"empty", "F32", {1, {0}}, NULL}};
    const char *path = scratch_path("out.safetensors");
    MUST(safetensors_write(path, tensors, 3, &(Metadata){"key", "a\nb"}, 1, &error));
    Safetensors *file = safetensors_open(path, &error);
    MUST(file);
    CU_ASSERT_STRING_EQUAL(safetensors_metadata(file, "key"), "a\nb");
    CU_ASSERT_PTR_NULL(safetensors_metadata(file, "KEY"));
    CU_ASSERT_PTR_NULL(safetensors_find(file, "Z"));
    size_t count;
    const StoredTensor *first = safetensors_list(file, &count);
    REQUIRE(count == 3 && first == safetensors_find(file, "a \"b\"") && first->count == 6);
    float read[6];
    MUST(safetensors_read_floats(file, first, read, &error));
    for (int i = 0; i < 6; i++)
        CU_ASSERT_EQUAL(read[i], values[i]);
    safetensors_close(file);
}

TEST(other_floating_types_become_floats)
{
    LoomError error;
    const struct {
        uint16_t half[4], brain[4];
        double wide[4];
    } data = {{0x3C00, 0xC100, 0x0001, 0x7C00},
              {0x3F80, 0xC020, 0x3380, 0x7F80},
              {1, -2.5, 0x1p-24, INFINITY}};
    const char *header = "{\"h\":{\"dtype\":\"F16\",\"shape\":[4],\"data_offsets\":[0,8]},"
                         "\"b\":{\"dtype\":\"BF16\",\"shape\":[4],\"data_offsets\":[8,16]},"
                         "\"d\":{\"dtype\":\"F64\",\"shape\":[4],\"data_offsets\":[16,48]}}";
    Safetensors *file = safetensors_open(file_of(header, &data, sizeof data), &error);
    MUST(file);
    size_t count;
    const StoredTensor *tensors = safetensors_list(file, &count);
    for (size_t i = 0; i < count; i++) {
        float read[4];
        MUST(safetensors_read_floats(file, &tensors[i], read, &error));
        for (int j = 0; j < 4; j++)
            CU_ASSERT_EQUAL(read[j], data.wide[j]);
    }
    safetensors_close(file);
}

#define TENSOR(dtype, shape, offsets)                                                              \
    "\"t\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

TEST(bad_headers_are_refused_with_their_cause)
{
    static const char *const cases[][2] = {
        {"PK zip", "not a safetensors file"},
        {"{} {}", "not JSON"},
        {"{\"t\":3}", "tensor t: its dtype"},
        {"{" TENSOR("F24", "1", "0,4") "}", "its dtype"},
        {"{" TENSOR("F32", "1.5", "0,6") "}", "whole numbers"},
        {"{" TENSOR("F32", "-1", "0,4") "}", "whole numbers"},
        {"{" TENSOR("F32", "1e999", "0,4") "}", "whole numbers"},
        {"{" TENSOR("F32", "1,1,1,1,1,1,1", "0,4") "}", "at most 6"},
        {"{" TENSOR("F32", "4294967296,4294967296", "0,0") "}", "does not fit"},
        {"{" TENSOR("F32", "1", "4,0") "}", "a start and an end"},
        {"{" TENSOR("F32", "3", "0,12") "}", "tensor t: the file is cut short"},
        {"{" TENSOR("F32", "1", "0,4") "," TENSOR("F32", "1", "4,8") "}", "twice"},
    };
    LoomError error;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        MUST_FAIL(safetensors_open(file_of(cases[i][0], "12345678", 8), &error), cases[i][1]);
    MUST_FAIL(safetensors_open(scratch_path("absent"), &error), "No such file");
    MUST_FAIL(safetensors_open(scratch_path("."), &error), "not a regular file");
}

#include "picture/exif.h"

#include <string.h>

#include "base/numbers.h"

enum {
    JPEG_APP1 = 0xE1,
    JPEG_SCAN = 0xDA,
    ORIENTATION_TAG = 0x112,
    ENTRY_BYTES = 12,
};

typedef struct {
    const uint8_t *bytes;
    size_t count;
    bool little_endian;
} Block;

/* 0 if it lies outside the block. */
static size_t number_at(Block block, size_t at, size_t width)
{
    size_t number = 0;
    for (size_t i = 0; at + width <= block.count && i < width; i++)
        number = number << 8 | block.bytes[at + (block.little_endian ? width - 1 - i : i)];
    return number;
}

static bool text_at(Block block, size_t at, const char *text)
{
    return at + strlen(text) <= block.count && memcmp(block.bytes + at, text, strlen(text)) == 0;
}

static Block tiff_at(Block file, size_t at)
{
    return at < file.count ? (Block){file.bytes + at, file.count - at, text_at(file, at, "II")}
                           : (Block){0};
}

static Block tiff_in_jpeg(Block file)
{
    for (size_t at = 2; number_at(file, at, 1) == 0xFF;) {
        size_t marker = number_at(file, at + 1, 1);
        if (marker == JPEG_SCAN)
            break;
        if (marker == JPEG_APP1 && text_at(file, at + 4, "Exif"))
            return tiff_at(file, at + 10);
        at += marker == 0xFF ? 1 : 2 + number_at(file, at + 2, 2);
    }
    return (Block){0};
}

static Block tiff_in_png(Block file)
{
    for (size_t at = 8; at < file.count; at += 12 + number_at(file, at, 4))
        if (text_at(file, at + 4, "eXIf"))
            return tiff_at(file, at + 8);
    return (Block){0};
}

Orientation exif_orientation(const uint8_t *file, size_t count)
{
    static const Orientation meanings[] = {
        [2] = {.mirror_x = true},
        [3] = {.mirror_x = true, .mirror_y = true},
        [4] = {.mirror_y = true},
        [5] = {.transposed = true},
        [6] = {.transposed = true, .mirror_x = true},
        [7] = {.transposed = true, .mirror_x = true, .mirror_y = true},
        [8] = {.transposed = true, .mirror_y = true},
    };
    Block whole = {.bytes = file, .count = count};
    Block tiff = text_at(whole, 1, "PNG") ? tiff_in_png(whole) : tiff_in_jpeg(whole);
    size_t directory = number_at(tiff, 4, 4), code = 0;
    for (size_t i = 0; i < number_at(tiff, directory, 2); i++) {
        size_t entry = directory + 2 + i * ENTRY_BYTES;
        if (number_at(tiff, entry, 2) == ORIENTATION_TAG)
            code = number_at(tiff, entry + 8, 2);
    }
    return meanings[code < COUNT_OF(meanings) ? code : 0];
}

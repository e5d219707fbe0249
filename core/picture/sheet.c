#include "picture/sheet.h"

#include <string.h>

#include "base/numbers.h"

enum {
    GAP = 6
};

bool sheet_wants_next(Sheet *sheet)
{
    if (sheet->offered++ % (INT64_C(1) << sheet->doublings))
        return false;
    if (sheet->count < 2 * sheet->tiles)
        return true;
    /* The frames that go move to the back, where their memory is used again. */
    for (size_t i = 1; i < (size_t)sheet->tiles; i++) {
        Picture gone = sheet->held[i];
        sheet->held[i] = sheet->held[2 * i];
        sheet->held[2 * i] = gone;
    }
    sheet->count = sheet->tiles;
    sheet->doublings++;
    return true;
}

static void paste(const Picture *onto, int x, int y, const Picture *frame)
{
    for (size_t row = 0; row < (size_t)frame->height; row++)
        memcpy(onto->pixels + ((size_t)y + row) * (size_t)onto->width + x,
               frame->pixels + row * (size_t)frame->width, (size_t)frame->width * sizeof(Colour));
}

bool sheet_add(Sheet *sheet, const Picture *frame, LoomError *error)
{
    Picture *place = &sheet->held[sheet->count];
    if (!place->pixels && !picture_create(place, frame->width, frame->height, error))
        return false;
    paste(place, 0, 0, frame);
    sheet->count++;
    return true;
}

bool sheet_compose(const Sheet *sheet, Picture *picture, LoomError *error)
{
    int tiles = MIN(sheet->count, sheet->tiles), columns = 1;
    while (columns * columns < tiles)
        columns++;
    int width = sheet->held->width + GAP, height = sheet->held->height + GAP;
    if (!picture_create(picture, columns * width - GAP, DIVIDE_UP(tiles, columns) * height - GAP,
                        error))
        return false;
    for (int i = 0; i < tiles; i++) {
        int chosen = (2 * i + 1) * sheet->count / (2 * tiles);
        paste(picture, i % columns * width, i / columns * height, &sheet->held[chosen]);
    }
    return true;
}

void sheet_free(Sheet *sheet)
{
    for (size_t i = 0; i < COUNT_OF(sheet->held); i++)
        picture_free(&sheet->held[i]);
}

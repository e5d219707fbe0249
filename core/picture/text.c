/* Text, in a font that is built in so that pictures look the same on every host. */
#include <math.h>
#include <stb_truetype.h>

#include "base/numbers.h"
#include "picture/picture.h"

#ifndef FONT_FILE
#define FONT_FILE "/usr/share/fonts/truetype/dejavu/DejaVuSans-Bold.ttf"
#endif

__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "font_bytes: .incbin \"" FONT_FILE "\"\n"
        ".popsection");
extern const unsigned char font_bytes[] __attribute__((visibility("hidden")));

enum {
    GLYPH_ROOM = 128, /* along each side; larger letters are left out */
    REPLACEMENT_CHARACTER = 0xFFFD,
};

typedef struct {
    stbtt_fontinfo face;
    float scale;
    int baseline;
} Font;

static Font font_of_height(int height)
{
    Font font;
    int ascent;
    stbtt_InitFont(&font.face, font_bytes, 0);
    stbtt_GetFontVMetrics(&font.face, &ascent, NULL, NULL);
    font.scale = stbtt_ScaleForPixelHeight(&font.face, (float)height);
    font.baseline = (int)lrintf((float)ascent * font.scale);
    return font;
}

/* Reads one character of UTF-8. */
static int next_glyph(const Font *font, const char **text)
{
    unsigned first = (unsigned char)*(*text)++;
    int more = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : first >= 0xC0;
    int code = (int)(more ? first & 0x3FU >> more : first);
    for (; more && (**text & 0xC0) == 0x80; more--)
        code = code << 6 | (*(*text)++ & 0x3F);
    return stbtt_FindGlyphIndex(&font->face, more ? REPLACEMENT_CHARACTER : code);
}

static int advance(const Font *font, int glyph)
{
    int units;
    stbtt_GetGlyphHMetrics(&font->face, glyph, &units, NULL);
    return (int)lrintf((float)units * font->scale);
}

int picture_text_width(const char *text, int height)
{
    Font font = font_of_height(height);
    int width = 0;
    while (*text)
        width += advance(&font, next_glyph(&font, &text));
    return width;
}

static void draw_glyph(const Picture *picture, const Font *font, int glyph, int x, int y,
                       Colour colour)
{
    int left, top, right, bottom;
    stbtt_GetGlyphBitmapBox(&font->face, glyph, font->scale, font->scale, &left, &top, &right,
                            &bottom);
    int width = right - left, height = bottom - top;
    if (MAX(width, height) > GLYPH_ROOM || MIN(width, height) == 0)
        return;
    unsigned char cover[GLYPH_ROOM][GLYPH_ROOM];
    stbtt_MakeGlyphBitmap(&font->face, cover[0], width, height, GLYPH_ROOM, font->scale,
                          font->scale, glyph);
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++)
            if (cover[row][column])
                picture_fill(picture, (Area){x + left + column, y + top + row, 1, 1}, colour,
                             (float)cover[row][column] / 255);
}

void picture_text(const Picture *picture, Area area, const char *text, Colour colour)
{
    Font font = font_of_height(area.height);
    for (int x = area.x; *text;) {
        int glyph = next_glyph(&font, &text), width = advance(&font, glyph);
        if (x + width > area.x + area.width)
            return;
        draw_glyph(picture, &font, glyph, x, area.y + font.baseline, colour);
        x += width;
    }
}

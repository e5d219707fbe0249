#include "picture/panel.h"

#include <evloom/classes.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "data/boxes.h"
#include "data/view.h"

enum {
    MOST_LABELS = 100,
    /* Counts of one polarity in a cell are told apart up to this. */
    SHADES = 32,
    LEAST_WIDTH = 320, /* that a caption needs */
};

/* How much of its colour a lone event keeps, however busy the rest is. */
#define FAINTEST 0.2F

static const Colour backdrop = {24, 29, 40};
static const Colour class_colours[] = {{255, 176, 32}, {64, 224, 128},  {255, 104, 176},
                                       {255, 240, 88}, {192, 144, 255}, {255, 104, 80},
                                       {64, 232, 232}, {184, 232, 64}};

Panel panel_for(LoomSensor grid, int side)
{
    int longer = MAX(grid.width, grid.height);
    Panel panel = {
        .grid = grid, .zoom = MAX(side / longer, 1), .shrink = DIVIDE_UP(longer, 2 * side)};
    panel.width = MAX(DIVIDE_UP(grid.width, panel.shrink) * panel.zoom, MIN(side, LEAST_WIDTH));
    panel.view_height = DIVIDE_UP(grid.height, panel.shrink) * panel.zoom;
    panel.text_height = MAX(panel.width / 40, 13);
    panel.height = panel.view_height + panel.text_height * 3 / 2;
    return panel;
}

/* ---- Events ------------------------------------------------------------------------------- */

typedef struct {
    uint8_t of[2]; /* each polarity */
} Tally;

/* Brightness follows the usual count of a cell that has any, so no stream is dim or glaring. */
static void make_palette(const Tally *tallies, size_t cells, Colour palette[SHADES][SHADES])
{
    size_t total = 1, lit = 1;
    for (size_t i = 0; i < cells; i++) {
        total += tallies[i].of[0] + tallies[i].of[1];
        lit += (tallies[i].of[0] | tallies[i].of[1]) != 0;
    }
    float usual = (float)total / (float)lit;
    for (int offs = 0; offs < SHADES; offs++) {
        for (int ons = 0; ons < SHADES; ons++) {
            float count = (float)(offs + ons);
            Colour hue = colour_mixed(COLOUR_OFF, COLOUR_ON, (float)ons / MAX(count, 1));
            float light = count > 0 ? 1 - (1 - FAINTEST) * expf(-count / usual) : 0;
            palette[offs][ons] = colour_mixed(backdrop, hue, light);
        }
    }
}

bool panel_events(const Picture *picture, const Panel *panel, const LoomEvents *events,
                  LoomError *error)
{
    unsigned shrink = (unsigned)panel->shrink;
    size_t zoom = (size_t)panel->zoom, columns = DIVIDE_UP((size_t)panel->grid.width, shrink);
    size_t rows = (size_t)panel->view_height / zoom;
    Tally *tallies = calloc(rows * columns, sizeof *tallies);
    if (!tallies)
        return fail_errno(error, "cannot draw events");
    for (size_t i = 0; i < events->count; i++) {
        uint8_t *count =
            &tallies[events->y[i] / shrink * columns + events->x[i] / shrink].of[events->p[i] & 1];
        *count += *count < SHADES - 1;
    }
    Colour palette[SHADES][SHADES];
    make_palette(tallies, rows * columns, palette);
    size_t pitch = (size_t)picture->width;
    for (size_t row = 0; row < rows; row++) {
        Colour *line = picture->pixels + ((size_t)panel->y + row * zoom) * pitch + panel->x,
               *to = line;
        for (const Tally *cell = tallies + row * columns; cell < tallies + (row + 1) * columns;
             cell++)
            for (size_t i = 0; i < zoom; i++)
                *to++ = palette[cell->of[0]][cell->of[1]];
        for (size_t i = 1; i < zoom; i++)
            memcpy(line + i * pitch, line, columns * zoom * sizeof *line);
    }
    free(tallies);
    return true;
}

/* ---- Frames ------------------------------------------------------------------------------- */

/* The mean of the pixels that a cell stands for. */
static Colour cell_colour(const Panel *panel, const uint8_t *pixels, int channels, int column,
                          int row)
{
    int sums[3] = {0}, count = 0, shrink = panel->shrink;
    for (int y = row * shrink; y < MIN((row + 1) * shrink, panel->grid.height); y++)
        for (int x = column * shrink; x < MIN((column + 1) * shrink, panel->grid.width);
             x++, count++)
            for (int i = 0; i < 3; i++)
                sums[i] += pixels[((size_t)y * panel->grid.width + x) * channels + i % channels];
    count = MAX(count, 1);
    return (Colour){sums[0] / count, sums[1] / count, sums[2] / count};
}

void panel_frame(const Picture *picture, const Panel *panel, const uint8_t *pixels, int channels)
{
    int zoom = panel->zoom, columns = DIVIDE_UP(panel->grid.width, panel->shrink);
    for (int y = 0; y < panel->view_height; y++) {
        Colour *line = picture->pixels + (size_t)(panel->y + y) * picture->width + panel->x;
        for (int x = 0; x < columns * zoom; x++)
            line[x] = y % zoom   ? line[x - picture->width]
                      : x % zoom ? line[x - 1]
                                 : cell_colour(panel, pixels, channels, x / zoom, y / zoom);
    }
}

/* ---- Boxes -------------------------------------------------------------------------------- */

static int pixel_within(float place, int end)
{
    return (int)lrintf(fminf(fmaxf(place, 0), (float)end));
}

/* The part of a box, in the panel's own pixels, that is in view. */
static Area area_in_view(const Panel *panel, LoomBox box)
{
    int width = DIVIDE_UP(panel->grid.width, panel->shrink) * panel->zoom;
    int left = pixel_within(box.x, width), top = pixel_within(box.y, panel->view_height);
    return (Area){panel->x + left, panel->y + top, pixel_within(box.x + box.w, width) - left,
                  pixel_within(box.y + box.h, panel->view_height) - top};
}

static void outline(const Picture *picture, Area area, int thickness, Colour colour, float opacity)
{
    int across = MIN(thickness, area.width), down = MIN(thickness, area.height);
    int side = area.height - 2 * down;
    const Area edges[] = {{area.x, area.y, area.width, down},
                          {area.x, area.y + area.height - down, area.width, down},
                          {area.x, area.y + down, across, side},
                          {area.x + area.width - across, area.y + down, across, side}};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        picture_fill(picture, edges[i], colour, opacity);
}

/* `brief` keeps only the id, or else the name. */
static void describe(const LoomBox *box, const char *classes, bool brief, char *text, size_t room)
{
    size_t length;
    const char *name = loom_class_name(classes, box->class_id, &length);
    int used = brief && box->track ? 0
               : name              ? snprintf(text, room, "%.*s", (int)MIN(length, room / 2), name)
                                   : snprintf(text, room, "class %d", box->class_id);
    if (box->track)
        used += snprintf(text + used, room - (size_t)used, "%s#%u", used ? " " : "",
                         (unsigned)box->track);
    if (box->score != 1 && !brief)
        snprintf(text + used, room - (size_t)used, " %.2f", box->score);
}

typedef struct {
    const LoomBox *box;
    Area area, plate; /* the plate is empty until its label has a place */
    Colour colour;
    float opacity;
} Mark;

static int shared_pixels(Area a, Area b)
{
    int width = MIN(a.x + a.width, b.x + b.width) - MAX(a.x, b.x);
    int height = MIN(a.y + a.height, b.y + b.height) - MAX(a.y, b.y);
    return MAX(width, 0) * MAX(height, 0);
}

/* Whether it would cover another label, or over a fifth of any box. */
static bool hides_something(Area plate, const Mark *marks, size_t count)
{
    for (const Mark *mark = marks; mark < marks + count; mark++)
        if (shared_pixels(plate, mark->plate) ||
            5 * shared_pixels(plate, mark->area) > mark->area.width * mark->area.height)
            return true;
    return false;
}

/* Above the box if that is free, and otherwise just inside it, below it or beside it. */
static bool place_label(const Panel *panel, Mark *mark, int width, const Mark *marks, size_t count)
{
    Area box = mark->area;
    int height = panel->text_height, right = box.x + box.width, bottom = box.y + box.height;
    const int corners[][2] = {{box.x, box.y - height}, {right - width, box.y - height},
                              {box.x, box.y},          {box.x, bottom},
                              {right - width, bottom}, {right, box.y},
                              {box.x - width, box.y}};
    for (size_t i = 0; i < COUNT_OF(corners); i++) {
        Area plate = {MAX(MIN(corners[i][0], panel->x + panel->width - width), panel->x),
                      corners[i][1], width, height};
        if (plate.y >= panel->y && plate.y + height <= panel->y + panel->view_height &&
            !hides_something(plate, marks, count)) {
            mark->plate = plate;
            return true;
        }
    }
    return false;
}

static void label(const Picture *picture, const Panel *panel, const char *classes, Mark *mark,
                  const Mark *marks, size_t count)
{
    int height = panel->text_height, margin = height / 5;
    for (int brief = 0; brief <= 1; brief++) {
        char text[128];
        describe(mark->box, classes, brief, text, sizeof text);
        int width = MIN(picture_text_width(text, height) + 2 * margin, panel->width);
        if (!place_label(panel, mark, width, marks, count))
            continue;
        Area plate = mark->plate;
        picture_fill(picture, plate, mark->colour, mark->opacity);
        picture_text(picture, (Area){plate.x + margin, plate.y, width - margin, height}, text,
                     COLOUR_FRAME);
        return;
    }
}

void panel_boxes(const Picture *picture, const Panel *panel, const LoomBox *boxes, size_t count,
                 LoomMapping to_sensor, const char *classes)
{
    float scale = (float)panel->zoom / (float)panel->shrink;
    LoomMapping to_panel = {scale, scale, 0, 0};
    Mark marks[MOST_LABELS];
    /* The best come first: they end up on top, and choose their labels' places first. */
    for (size_t i = count; i-- > 0;) {
        const LoomBox *box = &boxes[i];
        Mark mark = {box,
                     area_in_view(panel, loom_box_mapped(box_to_grid(*box, to_sensor, &panel->view),
                                                         to_panel)),
                     .colour = class_colours[(uint32_t)box->class_id % COUNT_OF(class_colours)],
                     .opacity = box->track ? 1 : fminf(0.4F + fmaxf(box->score, 0), 1)};
        if (mark.area.width <= 0 || mark.area.height <= 0)
            mark.area = (Area){0};
        outline(picture, mark.area, MAX(panel->text_height / 8, 1), mark.colour, mark.opacity);
        if (i < MOST_LABELS)
            marks[i] = mark;
    }
    for (size_t i = 0; i < MIN(count, MOST_LABELS); i++)
        if (marks[i].area.width)
            label(picture, panel, classes, &marks[i], marks, MIN(count, MOST_LABELS));
}

void panel_caption(const Picture *picture, const Panel *panel, const char *left, const char *right)
{
    int height = panel->text_height, margin = height / 2;
    Area strip = {panel->x, panel->y + panel->view_height, panel->width,
                  panel->height - panel->view_height};
    picture_fill(picture, strip, COLOUR_FRAME, 1);
    Area line = {strip.x + margin, strip.y + (strip.height - height) / 2, strip.width - 2 * margin,
                 height};
    picture_text(picture, line, left, COLOUR_TEXT);
    int gap = MAX(line.width - picture_text_width(right, height),
                  picture_text_width(left, height) + margin);
    picture_text(picture, (Area){line.x + gap, line.y, line.width - gap, height}, right,
                 COLOUR_TEXT);
}
